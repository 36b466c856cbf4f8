"""How like the robot's pictures a clip is, whatever its colours.

The labeller cannot tell: like any network, it may be as sure of what it has never seen. So each
moment of a clip is compared with the nearest of the robot's, by its outlines and its events.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from crossmimic.algorithms.egobridge.from_video.frame_stacks import (
    THRESHOLD,
    FrameStacks,
    at_working_size,
)
from crossmimic.algorithms.egobridge.from_video.motion_reader import AROUND, colour_changes
from crossmimic.core.types import Frames

_KEPT_MOMENTS, _BLOCK, _CELLS = 1500, 32, 24
# Shares of the pixels that are next to none, and of a clip's moments.
_FEW_PIXELS, _FEW_MOMENTS = 3e-4, 0.05
# Some moment of the robot's has events in roughly any place, so only a close match may count.
_MOTION_POWER = 4


class _Marks(NamedTuple):
    """Outlines or events, a row per moment."""

    layout: Tensor
    """Where they are: a blurred map, centred and of length 1."""
    amount: Tensor
    """Their share of the pixels."""


class Likeness:
    def __init__(self, robot: FrameStacks) -> None:
        count = len(robot.rows)
        kept = torch.linspace(0, count - 1, min(count, _KEPT_MOMENTS)).long()
        rows, stretches = robot.rows[kept], robot.stretches[kept]
        self._outlines, self._events = _marks(
            robot.around(each, AROUND) for each in rows.split(_BLOCK)
        )
        # A moment's own neighbours would make the robot's pictures seem more alike than they are.
        near = (stretches[:, None] == stretches) & ((kept[:, None] - kept).abs() < count // 4)
        own = self._scenes(self._outlines, self._events).masked_fill(near, 0)
        self._usual = own.amax(1).median().clamp(min=1e-3)

    def __call__(self, frames: Iterable[Frames]) -> float:
        """From 0, also for a still picture, to 1: as like as the robot's episodes are each other.

        A clip may show the robot's scene, or the robot's very motion before another background.
        """
        outlines, events = _marks(_moments(iter(frames)))
        moving = events.amount > _FEW_PIXELS
        if moving.float().mean() < _FEW_MOMENTS:
            return 0.0
        scene = self._scenes(outlines, events).amax(1) / self._usual
        motion = _correlations(events, self._events).amax(1) ** _MOTION_POWER
        return min(float(scene.maximum(motion)[moving].median()), 1.0)

    def _scenes(self, outlines: _Marks, events: _Marks) -> Tensor:
        """Against each of the robot's moments: the same outlines, and as much motion?"""
        amounts = _ratios(outlines, self._outlines) * _ratios(events, self._events)
        # The amounts count for less, because a look's contrast changes them too.
        return _correlations(outlines, self._outlines) * amounts ** (1 / 3)


def _moments(frames: Iterator[Frames]) -> Iterator[Tensor]:
    length = 2 * AROUND + 1
    while ticks := [*itertools.islice(frames, length)]:
        ticks += ticks[-1:] * (length - len(ticks))
        yield at_working_size(torch.from_numpy(np.stack(ticks)))[None]


def _marks(blocks: Iterable[Tensor]) -> tuple[_Marks, _Marks]:
    """The outlines and the events of uint8 (moments, ticks, H, W, 3)."""
    outlines, events = [], []
    for clips in blocks:
        now = clips[:, AROUND]
        # An outline is what would fire if the picture moved by a pixel, down or across.
        shifted = torch.stack([now[:, :-1, 1:], now[:, 1:, 1:], now[:, 1:, :-1]], 1)
        outlines.append(_summary(colour_changes(shifted)))
        events.append(_summary(colour_changes(clips).amax(1, keepdim=True)))
    return _joined(outlines), _joined(events)


def _summary(changes: Tensor) -> _Marks:
    # A border around the scene shows in some looks and not in others.
    rim = changes.shape[-1] // 16
    fired = (changes[..., rim:-rim, rim:-rim] >= THRESHOLD).float()
    cells = functional.adaptive_avg_pool2d(fired, _CELLS)
    blurred = functional.avg_pool2d(cells, 3, 1, 1, count_include_pad=False).sqrt().flatten(1)
    layout = functional.normalize(blurred - blurred.mean(1, keepdim=True))
    return _Marks(layout, fired.flatten(1).mean(1))


def _joined(parts: Iterable[_Marks]) -> _Marks:
    return _Marks(*map(torch.cat, zip(*parts, strict=True)))


def _correlations(these: _Marks, those: _Marks) -> Tensor:
    return (these.layout @ those.layout.T).clamp(min=0)


def _ratios(these: _Marks, those: _Marks) -> Tensor:
    one, other = these.amount[:, None] + _FEW_PIXELS, those.amount + _FEW_PIXELS
    return one.minimum(other) / one.maximum(other)
