"""A video's attempts: where the hand pinches, and the scene with the hand painted out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from crossmimic.algorithms.egobridge.from_hands.arm import Array
from crossmimic.algorithms.egobridge.from_hands.pictures import shrunk
from crossmimic.core.types import Frames
from crossmimic.data import video
from crossmimic.data.picture_cache import cached_arrays
from crossmimic.hands.networks import FINGERS, WRIST
from crossmimic.hands.track import HandTrack
from crossmimic.hands.tracking import track_hands

_SIDE, _SCENES, _SECONDS_SMOOTHED, _LEAST_SEEN = 320, 12, 0.05, 0.5
_PALM = [0, 1, 2, 5, 9, 13, 17]
# In lengths of the palm: a finger's width, and half the forearm's at the wrist. It widens with
# distance, since its direction is a guess.
_FINGER, _FOREARM, _FLARE = 0.6, 0.7, 0.45


@dataclass(frozen=True)
class Attempt:
    file: Path
    times: Array
    pinch: Array
    """In pixels of the scenes. Dropouts are bridged."""
    opening: Array
    is_seen: Array
    scenes: Frames
    """Evenly from its first moment to its last."""
    is_hidden: Array
    """Where the hand never uncovers the scene."""

    def __str__(self) -> str:
        return f"{self.file}, from {self.times[0]:.1f} s"


def find_attempts(file: Path) -> list[Attempt]:
    found = cached_arrays(file, lambda: _attempts(file))
    return [Attempt(file, **arrays) for arrays in found]


def _attempts(file: Path) -> Iterator[dict[str, Array]]:
    if not (tracks := track_hands(file)):
        return
    hand, frames = tracks[0], enumerate(video.decode(file))
    for span in hand.attempts():
        times, seen = hand.times[span], hand.is_seen[span]
        if seen.mean() < _LEAST_SEEN:
            continue
        rows = np.linspace(span.start, span.stop - 1, 3 * _SCENES - 2).round().astype(int)
        pictures = {}
        for row, decoded in frames:
            if row in rows:
                pictures[row] = shrunk(decoded.displayed(), _SIDE)
            if row == rows[-1]:
                break
        height, width, _ = pictures[rows[0]].shape
        # A quick hand is smeared back towards where it was.
        covered = [
            _covered(tracks, row, (width, height))
            | _covered(tracks, max(row - 1, 0), (width, height))
            for row in rows
        ]
        scenes, is_hidden = _painted_out([pictures[row] for row in rows], np.stack(covered))
        columns = (*(hand.pinch[span] * (width, height)).T, hand.opening[span])
        bridged = np.stack([np.interp(times, times[seen], each[seen]) for each in columns], 1)
        blur = _SECONDS_SMOOTHED / np.median(np.diff(times))
        smooth = ndimage.gaussian_filter1d(bridged, blur, 0, mode="nearest")
        yield {
            "times": times,
            "pinch": smooth[:, :2],
            "opening": smooth[:, 2],
            "is_seen": seen,
            "scenes": scenes[::3],
            "is_hidden": is_hidden,
        }


def _covered(tracks: Sequence[HandTrack], row: int, size: tuple[int, int]) -> Array:
    """By the hands and their forearms. Where the working one is lost, it may be anywhere."""
    mask = Image.new("1", size, not tracks[0].is_seen[row])
    pen = ImageDraw.Draw(mask)
    for points in (each.keypoints[row] * size for each in tracks if each.is_seen[row]):
        palm = np.linalg.norm(points[_PALM] - points[WRIST], axis=1).max()
        back = points[WRIST] - points[[5, 9, 13, 17]].mean(0)
        back /= np.linalg.norm(back)
        side, far = back[::-1] * (1, -1), 2 * max(size)
        reaches = (0, _FOREARM * palm), (far, _FOREARM * palm + _FLARE * far)
        left, right = (
            [points[WRIST] + a * back + s * b * side for a, b in reaches] for s in (1, -1)
        )
        for corners in (points[_PALM], np.array([*left, *right[::-1]])):
            pen.polygon(corners.ravel().tolist(), 1)
        radius = _FINGER * palm / 2
        for finger in FINGERS:
            pen.line(points[finger].ravel().tolist(), 1, round(2 * radius))
        for point in points:
            pen.circle(tuple(point), radius, 1)
    return np.asarray(mask)


def _painted_out(pictures: Sequence[Frames], covered: Array) -> tuple[Frames, Array]:
    """A covered pixel stays as it was last seen or, at the start, as it will first be seen."""
    rows = np.arange(len(pictures))[:, None, None]
    # The hand's rim may still show as it leaves, so the second sight is taken if there is one.
    sights = (~covered).cumsum(0)
    first = (sights >= sights[-1].clip(max=2)).argmax(0)
    latest = np.maximum.accumulate(np.where(covered | (rows < first), -1, rows))
    latest = np.where(latest < 0, np.where(covered[0], first, 0), latest)
    return np.take_along_axis(np.stack(pictures), latest[..., None], 0), sights[-1] == 0
