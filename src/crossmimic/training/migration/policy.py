"""Give a co-trained policy of format 1 what later ones store."""

from collections.abc import Iterator, Sequence

import torch

from crossmimic.core import columns as named
from crossmimic.core.types import unnamed
from crossmimic.data.chunks import ChunkBatch
from crossmimic.kinematics.rig import Rig
from crossmimic.models.chunk_policy import ChunkPolicy, ChunkSpec
from crossmimic.models.limits import ActionLimit, Limits

# Without its demonstrations, a joint is taken to need this many seconds to cross its range.
_CROSSING = 0.5


def with_origins(spec: ChunkSpec) -> ChunkSpec:
    """Its actions were measured from any state of the same name; of an arm, only the position."""
    bodies = [Rig(each).body for each in spec.rigs]
    names = bodies[0].action_names
    positions = {name for side in named.SIDES for name in named.sided(side, named.POSITION)}
    origins = {
        name: name
        for name in [each for each in names if each in positions] or names
        if spec.network.relative_actions
        and names != unnamed(len(names))
        and all(name in body.state_names for body in bodies if name in body.action_names)
    }
    return spec.model_copy(update={"origins": origins})


def limits_from_ranges(policy: ChunkPolicy, samples: ChunkBatch | None) -> Limits:
    """From its normalisation: the range of each action, and each state's centre and spread.

    Its run's `samples`, if they are at hand, tell whether a camera was blank.
    """
    normalizer, body = policy.normalizers[0], policy.rig.spec.body
    around = normalizer.state_centre[:, None] + normalizer.state_scale[:, None] * torch.tensor(
        [-2, 2]
    )
    states = dict(zip(normalizer.layout.state_names, around.tolist(), strict=True))
    # A pose that the network sees from the camera says nothing of the dataset's own numbers.
    for arm in policy.rig.arms:
        for name in arm.names(turns=True):
            states.pop(name, None)
    return Limits(
        actions=[*_action_limits(policy, states)],
        state=[states.get(name) for name in body.state_names],
        blanks=samples.blanks() if samples else [set()] * (1 + len(policy.spec.inputs.wrists)),
    )


def _action_limits(policy: ChunkPolicy, states: dict[str, list[float]]) -> Iterator[ActionLimit]:
    normalizer, spec = policy.normalizers[0], policy.rig.spec
    bounds = dict(
        zip(normalizer.layout.action_names, normalizer.action_bounds.T.tolist(), strict=True)
    )
    in_arms = {c for arm in policy.rig.arms if arm.commanded for c in arm.commanded.columns}
    for column, name in enumerate(spec.body.action_names):
        state = states.get(name)
        low, high = (state or (0, 0)) if column in in_arms else bounds[name]
        if state and _alike((low, high), state):
            step = (high - low) / max(_CROSSING * spec.fps, 1)
            measured = spec.body.state_names.index(name)
            yield ActionLimit(step=step, measured=measured, lead=max((high - low) / 4, step))
        else:
            yield ActionLimit(bounds=(low, high) if low < 0 < high else None)


def _alike(a: Sequence[float], b: Sequence[float]) -> bool:
    """Whether two ranges are as near as a position's and its sensor's."""
    overlap, whole = min(a[1], b[1]) - max(a[0], b[0]), max(a[1], b[1]) - min(a[0], b[0])
    return overlap > whole / 4
