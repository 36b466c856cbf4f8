"""From "Any-point Trajectory Modeling for Policy Learning": point tracks first.

ATM's policy acts on features that were learned by predicting how the picture's points move.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from crossmimic.algorithms.egobridge.baselines import ON_THE_TRANSFORMER
from crossmimic.algorithms.egobridge.config import Method
from crossmimic.algorithms.egobridge.data.demonstrations import Demonstrations, Trajectory
from crossmimic.algorithms.egobridge.policy import Annotator, CotrainPolicy, sample_means
from crossmimic.core.columns import TRACK_POINTS, TRACK_TIMES
from crossmimic.core.errors import UserError
from crossmimic.core.types import Vector
from crossmimic.data.chunks import ChunkBatch
from crossmimic.data.tracks import GRID, follow_grid, opencv
from crossmimic.kinematics.rig import Rig
from crossmimic.models.chunk_policy import ChunkSpec
from crossmimic.models.transformer import DecoderHead

_SHAPE = TRACK_TIMES, TRACK_POINTS, 2
# Moves are measured in this share of the picture, which brings a hand's near to 1.
_UNIT = 0.1


class AtmPolicy(CotrainPolicy):
    """A sample's labels are its points' moves during its chunk."""

    def __init__(self, spec: ChunkSpec) -> None:
        super().__init__(spec)
        # A token per point, which predicts all of that point's track.
        network = spec.network.model_copy(update={"horizon": TRACK_POINTS})
        self.track_head = DecoderHead(torch.zeros(2 * TRACK_TIMES, dtype=torch.bool), network)

    def features(self, frames: Tensor, wrists: Tensor, states: Mapping[int, Tensor]) -> Tensor:
        with torch.no_grad():
            return super().features(frames, wrists, states)

    def tracks(self, frames: Tensor, wrists: Tensor, states: Mapping[int, Tensor]) -> Tensor:
        """(batch, times, points, 2)."""
        by_point = self.track_head.sample(super().features(frames, wrists, states), 0)
        return by_point.reshape(-1, TRACK_POINTS, TRACK_TIMES, 2).transpose(1, 2)

    @staticmethod
    def check(source: Demonstrations, rig: Rig) -> None:
        if not (key := source.entry.tracks):
            opencv()
        elif (width := len(source.dataset.columns[key])) != np.prod(_SHAPE):
            raise UserError(
                f"{source.dataset.path}: {key} has {width} numbers a step. Store `tracks` as "
                f"{TRACK_TIMES} times by {TRACK_POINTS} points by x and y, in pixels."
            )

    @staticmethod
    def annotator(source: Demonstrations, index: int, episode: Trajectory) -> Annotator:
        dataset, head, rig = source.dataset, source.cameras[0], episode.rig.spec
        tracks: Iterator[Vector]
        if key := source.entry.tracks:
            tracks = iter(episode.numbers[key].reshape(-1, *_SHAPE) / dataset.cameras[head][::-1])
        else:
            tracks = follow_grid(dataset.frames(index, head), rig.seconds * rig.fps)

        def annotate(rows: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
            places = np.array([*itertools.islice(tracks, len(rows))], np.float32)
            return frames, torch.tensor((places - GRID) / _UNIT)

        return annotate

    def first_stage_losses(self, batches: Sequence[ChunkBatch]) -> dict[str, Tensor]:
        frames, states = torch.cat([b.frames for b in batches]), [b.state for b in batches]
        predicted = self.tracks(frames, batches[0].wrists, dict(enumerate(states)))
        moves = torch.cat([each.labels for each in batches])
        errors = (predicted - moves.nan_to_num(0, 0, 0)).square()
        return {"track": sample_means(errors, moves.isfinite())}


METHOD = Method({"alignment": "none", "first_stage": 0.5}, ON_THE_TRANSFORMER, AtmPolicy)
