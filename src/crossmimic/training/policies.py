"""Load policies. This needs no simulator and no training data."""

import pkgutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

import torch
from pydantic import BaseModel

from crossmimic.core.chunk_settings import PLAIN
from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath
from crossmimic.core.types import Policy
from crossmimic.data.chunks import ChunkBatch
from crossmimic.models.chunk_policy import ChunkPolicy, ChunkSpec
from crossmimic.models.pixel_policy import SENSING, PixelPolicy, PixelSpec
from crossmimic.models.state_policy import StatePolicy, StateSpec
from crossmimic.models.weights import Damaged, read_tensors
from crossmimic.training.folder import Run
from crossmimic.training.migration import policy as migration


def _chunk_policy(spec: ChunkSpec) -> ChunkPolicy:
    if spec.network.design == PLAIN:
        return ChunkPolicy(spec)
    # By name, as a plugin is found: a method keeps its own network, in a layer above this one.
    policy_class = pkgutil.resolve_name("crossmimic.algorithms.egobridge.policy:policy_class")
    return cast(ChunkPolicy, policy_class(spec.network.design)(spec).eval())


_KINDS: Mapping[str, tuple[Any, type[BaseModel]]] = {
    PixelPolicy.observes: (PixelPolicy, PixelSpec),
    SENSING: (PixelPolicy, PixelSpec),
    StatePolicy.observes: (StatePolicy, StateSpec),
    ChunkPolicy.observes: (_chunk_policy, ChunkSpec),
}


def load_policy(run: StrPath) -> Policy:
    """The run's latest policy, on the CPU.

    Call `reset()` when an episode begins, then `act(observation)` once per control step. An
    imitation policy takes an RGB frame of any size or, with sensors, a dictionary of them and
    `pixels`; a co-trained one a dictionary of a frame and proprioception; an expert the state as
    one vector.
    """
    opened = Run.open(run)
    if not opened.policy_path.exists():
        raise UserError(f"{run} has saved no policy yet. Wait, or run `crossmimic resume` on it.")
    policy = read_policy(opened.policy_path)
    if isinstance(policy, ChunkPolicy) and policy.spec.limits is None:
        samples = (
            ChunkBatch(**opened.tensors("samples")["0"]) if opened.has_tensors("samples") else None
        )
        policy.set_limits(migration.limits_from_ranges(policy, samples))
    return policy


def read_policy(file: Path) -> Policy:
    weights, metadata = read_tensors(file)
    try:
        # Building the networks draws weights, which must not disturb the caller's random numbers.
        with torch.random.fork_rng([]):
            build, spec_class = _KINDS[metadata["observes"]]
            spec = spec_class.model_validate_json(metadata["spec"])
            if isinstance(spec, ChunkSpec) and "origins" not in spec.model_fields_set:
                spec = migration.with_origins(spec)
            policy = build(spec)
        policy.load_state_dict(weights)
    except UserError:
        raise
    except (ValueError, KeyError, TypeError, RuntimeError) as error:
        raise Damaged(file, error) from error
    return cast(Policy, policy)
