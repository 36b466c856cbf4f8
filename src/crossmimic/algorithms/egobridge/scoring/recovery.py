"""The history of a run that kept none, from its datasets and the samples that it did keep."""

from collections.abc import Sequence
from contextlib import suppress

import torch
from torch import Tensor

from crossmimic.algorithms.egobridge.data.demonstrations import Demonstrations, Trajectory
from crossmimic.algorithms.egobridge.scoring.history import History, split
from crossmimic.core.errors import UserError
from crossmimic.data.mapping import read_mapping
from crossmimic.models.chunk_policy import ChunkPolicy
from crossmimic.training.folder import Run
from crossmimic.training.policies import load_policy

_ROUNDING = 1e-4


def history_of(run: Run, policy: ChunkPolicy, copy: Demonstrations | None = None) -> History | None:
    """None if it cannot be known. `copy` may be the run's target in another place.

    Raises:
        UserError: if it cannot be known, and yet the run trained on some of `copy`.
    """
    if kept := History.of(run):
        return kept
    sources = [each for path in run.config.source for each in _opened(run, [path])]
    for targets in filter(None, [_opened(run, run.config.target), [copy] if copy else []]):
        if _were_sampled(run, policy, split(run, policy, targets)[0]).all():
            return with_init(History.gather(run, policy, targets, sources), run)
    if copy and _were_sampled(run, policy, [copy]).any():
        raise UserError(
            f"{run.path} trained on some episodes of {copy.dataset.path}, and kept no list of "
            f"which. Restore {', '.join(run.config.target)}, or give --data new recordings."
        )
    return None


def with_init(history: History, run: Run) -> History:
    """A fine-tuned policy has also trained on the episodes of the run that it started from."""
    with suppress(UserError):
        if run.config.init and isinstance(policy := load_policy(run.config.init), ChunkPolicy):
            earlier = history_of(Run.open(run.config.init), policy)
            return history.after(earlier) if earlier else history
    return history


def _opened(run: Run, paths: Sequence[str]) -> list[Demonstrations]:
    """All of them, or none if one is gone."""
    try:
        entries = read_mapping(run.config.mapping)
        return [Demonstrations.open(path, entries) for path in paths]
    except (UserError, OSError):
        return []


def _were_sampled(run: Run, policy: ChunkPolicy, datasets: Sequence[Demonstrations]) -> Tensor:
    """For each of the run's samples of its target, whether a step has its state and action."""
    stored = run.tensors("samples")["0"]
    samples = torch.cat([stored["state"], stored["actions"][:, 0]], 1).nan_to_num()
    found = torch.zeros(len(samples), dtype=torch.bool)
    for source in datasets:
        for index, length in enumerate(source.dataset.lengths):
            trajectory = Trajectory(source, index, policy.rig)
            steps = torch.cat(
                [trajectory.state, trajectory.chunks(torch.arange(length))[0][:, 0]], 1
            )
            if steps.shape[1] == samples.shape[1]:
                found |= torch.cdist(samples, steps.nan_to_num(), torch.inf).amin(1) < _ROUNDING
    return found
