"""What a policy is scored against: the recorded actions of the second after a step."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from crossmimic.core.types import Vector
from crossmimic.data.dataset import Dataset
from crossmimic.kinematics.rig import Rig

Indices = NDArray[np.int64]


@dataclass(frozen=True)
class RecordedChunks:
    """Chunks overlap, so each action is kept once and they point to it."""

    state: Vector
    """At each chunk's start, (chunks, components)."""
    actions: Vector
    """(rows, components)."""
    rows: NDArray[np.int32]
    """(chunks, steps) into `actions`. It is -1 past an episode's end or a gap in its clock."""

    @classmethod
    def read(cls, episodes: list[tuple[Dataset, int, Indices]], steps: int, fps: float) -> Self:
        """Each episode comes with the steps at which its chunks of `steps` commands start."""
        states, actions, rows, offset = [], [], [], 0
        for dataset, index, starts in episodes:
            state, action = dataset.vectors(index, dataset.numbers(index))
            following = _following(dataset, index, starts, np.arange(steps) / fps)
            used = np.unique(following[following >= 0])
            states.append(state[starts])
            actions.append(action[used])
            rows.append(np.where(following < 0, -1, offset + used.searchsorted(following)))
            offset += len(used)
        return cls(
            np.concatenate(states, dtype=np.float32),
            np.concatenate(actions, dtype=np.float32),
            np.concatenate(rows, dtype=np.int32),
        )

    def following(self, chunks: Any = slice(None)) -> Vector:
        """(..., steps, components), NaN where nothing was recorded."""
        rows = self.rows[chunks]
        return np.where(rows[..., None] < 0, np.nan, self.actions[rows])


def scored_steps(rig: Rig) -> int:
    """A second's worth, or a whole chunk if that is shorter."""
    return min(max(round(rig.spec.fps), 1), rig.steps)


def chunk_starts(dataset: Dataset, index: int, rig: Rig, stride: int) -> Indices:
    """Of whole chunks, but a stretch that is too short for one gets a part of one."""
    length = math.ceil(scored_steps(rig) * dataset.fps / rig.spec.fps)
    return np.concatenate(
        [
            np.arange(each.start, max(each.stop - length, each.start + 1), stride)
            for each in dataset.stretches(index)
        ]
    )


def _following(dataset: Dataset, index: int, starts: Indices, ahead: NDArray[Any]) -> Indices:
    """The steps that are nearest to the times `ahead` of each start, or -1 where there is none."""
    times, rows = dataset.times(index), np.full((len(starts), len(ahead)), -1)
    wanted = times[starts, None] + ahead
    for stretch in dataset.stretches(index):
        inside, steps = (stretch.start <= starts) & (starts < stretch.stop), np.r_[stretch]
        nearest = np.interp(wanted[inside], times[stretch], steps).round()
        rows[inside] = np.where(wanted[inside] < times[steps[-1]] + 0.5 / dataset.fps, nearest, -1)
    return rows
