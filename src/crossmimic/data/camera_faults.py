"""Cameras that are black or frozen."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from PIL import Image

from crossmimic.core.errors import UserError
from crossmimic.core.types import Frames
from crossmimic.data.action_kinds import Array
from crossmimic.data.dataset import Dataset
from crossmimic.data.selection import spread

# A picture whose brightest pixels stay below this level is black.
_BLACK = 16
# A codec makes a still picture flicker by less than this, at this many pixels across.
_FLICKER, _ACROSS = 8, 64
# In seconds: how long a camera is given to show life, and how long a standstill is a fault.
_PATIENCE, _STANDSTILL = 8, 3
_EPISODES = 3


def camera_warnings(dataset: Dataset, cameras: Sequence[str]) -> Iterator[str]:
    """From the first seconds of a few episodes. Damage is left for its reader to report."""
    faults = defaultdict(list)
    for index, camera in itertools.product(spread(dataset, _EPISODES), cameras):
        try:
            if fault := camera_fault(dataset, index, camera, whole=False):
                faults[fault].append(dataset.stored[index].name)
        except UserError:
            continue
    return (f"{some(episodes)}: {fault}." for fault, episodes in faults.items())


def camera_fault(dataset: Dataset, index: int, camera: str, *, whole: bool) -> str | None:
    """Decodes all of an episode's pictures, or only until they show life."""
    count = None if whole else round(_PATIENCE * dataset.fps) + 1
    stills: list[slice] = []
    is_lit = False
    for rows, picture in _stills(itertools.islice(dataset.frames(index, camera), count)):
        is_lit = is_lit or float(np.percentile(picture[::4, ::4], 99.9)) >= _BLACK
        stills.append(rows)
        if is_lit and len(stills) > 1 and not whole:
            return None
    if not is_lit:
        return f"the camera {camera} is black"
    long = [s for s in stills if len(stills) == 1 or s.stop - s.start > _STANDSTILL * dataset.fps]
    if long and _moves(dataset, index, long):
        return f"the camera {camera} is frozen: its picture stays the same while the body moves"
    return None


def some(episodes: Sequence[str]) -> str:
    return episodes[0] + (f" and {len(episodes) - 1} more" if len(episodes) > 1 else "")


def _stills(frames: Iterable[Frames]) -> Iterator[tuple[slice, Frames]]:
    """The runs of rows that show one picture, each with that picture."""
    start, rows, shown = 0, 0, None
    small: Array = np.zeros(())
    for frame in frames:
        reduced = Image.fromarray(frame).reduce(max(max(frame.shape[:2]) // _ACROSS, 2))
        now = np.asarray(reduced, np.int16)
        if shown is None or now.shape != small.shape or np.abs(now - small).max() > _FLICKER:
            if shown is not None:
                yield slice(start, rows), shown
            start, shown, small = rows, frame, now
        rows += 1
    if shown is not None:
        yield slice(start, rows), shown


def _moves(dataset: Dataset, index: int, stills: Sequence[slice]) -> bool:
    """Whether, during one of them, most of the body covers a good part of the episode's range."""
    state, actions = dataset.vectors(index, dataset.numbers(index))
    body: Array = np.nan_to_num(state if state.size else actions)
    if not body.size:
        return len(body[stills[0]]) == len(body) > 1
    travel = np.ptp(body, axis=0).sum()
    return any(np.ptp(body[rows], axis=0).sum() > travel / 4 for rows in stills)
