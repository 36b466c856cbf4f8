"""A ring of rows, one per decision, from which transitions are drawn."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from crossmimic.core.types import Tree

Rows = NDArray[np.int64]


@dataclass(frozen=True)
class Windows:
    """Stretches of episodes. Where an episode ends early, its last row repeats."""

    rows: Rows
    """(batch, horizon + 1)."""
    mask: NDArray[np.bool_]
    """(batch, horizon): which moves between those rows really happened."""

    @property
    def ends(self) -> Rows:
        """(2, batch): the first rows and the last."""
        return self.rows[:, [0, -1]].T


class Replay:
    """Named columns of fixed capacity. Once it is full, each new row replaces the oldest."""

    def __init__(self, capacity: int, history: int = 1) -> None:
        """`history` is the number of rows, its own included, that a row's observation spans."""
        self._capacity = capacity
        self._history = history
        self._added = 0
        # A row's age is its place in its episode.
        self._columns: dict[str, NDArray[Any]] = {"age": np.zeros(capacity, np.int32)}

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self._columns[column]

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for column in self._columns.values())

    def add(self, row: Mapping[str, Any], *, first: bool) -> None:
        """Append a row. `first` says that it begins an episode."""
        index = self._added % self._capacity
        self["age"][index] = 0 if first else self["age"][index - 1] + 1
        for name, value in row.items():
            self._column_like(name, np.asarray(value)[None])[index] = value
        self._added += 1

    def sample(self, batch: int, horizon: int, random: np.random.Generator) -> Windows:
        return self.windows(self.draw(batch, random), horizon)

    def draw(self, batch: int, random: np.random.Generator) -> Rows:
        """Draw uniformly among the rows that have a successor and all of their history."""
        overwritten = self._added - len(self)
        oldest = overwritten + self._history - 1 if overwritten else 0
        starts = np.empty(0, np.int64)
        while len(starts) < batch:
            drawn = random.integers(oldest, self._added - 1, batch)
            starts = np.concatenate([starts, drawn[self._continues(drawn + 1)]])
        return starts[:batch]

    def windows(self, starts: Rows, horizon: int) -> Windows:
        """`starts` count all the rows ever added, as those of `draw` do."""
        starts = starts[:, None]
        mask = np.logical_and.accumulate(self._continues(starts + np.arange(1, horizon + 1)), 1)
        rows = np.concatenate([starts, starts + mask.cumsum(1)], 1)
        return Windows(rows % self._capacity, mask)

    def with_history(self, rows: Rows) -> Rows:
        """(N,) -> (N, history), oldest first. Before an episode's start, its first row repeats."""
        back = np.minimum(np.arange(self._history)[::-1], self["age"][rows, None])
        stacked: Rows = (rows[:, None] - back) % self._capacity
        return stacked

    def snapshot(self) -> Tree:
        columns = {name: torch.from_numpy(self[name][: len(self)]) for name in self._columns}
        return {"added": torch.tensor(self._added), "columns": columns}

    def restore(self, snapshot: Tree) -> None:
        self._added = int(snapshot["added"])
        for name, rows in snapshot["columns"].items():
            self._column_like(name, rows.numpy())[: len(rows)] = rows.numpy()

    def _continues(self, positions: Rows) -> NDArray[np.bool_]:
        return (positions < self._added) & (self["age"][positions % self._capacity] > 0)

    def _column_like(self, name: str, rows: NDArray[Any]) -> NDArray[Any]:
        if name not in self._columns:
            # Zeroed pages take no memory until they are written.
            self._columns[name] = np.zeros((self._capacity, *rows.shape[1:]), rows.dtype)
        return self._columns[name]
