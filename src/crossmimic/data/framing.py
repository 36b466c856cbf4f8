"""Which box of a picture to keep, where its shape is not the learner's."""

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Picture = NDArray[Any]
"""An RGB frame or, from an event camera, a float32 change of log brightness (height, width)."""
Shape = tuple[int, int]
"""Height and width."""

# Rounding a side to an even number of pixels changes the aspect by up to this.
_SAME_ASPECT = 0.035
_COARSE_SIDE, _STRIPS = 128, 16
# Of log brightness, which is taken with an offset to quieten dark regions.
_LEAST_CHANGE, _LOG_OFFSET = 0.1, 32
# Motion changes a pixel this many times as much as noise changes the quiet ones.
_OVER_NOISE = 4
# Shares of the motion: what may be lost at each end, and what a box must hold or else grow.
_STRAY, _ENOUGH = 0.01, 0.95
# Where less of it stands out from the rest, it is the camera or the ground that moves.
_LEAST_LOCAL = 0.5


class Box(NamedTuple):
    """In pixels. It may reach past the picture, where it is black and still."""

    left: int
    top: int
    width: int
    height: int

    def cut(self, picture: Picture) -> Picture:
        left, top = max(self.left, 0), max(self.top, 0)
        inside = picture[top : self.top + self.height, left : self.left + self.width]
        above, before = top - self.top, left - self.left
        below, after = self.height - above - inside.shape[0], self.width - before - inside.shape[1]
        margins = [(above, below), (before, after), (0, 0)][: picture.ndim]
        return np.pad(inside, margins) if np.any(margins) else inside


def has_aspect(shape: Shape, aspect: float) -> bool:
    return math.isclose(shape[1] / shape[0], aspect, rel_tol=_SAME_ASPECT)


def find_box(clips: Iterable[Iterable[Picture]], shape: Shape, aspect: float) -> Box:
    """A box of `aspect`, width over height, that holds the motion of these clips of one `shape`.

    It is the largest central one if that will do. Else it moves, and if it must, it grows.
    """
    height, width = shape
    if has_aspect(shape, aspect):
        return Box(0, 0, width, height)
    if width / height < aspect:
        turned = ((picture.swapaxes(0, 1) for picture in clip) for clip in clips)
        box = find_box(turned, (width, height), 1 / aspect)
        return Box(box.top, box.left, box.height, box.width)

    local, total = np.zeros(_COARSE_SIDE), 0.0
    for clip in clips:
        for columns in _motion(clip):
            local += _above_background(columns)
            total += float(columns.sum())
    left, span = _place(local, width, max(round(height * aspect), 1), total)
    tall = max(round(span / aspect), height)
    return Box(left, (height - tall) // 2, span, tall)


def _place(motion: NDArray[np.float64], width: int, span: int, total: float) -> tuple[int, int]:
    """The box's left edge and its width."""
    central = (width - span) // 2
    if not motion.any():
        return central, span
    edges = np.linspace(0, width, len(motion) + 1)
    before = np.interp(np.arange(width + 1), edges, np.append(0, motion.cumsum() / motion.sum()))
    held = before[span:] - before[:-span]
    if held[central] >= max(held.max() - 2 * _STRAY, _ENOUGH):
        return central, span
    first, last = np.searchsorted(before, [_STRAY, 1 - _STRAY]).tolist()
    if held.max() >= _ENOUGH:
        best = np.flatnonzero(held >= held.max() - _STRAY)
        return int(best[np.abs(best - (first + last - span) / 2).argmin()]), span
    if motion.sum() < _LEAST_LOCAL * total:
        return central, span
    margin = round(2 * _STRAY * width)
    first, last = max(first - margin, 0), min(last + margin, width)
    return first, last - first


def _motion(clip: Iterable[Picture]) -> Iterator[NDArray[np.float32]]:
    """For each picture, how much moves in each of `_COARSE_SIDE` columns."""
    reference = None
    for picture in clip:
        if picture.ndim == 2:
            yield _despeckled(_coarse(np.abs(picture))).sum(0)
            continue
        light = np.log(_coarse(picture) + _LOG_OFFSET)
        # Flicker and changes of exposure are the same everywhere.
        reference = light if reference is None else reference + np.median(light - reference)
        change = np.abs(light - reference).max(2)
        moved = change > max(_LEAST_CHANGE, _OVER_NOISE * np.quantile(change, 0.25))
        # As in an event camera, slow motion adds up until it counts.
        reference = np.where(moved[..., None], light, reference)
        yield _despeckled(moved.astype(np.float32)).sum(0)


def _coarse(picture: Picture) -> NDArray[np.float32]:
    size = _COARSE_SIDE, _COARSE_SIDE // 2
    return np.asarray(Image.fromarray(picture).resize(size, Image.Resampling.BOX), np.float32)


def _despeckled(motion: NDArray[np.float32]) -> NDArray[np.float32]:
    from scipy import ndimage

    # A cell that changes with none of its neighbours is noise.
    return np.where(ndimage.rank_filter(motion, -2, 3, mode="constant") > 0, motion, 0)


def _above_background(columns: NDArray[np.float32]) -> NDArray[np.float32]:
    """Noise, shake and ground that streams past are in every strip of the picture."""
    strips = columns.reshape(_STRIPS, -1)
    means = strips.mean(1, keepdims=True)
    excess = (means - 2 * np.quantile(means, 0.25)).clip(0)
    return np.asarray(strips * excess / (means + 1e-9), np.float32).ravel()
