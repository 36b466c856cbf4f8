"""Follow a grid of points from each frame into the coming ones, by OpenCV's optical flow."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from crossmimic.core.columns import TRACK_POINTS, TRACK_TIMES
from crossmimic.core.errors import missing_extra
from crossmimic.core.pictures import fit
from crossmimic.core.types import Frames, Vector

_SIZE = 96
_CENTRES = (np.arange(_SIDE := math.isqrt(TRACK_POINTS), dtype=np.float32) + 0.5) / _SIDE
GRID = np.stack(np.meshgrid(_CENTRES, _CENTRES), -1).reshape(-1, 2)
"""Row by row, as x and y in shares of the picture's width and height."""


def opencv() -> Any:
    try:
        import cv2
    except ImportError as error:
        raise missing_extra("Tracking points", "flow") from error
    return cv2


def follow_grid(frames: Iterable[Frames], span: float) -> Iterator[Vector]:
    """For each frame, (times, points, 2): the grid at even times up to `span` frames later.

    Past the last frame it is NaN. Only `span` frames' points are in memory at once.
    """
    cv2, ages = opencv(), np.ceil(span * np.arange(1, TRACK_TIMES + 1) / TRACK_TIMES).astype(int)
    # Outside its presets, this one takes a patch's flow at full size, which small things need.
    flow = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    flow.setFinestScale(0)
    # Both have a row for each frame that is still followed, the latest first.
    points = np.zeros((0, TRACK_POINTS, 2), np.float32)
    tracks = np.zeros((0, TRACK_TIMES, TRACK_POINTS, 2), np.float32)
    unknown, before = np.full((1, *tracks.shape[1:]), np.nan, np.float32), None
    for frame in frames:
        grey = cv2.cvtColor(fit(frame, _SIZE, whole=True), cv2.COLOR_RGB2GRAY)
        if before is not None:
            moves, pixels = flow.calc(before, grey, None), points * _SIZE - 0.5
            points += cv2.remap(moves, pixels, None, cv2.INTER_LINEAR) / _SIZE
        points, tracks = np.concatenate([GRID[None], points]), np.concatenate([unknown, tracks])
        due = np.flatnonzero(ages < len(points))
        tracks[ages[due], due] = points[ages[due]]
        if len(points) > ages[-1]:
            yield tracks[-1].copy()
            points, tracks = points[:-1], tracks[:-1]
        before = grey
    yield from tracks[::-1]
