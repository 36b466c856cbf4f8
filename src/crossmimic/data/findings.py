"""What looks wrong in an episode's numbers and pictures."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from crossmimic.core import columns as named
from crossmimic.data.dataset import Dataset, Numbers

# A picture whose brightest pixels stay below this level is black.
_BLACK = 16
# A camera may take a moment to wake.
_WAKING_FRAMES = 30


class Findings:
    """Gathers over episodes, so that one fault is one warning however often it is met."""

    def __init__(self, dataset: Dataset, angles: Sequence[str]) -> None:
        self._dataset, self._actions = dataset, dataset.body.action_names
        posed = (side for side in named.SIDES if f"{side}.x" in self._actions)
        turning = (*named.EULER, *named.ROTATION_VECTOR)
        self._angles = {*angles, *(name for side in posed for name in named.sided(side, turning))}
        self._episodes: dict[str, list[str]] = {}
        self._lost: dict[str, int] = {}
        self._steps = 0
        self._low = np.full(len(self._actions), np.nan)
        self._high = self._low.copy()

    def add_numbers(self, index: int) -> None:
        dataset, numbers = self._dataset, self._dataset.numbers(index)
        _, actions = dataset.vectors(index, numbers)
        self._steps += len(actions)
        low, high = np.fmin.reduce(actions), np.fmax.reduce(actions)
        self._low, self._high = np.fmin(self._low, low), np.fmax(self._high, high)
        if actions[1:].size and (low == high).all():
            self._note(index, "the actions are constant")

        tracks = {f"the {s} hand": f"{s}.x" for s in named.SIDES if f"{s}.x" in self._actions}
        lost = {who: actions[:, self._actions.index(name)] for who, name in tracks.items()}
        if named.CAMERA_POSE in numbers:
            lost["the head's pose"] = numbers[named.CAMERA_POSE][:, 0]
        for who, values in lost.items():
            self._lost[who] = self._lost.get(who, 0) + int(np.isnan(values).sum())

        jumps = np.abs(np.abs(np.diff(actions, axis=0)) - 2 * np.pi) < 0.5
        for name in itertools.compress(self._actions, jumps.any(0) & (high - low < 2.02 * np.pi)):
            if name not in self._angles:
                self._note(
                    index,
                    f"the action {name} jumps by a full turn. List it under `angles` in a mapping",
                )
        if _drift(numbers, dataset.fps) > 1:
            self._note(
                index,
                f"the timestamps drift from {dataset.fps:g} Hz by more than a frame. Steps are "
                "taken to be evenly spaced",
            )

    def add_pictures(self, index: int, *, whole: bool) -> None:
        """Decode all of them, or only until one is not black."""
        for camera in self._dataset.stored[index].cameras:
            frames = self._dataset.frames(index, camera)
            first = itertools.islice(frames, None if whole else _WAKING_FRAMES)
            if all(np.percentile(frame[::4, ::4], 99.9) < _BLACK for frame in first):
                self._note(index, f"the camera {camera} is black")
            for _ in frames if whole else ():
                pass

    def warnings(self) -> Iterator[str]:
        path = self._dataset.path
        for fault, episodes in self._episodes.items():
            yield f"{some(episodes)}: {fault}."
        for who, count in self._lost.items():
            if count:
                yield f"{path}: {who} is lost in {count:,} of {self._steps:,} steps."
        constant = [*itertools.compress(self._actions, self._low == self._high)]
        if constant and self._steps > 1:
            yield f"{path}: these actions are constant: {', '.join(constant)}."

    def _note(self, index: int, fault: str) -> None:
        self._episodes.setdefault(fault, []).append(self._dataset.stored[index].name)


def missing_pictures(dataset: Dataset, cameras: Sequence[str]) -> Iterator[str]:
    for camera in cameras:
        lacking = [
            each.name for each in dataset.stored if camera not in each.cameras and each.length
        ]
        if lacking:
            yield f"{some(lacking)}: the pictures of {camera} are missing."


def some(episodes: Sequence[str]) -> str:
    return episodes[0] + (f" and {len(episodes) - 1} more" if len(episodes) > 1 else "")


def _drift(numbers: Numbers, fps: float) -> float:
    """In frames."""
    times = numbers[named.TIME][:, 0] if named.TIME in numbers else np.zeros(1)
    return float(np.abs((times - times[0]) * fps - np.arange(len(times))).max())
