"""Ours: tell whether the simulator's episodes end at a goal, or in a mishap.

Videos do not say why they stop. If the learner's endings look like their last moments, and not
like any others, then the videos stop because the task is done.
"""

import functools

import numpy as np
import torch
from torch import Tensor

from crossmimic.algorithms.eb_laifo.sketches import distances, sketch
from crossmimic.algorithms.eb_laifo.videos import ExpertVideos
from crossmimic.core.types import Tree
from crossmimic.data.packed_frames import Packed

_VIDEOS, _FRAMES, _LAST_FRAMES = 20, 50, 5
# By chance, a tenth of the nearest frames are last ones.
_CLEAR_SHARE = 0.25


class Endings:
    def __init__(self, videos: ExpertVideos, bits: int) -> None:
        self._videos, self._bits = videos, bits
        self._count, self._matches = 0, 0.0

    @property
    def are_goals(self) -> bool:
        # One ending alone may match by chance.
        return self._matches > _CLEAR_SHARE * (self._count + 1)

    def add(self, last: Packed) -> None:
        """Take in the last planes of an episode that terminated."""
        own = sketch(torch.from_numpy(last)[None], self._bits)
        nearest = distances(own, self._sketches, self._bits).view(-1, _FRAMES).argmin(1)
        self._matches += float((nearest >= _FRAMES - _LAST_FRAMES).float().mean())
        self._count += 1

    def snapshot(self) -> Tree:
        return {"tally": torch.tensor([self._count, self._matches], dtype=torch.float64)}

    def restore(self, snapshot: Tree) -> None:
        self._count, self._matches = snapshot["tally"].tolist()

    @functools.cached_property
    def _sketches(self) -> Tensor:
        replay, starts = self._videos.replay, self._videos.starts
        lasts, stride = np.append(starts[1:], len(replay)) - 1, -(-len(starts) // _VIDEOS)
        rows = np.linspace(starts, lasts, _FRAMES, axis=1)[::stride].round().astype(np.int64)
        return sketch(replay.take("planes", rows.ravel()), self._bits)
