"""Without a simulator, the learning curve follows the error on episodes that are held out."""

from collections.abc import Iterator

import torch
from torch import Tensor

from crossmimic.algorithms.egobridge.scoring.errors import mean, pose_errors
from crossmimic.algorithms.egobridge.scoring.guesses import meanings_of
from crossmimic.core.types import Tree
from crossmimic.data.chunks import ChunkDataset
from crossmimic.kinematics import rigid
from crossmimic.kinematics.rig import Rig
from crossmimic.models.chunk_policy import ChunkPolicy

_SAMPLES, _BATCH = 512, 32


def held_out_errors(policy: ChunkPolicy, held_out: ChunkDataset) -> Tree:
    """Mean errors over whole chunks: the policy's, and those of holding still.

    `held_out` has both in real units, or None where nothing measures what to hold.
    `error_over_still` is the ratio of their sums, in which each component that can be held counts
    in units of its own spread.
    """
    device, parts = policy.normalizers[0].origins.device, []
    with torch.random.fork_rng([]), torch.no_grad():
        torch.default_generator.manual_seed(0)
        for rows in held_out.spread(_SAMPLES).split(_BATCH):
            batch = held_out.take(rows).to(device)
            true = batch.actions.where(batch.mask[..., None], torch.nan)
            planned = policy.sample(*batch.images, batch.state)
            still = _holding_still(policy.rig, batch.state)[:, None].expand_as(true)
            parts.append(torch.stack([true, planned, still]))
    true, planned, still = torch.cat(parts, 1).cpu()
    own, held = (dict(_errors(policy.rig, guess, true)) for guess in (planned, still))
    table = {label: [own[label], held[label]] for label in own if own[label] is not None}
    scale, true = policy.normalizers[0].action_scale.cpu(), true.where(still.isfinite(), torch.nan)
    missed, moved = (float(((guess - true) / scale).abs().nansum()) for guess in (planned, still))
    return ({"error_over_still": missed / moved} if moved else {}) | {"held_out": table}


def _holding_still(rig: Rig, state: Tensor) -> Tensor:
    """As the network sees both: the state for a position, and zero for a change or a velocity."""
    columns = dict(zip(rig.body.state_names, state.T, strict=False))
    unknown, recorded = state.new_full((len(state),), torch.nan), rig.spec.body
    still = dict(columns)
    for name, meaning in zip(recorded.action_names, meanings_of(rig.spec), strict=True):
        if meaning.kind != "position":
            still[name] = torch.zeros_like(unknown)
        elif meaning.measured is not None:
            still[name] = columns.get(recorded.state_names[meaning.measured], unknown)
    for arm in rig.arms:
        still |= {name: columns.get(name, unknown) for name in arm.names(arm.turns)}
    return torch.stack([still.get(name, unknown) for name in rig.body.action_names], 1)


def _errors(rig: Rig, guess: Tensor, true: Tensor) -> Iterator[tuple[str, float | None]]:
    widths = [len(arm.names(arm.turns)) for arm in rig.arms]
    *poses, others = torch.stack([guess, true]).split([*widths, true.shape[-1] - sum(widths)], -1)
    for arm, pose in zip(rig.arms, poses, strict=True):
        turn = rigid.from_euler(pose[..., 3:]) if arm.turns else pose[..., :0]
        yield from pose_errors(arm, *torch.cat([pose[..., :3], turn], -1))
    misses = (others[0] - others[1]).abs().unbind(-1)
    yield from zip(rig.body.action_names[sum(widths) :], map(mean, misses), strict=True)
