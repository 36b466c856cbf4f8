"""Start a policy from an earlier one."""

import re
from collections.abc import Mapping
from typing import Any

from crossmimic.algorithms.egobridge.config import METHODS, flag
from crossmimic.core.chunk_settings import PLAIN, ChunkSettings
from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath
from crossmimic.models.chunk_policy import ChunkPolicy
from crossmimic.training import console
from crossmimic.training.folder import Run
from crossmimic.training.policies import load_policy

# These may differ from the earlier run's, since no weight depends on them.
_FREE = ("executed", "temperature", "dropout", "tune_stem", "recolour_wrists", "wrist_dropout")
_OF_ONE_BODY = re.compile(r"^(stored_units|encoder\.states)\.(\d+)")
_OF_THE_ACTIONS = ("stored_units.", "head.exit.", "head.entry.")


def earlier_policy(run: StrPath) -> ChunkPolicy:
    policy = load_policy(run)
    if not isinstance(policy, ChunkPolicy):
        raise UserError(f"{run} was not co-trained. Give --init a run of `crossmimic cotrain`.")
    return policy


def inherited(run: StrPath, method: str, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """`overrides`, over the settings that give the run's weights their meaning."""
    stored = Run.open(run).config.settings
    network = ChunkSettings.among(stored).model_dump()
    if network["design"] != (method if METHODS[method].policy else PLAIN):
        own = Run.open(run).config.method
        raise UserError(f"The run of --init has no network for {method}. Give --method {own}.")
    asked = ChunkSettings.among(network | dict(overrides)).model_dump()
    for name, value in network.items():
        if name not in _FREE and asked[name] != value:
            raise UserError(f"The run of --init has {flag(name)} {value}. Leave out {flag(name)}.")
    return network | {name: stored[name] for name in ("seconds", "hand_pace")} | dict(overrides)


def copy_weights(earlier: ChunkPolicy, policy: ChunkPolicy) -> set[int]:
    """All that still means the same. Returns the bodies whose normalisation was kept."""
    same_actions = earlier.bodies[0].action_names == policy.bodies[0].action_names
    known = {
        new: earlier.bodies.index(body)
        for new, body in enumerate(policy.bodies)
        if body in earlier.bodies
        and earlier.normalizers[earlier.bodies.index(body)].layout == policy.normalizers[new].layout
    }
    stored, weights, fresh = earlier.state_dict(), policy.state_dict(), set()
    for name, weight in weights.items():
        old = _OF_ONE_BODY.sub(lambda it: f"{it[1]}.{known.get(int(it[2]))}", name)
        fits = old in stored and stored[old].shape == weight.shape
        if fits and (same_actions or not name.startswith(_OF_THE_ACTIONS)):
            weight.copy_(stored[old])
        elif not name.startswith("stored_units."):
            fresh.add(".".join(name.split(".")[:2]))
    if fresh:
        console.say(f"The bodies differ from those of --init. New: {', '.join(sorted(fresh))}.")
    return {new for new, old in known.items() if _meaning(policy, new) == _meaning(earlier, old)}


def _meaning(policy: ChunkPolicy, body: int) -> tuple[Any, ...]:
    """What a body's normalisation depends on, beside its components."""
    rig = policy.spec.rigs[body]
    return rig.seconds, rig.frames, policy.normalizers[body].origins.tolist()
