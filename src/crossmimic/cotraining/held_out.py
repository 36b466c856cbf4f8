"""Without a simulator, a policy is scored on episodes that it has not trained on."""

from collections.abc import Iterator

import torch
from torch import Tensor

from crossmimic.bodies import rigid
from crossmimic.core import columns as named
from crossmimic.core.types import Tree
from crossmimic.data.windows import Windows
from crossmimic.nn.chunk_policy import ChunkPolicy

_SAMPLES, _BATCH = 512, 32


def held_out_errors(policy: ChunkPolicy, windows: Windows) -> Tree:
    """Mean errors over whole chunks: the policy's, and those of repeating the first action.

    `held_out` has both in real units. `error_over_still` is the ratio of their sums, in which each
    component counts in units of its own spread.
    """
    device, parts = policy.units[0].origins.device, []
    with torch.random.fork_rng([]), torch.no_grad():
        torch.default_generator.manual_seed(0)
        for rows in windows.spread(_SAMPLES).split(_BATCH):
            batch = windows.take(rows).to(device)
            true = batch.actions.where(batch.mask[..., None], torch.nan)
            planned = policy.sample(batch.frames, batch.wrists, batch.state)
            parts.append(torch.stack([true, planned, true[:, :1].expand_as(true)]))
    true, *guesses = torch.cat(parts, 1).cpu()
    # A hand that is lost at a chunk's start cannot be held still, so it counts for neither.
    true = true.where(guesses[1].isfinite(), torch.nan)
    errors = [dict(_errors(policy, guess, true)) for guess in guesses]
    scale = policy.units[0].action_scale.cpu()
    own, still = (((guess - true) / scale).abs().nansum() for guess in guesses)
    table = {label: [each[label] for each in errors] for label in errors[0]}
    return {
        "error_over_still": float(own / still.clamp(min=1e-9)),
        "held_out": {label: pair for label, pair in table.items() if pair[0] == pair[0]},
    }


def _errors(policy: ChunkPolicy, guess: Tensor, true: Tensor) -> Iterator[tuple[str, float]]:
    names, start = policy.bodies[0].action_names, 0
    for arm in policy.rig.arms:
        position = slice(start, start + len(named.POSITION))
        distance = (guess - true)[..., position].norm(dim=-1)
        yield f"{arm.side} position, mm", 1000 * float(distance.nanmean())
        start += len(arm.names(arm.turns))
        if arm.turns:
            a, b = (rigid.from_euler(each[..., position.stop : start]) for each in (guess, true))
            angle = 2 * (a * b).sum(-1).abs().clamp(max=1).acos()
            yield f"{arm.side} orientation, degrees", float(angle.rad2deg().nanmean())
    others = (guess - true)[..., start:].abs().nanmean((0, 1))
    yield from zip(names[start:], others.tolist(), strict=True)
