"""From a dataset's episodes to the samples that a learner draws."""

import itertools
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from crossmimic.bodies.rig import Rig
from crossmimic.core.errors import UserError
from crossmimic.core.pictures import fit
from crossmimic.core.settings import ChunkSettings
from crossmimic.core.types import Body
from crossmimic.cotraining.demonstrations import Demonstrations, Motion
from crossmimic.cotraining.parts import parts_of
from crossmimic.data.windows import Batch
from crossmimic.run import console

_BLOCK = 64


def read_samples(
    source: Demonstrations,
    rig: Rig,
    layout: Body,
    network: ChunkSettings,
    on_episode: Callable[[], None],
) -> Iterator[Batch]:
    """A few steps at a time, so that an episode of any length fits in memory."""
    dataset, kept = source.dataset, 0
    for index, length in enumerate(dataset.lengths):
        motion = Motion(source, index, rig)
        annotate = parts_of(network).annotator(source, index, motion)
        views = zip(*(dataset.frames(index, key) for key in source.cameras), strict=True)
        for rows in torch.arange(length).split(_BLOCK):
            chunks, mask = motion.chunks(rows)
            actions = _by_name(chunks, rig.body.action_names, layout.action_names)
            state = _by_name(motion.state[rows], rig.body.state_names, layout.state_names)
            mask &= actions.isfinite().any(-1)
            fitted = [
                [fit(frame, network.size, whole=network.sees_whole) for frame in view]
                for view in itertools.islice(views, len(rows))
            ]
            frames, usable = torch.from_numpy(np.array(fitted)), mask.any(1)
            head, labels = annotate(rows, frames[:, 0])
            if usable.any():
                kept += int(usable.sum())
                fields = head, frames[:, 1:], state, actions, mask, labels
                yield Batch(*(each[usable] for each in fields))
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
