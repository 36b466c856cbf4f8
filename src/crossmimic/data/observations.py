"""A recorded episode, as a robot's program would have shown it to a policy."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from crossmimic.data.dataset import Dataset


def observations(
    dataset: Dataset,
    index: int,
    steps: Collection[int],
    cameras: Mapping[str, str],
    state: Mapping[str, int],
) -> Iterator[dict[str, Any]]:
    """One for each of `steps`, in order, with the step's task as `prompt` and without its action.

    `cameras` has the dataset's camera for each key that the policy reads, and `state` the width
    of each part of the state.
    """
    numbers, tasks, wanted = dataset.numbers(index), dataset.tasks(index), set(steps)
    parts = np.split(dataset.vectors(index, numbers)[0], np.cumsum([*state.values()], dtype=int), 1)
    columns = {key: each for key, each in numbers.items() if key not in (dataset.action or ())}
    columns |= dict(zip(state, parts, strict=False))
    films = (dataset.frames(index, camera) for camera in cameras.values())
    for step, *frames in zip(range(max(wanted) + 1), *films, strict=False):
        if step in wanted:
            yield (
                {key: each[step].astype(np.float32) for key, each in columns.items()}
                | dict(zip(cameras, frames, strict=True))
                | ({"prompt": tasks[step]} if tasks[step] else {})
            )
