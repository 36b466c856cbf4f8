"""From "Any-point Trajectory Modeling for Policy Learning": point tracks first."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from crossmimic.algorithms.egobridge.data.demonstrations import Demonstrations, Motion
from crossmimic.algorithms.egobridge.parts import Annotator, Parts, sample_means
from crossmimic.core.columns import TRACK_POINTS, TRACK_TIMES
from crossmimic.core.errors import UserError
from crossmimic.core.types import Vector
from crossmimic.data.chunks import ChunkBatch
from crossmimic.data.tracks import GRID, follow_grid, opencv
from crossmimic.kinematics.rig import Rig
from crossmimic.models.chunk_policy import ChunkPolicy
from crossmimic.models.designs.atm import TrackPolicy

_SHAPE = TRACK_TIMES, TRACK_POINTS, 2
# Moves are measured in this share of the picture, which brings a hand's near to 1.
_UNIT = 0.1


class Atm(Parts):
    """A sample's labels are its points' moves during its chunk."""

    def check(self, source: Demonstrations, rig: Rig) -> None:
        if not (key := source.entry.tracks):
            opencv()
        elif (width := len(source.dataset.columns[key])) != np.prod(_SHAPE):
            raise UserError(
                f"{source.dataset.path}: {key} has {width} numbers a step. Store `tracks` as "
                f"{TRACK_TIMES} times by {TRACK_POINTS} points by x and y, in pixels."
            )

    def annotator(self, source: Demonstrations, index: int, motion: Motion) -> Annotator:
        dataset, head, rig = source.dataset, source.cameras[0], motion.rig.spec
        tracks: Iterator[Vector]
        if key := source.entry.tracks:
            tracks = iter(motion.numbers[key].reshape(-1, *_SHAPE) / dataset.cameras[head][::-1])
        else:
            tracks = follow_grid(dataset.frames(index, head), rig.seconds * rig.fps)

        def annotate(rows: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
            places = np.array([*itertools.islice(tracks, len(rows))], np.float32)
            return frames, torch.tensor((places - GRID) / _UNIT)

        return annotate

    def first_losses(self, policy: ChunkPolicy, batches: Sequence[ChunkBatch]) -> dict[str, Tensor]:
        assert isinstance(policy, TrackPolicy)
        frames, states = torch.cat([b.frames for b in batches]), [b.state for b in batches]
        predicted = policy.tracks(frames, batches[0].wrists, dict(enumerate(states)))
        moves = torch.cat([each.labels for each in batches])
        errors = (predicted - moves.nan_to_num(0, 0, 0)).square()
        return {"track": sample_means(errors, moves.isfinite())}
