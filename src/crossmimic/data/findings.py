"""What looks wrong in an episode's numbers and pictures."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from crossmimic.core import columns as named
from crossmimic.data.camera_faults import camera_fault, some
from crossmimic.data.dataset import Dataset


class Findings:
    """Gathers over episodes, so that one fault is one warning however often it is met."""

    def __init__(self, dataset: Dataset, angles: Sequence[str]) -> None:
        self._dataset, self._actions = dataset, dataset.body.action_names
        posed = (side for side in named.SIDES if f"{side}.x" in self._actions)
        turning = (*named.EULER, *named.ROTATION_VECTOR)
        self._angles = {*angles, *(name for side in posed for name in named.sided(side, turning))}
        self._episodes: dict[str, list[str]] = {}
        self._lost: dict[str, int] = {}
        self._gaps: list[tuple[float, float, str, int]] = []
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
        if starts := [rows.start for rows in dataset.stretches(index)[1:]]:
            times = dataset.times(index)
            gap, start = max((times[row] - times[row - 1], times[row - 1]) for row in starts)
            self._gaps.append((gap, start, dataset.stored[index].name, len(starts)))

    def add_pictures(self, index: int, *, whole: bool) -> None:
        """Decode all of them, or only until they show life."""
        for camera in self._dataset.stored[index].cameras:
            if fault := camera_fault(self._dataset, index, camera, whole=whole):
                self._note(index, fault)

    def warnings(self) -> Iterator[str]:
        path = self._dataset.path
        for fault, episodes in self._episodes.items():
            yield f"{some(episodes)}: {fault}."
        if self._gaps:
            (gap, start, episode, _), count = max(self._gaps), sum(each[3] for each in self._gaps)
            others = f", the longest of {count} gaps" * (count > 1)
            yield (
                f"{episode}: the timestamps have a gap of {gap:.3g} s after {start:.1f} s{others}. "
                "No chunk crosses a gap."
            )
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
