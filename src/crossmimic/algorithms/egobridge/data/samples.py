"""From a dataset's episodes to the samples that a learner draws."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from crossmimic.algorithms.egobridge.data.demonstrations import Demonstrations, Trajectory
from crossmimic.algorithms.egobridge.data.pictures import Pictures
from crossmimic.algorithms.egobridge.data.prompts import one_hot
from crossmimic.algorithms.egobridge.policy import policy_class
from crossmimic.core.chunk_settings import ChunkSettings
from crossmimic.core.columns import WAYPOINT_COLUMN
from crossmimic.core.errors import UserError
from crossmimic.core.types import Body
from crossmimic.data.chunks import ChunkBatch
from crossmimic.kinematics.rig import Rig
from crossmimic.training import console

_BLOCK = 64


def read_samples(
    source: Demonstrations,
    rig: Rig,
    layout: Body,
    network: ChunkSettings,
    tasks: Sequence[str],
    pictures: Pictures,
    on_episode: Callable[[], None],
) -> Iterator[ChunkBatch]:
    """A few steps at a time, so that an episode of any length fits in memory."""
    dataset, kept = source.dataset, 0
    for index, length in enumerate(dataset.lengths):
        trajectory = Trajectory(source, index, rig)
        annotate = policy_class(network.design).annotator(source, index, trajectory)
        views = [pictures.read(dataset, index, key) for key in source.cameras]
        states = _by_name(trajectory.state, rig.body.state_names, layout.state_names)
        if tasks:
            states[:, -len(tasks) :] = one_hot(dataset.tasks(index), tasks)
        for rows in torch.arange(length).split(_BLOCK):
            chunks, mask = trajectory.chunks(rows)
            actions = _by_name(chunks, rig.body.action_names, layout.action_names)
            mask &= actions.isfinite().any(-1)
            seen = np.stack([records[taken[rows].numpy()] for records, taken in views], 1)
            frames, usable = torch.tensor(seen["picture"]), mask.any(1)
            maps = torch.tensor(seen["maps"]) if "maps" in (seen.dtype.names or ()) else None
            head, labels = annotate(rows, frames[:, 0])
            if WAYPOINT_COLUMN in trajectory.numbers and not labels.numel():
                labels = torch.tensor(trajectory.numbers[WAYPOINT_COLUMN]).float()[rows]
            if usable.any():
                kept += int(usable.sum())
                fields = head, frames[:, 1:], states[rows], actions, mask, labels
                batch = ChunkBatch(*fields, maps)
                yield batch if usable.all() else batch.select(usable)
        on_episode()
    total = sum(dataset.lengths)
    if total and not kept:
        raise UserError(
            f"{dataset.path} has no step at which the head and a hand of the target's side are "
            "tracked. `crossmimic inspect` tells what is lost."
        )
    if kept < total:
        console.warn(f"{dataset.path}: {total - kept:,} of {total:,} steps show no tracked hand.")


def _by_name(values: Tensor, names: Sequence[str], wanted: Sequence[str]) -> Tensor:
    padded = torch.nn.functional.pad(values, (0, 1), value=torch.nan)
    return padded[..., [names.index(name) if name in names else -1 for name in wanted]]
