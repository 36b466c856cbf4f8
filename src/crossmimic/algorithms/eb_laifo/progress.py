"""A reward that needs no learning: how far along the videos the nearest frame lies.

A discriminator only says that a beginner is unlike the expert. For a task with a start and a goal,
before a static camera, this reward says what to do next.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from crossmimic.data import packed_frames
from crossmimic.data.replay import Replay, Rows

_GRID, _MOST_FRAMES = 32, 5000
# Of the picture's side. An event that is further from all others is no more wrong for it.
_REACH = 0.25
# A video has arrived once it is this far from its first frame, as a share of its furthest.
_ARRIVAL = 0.9
# Under 1, so that following a video pays more than making straight for its last frame.
_WORTH = 0.7


class ProgressReward:
    """The most, over the videos' frames, of a frame's progress less the distance to it.

    Progress rises evenly in time until a video arrives. Distances count in units of how far
    the videos get from their first frames.
    """

    def __init__(self, videos: Replay, bits: int, resumes: Rows | None = None) -> None:
        """At the rows `resumes`, a video goes on after a gap."""
        self._bits = bits
        rows, stride = np.arange(len(videos)), -(-len(videos) // _MOST_FRAMES)
        sketches, progress, spans = [], [], []
        starts = np.setdiff1d(rows[videos.ages[rows] == 0], [] if resumes is None else resumes)
        for video in np.split(rows, starts[1:]):
            sketch = self._sketch(videos.take("planes", video[::stride]).cpu())
            away = self._distances(sketch[:1], sketch)[0]
            arrival = max(int((away >= _ARRIVAL * away.max()).nonzero()[0]), 1)
            sketches.append(sketch)
            progress.append((torch.arange(len(sketch)) / arrival).clamp(max=1))
            spans.append(away.max())
        self._sketches, self._progress = torch.cat(sketches), torch.cat(progress)
        self._unit = torch.stack(spans).mean().clamp(min=1e-6)

    def __call__(self, packed: packed_frames.Packed) -> NDArray[np.float32]:
        """For each of an episode's planes."""
        distances = self._distances(self._sketch(torch.from_numpy(packed)), self._sketches)
        return (_WORTH * self._progress - distances / self._unit).amax(1).numpy()

    def _sketch(self, packed: Tensor) -> Tensor:
        """Colours, or where events are and how far each pixel is from one: (T, channels, cells)."""
        maps = packed_frames.unpacked(packed[:, None], self._bits)
        if self._bits == 2:
            quiet = (maps == 0).numpy()
            reach = _REACH * maps.shape[-1]
            gaps = [
                np.full(each.shape, reach) if each.all() else ndimage.distance_transform_edt(each)
                for each in quiet
            ]
            maps = torch.from_numpy(np.concatenate([~quiet, np.minimum(gaps, reach)], 1))
        return functional.adaptive_avg_pool2d(maps.float(), _GRID).flatten(2)

    def _distances(self, these: Tensor, those: Tensor) -> Tensor:
        """Between events, the root of the chamfer distance, which ignores their signs."""
        if self._bits == 8:
            return torch.cdist(these.flatten(1), those.flatten(1))
        across = these.flip(1).flatten(1) @ those.flatten(1).T
        # Pooling leaves a sketch some way from itself.
        own, other = (torch.linalg.vecdot(*each.unbind(1)) for each in (these, those))
        return torch.sqrt((across - own[:, None] - other).relu())
