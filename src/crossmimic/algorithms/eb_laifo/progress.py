"""A reward that needs no learning: how far along the videos the nearest frame lies.

A discriminator only says that a beginner is unlike the expert. For a task with a start and a goal,
before a static camera, this reward says what to do next.
"""

import numpy as np
import torch
from numpy.typing import NDArray

from crossmimic.algorithms.eb_laifo.sketches import distances, sketch
from crossmimic.data import packed_frames
from crossmimic.data.replay import Replay, Rows

_MOST_FRAMES = 5000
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
            frames = sketch(videos.take("planes", video[::stride]), bits)
            away = distances(frames[:1], frames, bits)[0]
            arrival = max(int((away >= _ARRIVAL * away.max()).nonzero()[0]), 1)
            sketches.append(frames)
            progress.append((torch.arange(len(frames)) / arrival).clamp(max=1))
            spans.append(away.max())
        self._sketches, self._progress = torch.cat(sketches), torch.cat(progress)
        self._unit = torch.stack(spans).mean().clamp(min=1e-6)

    def __call__(self, packed: packed_frames.Packed) -> NDArray[np.float32]:
        """For each of an episode's planes."""
        away = distances(sketch(torch.from_numpy(packed), self._bits), self._sketches, self._bits)
        return (_WORTH * self._progress - away / self._unit).amax(1).numpy()
