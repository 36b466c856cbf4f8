"""A ring of rows, one per decision, from which transitions are drawn."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from crossmimic.core.types import Tree
from crossmimic.ops.transfer import send

Rows = NDArray[np.int64]


@dataclass(frozen=True)
class Transitions:
    """Of `n_step` decisions each. Where an episode ends early, its last row repeats."""

    rows: Rows
    """(batch, n_step + 1)."""
    mask: NDArray[np.bool_]
    """(batch, n_step): which moves between those rows really happened."""

    @property
    def ends(self) -> Rows:
        """(2, batch): the first rows and the last."""
        return self.rows[:, [0, -1]].T


class Replay:
    """Named columns of fixed capacity. Once it is full, each new row replaces the oldest.

    The columns are on `device`. Rows are chosen on the host, so that it never waits for them.
    """

    def __init__(self, capacity: int, history: int = 1, device: str = "cpu") -> None:
        """`history` is the number of rows, its own included, that a row's observation spans."""
        self._capacity, self._history, self._device = capacity, history, device
        self.added = 0
        self._columns: dict[str, Tensor] = {}
        self.ages = np.zeros(capacity, np.int32)
        """Each row's place in its episode."""

    def __len__(self) -> int:
        return min(self.added, self._capacity)

    @property
    def nbytes(self) -> int:
        return self.ages.nbytes + sum(column.nbytes for column in self._columns.values())

    def add(self, episode: Mapping[str, NDArray[Any]]) -> None:
        count = len(next(iter(episode.values())))
        ages = np.arange(count)[-self._capacity :]
        rows = (self.added + ages) % self._capacity
        self.ages[rows] = ages
        for name, values in episode.items():
            kept = send(values[ages], self._device)
            self._column_like(name, kept)[send(rows, self._device)] = kept
        self.added += count

    def rows(self, start: int, stop: int | None = None) -> Rows:
        """A slice of those that it holds, from the oldest to the newest."""
        return np.arange(self.added - len(self), self.added)[start:stop] % self._capacity

    def take(self, column: str, rows: Rows) -> Tensor:
        values = self._columns[column].index_select(0, send(rows.ravel(), self._device))
        return values.view(*rows.shape, *values.shape[1:])

    def sample(self, batch: int, n_step: int, random: np.random.Generator) -> Transitions:
        return self.transitions(self.draw(batch, random), n_step)

    def draw(self, batch: int, random: np.random.Generator) -> Rows:
        """Draw uniformly among the rows that have a successor and all of their history."""
        overwritten = self.added - len(self)
        oldest = overwritten + self._history - 1 if overwritten else 0
        starts = np.empty(0, np.int64)
        while len(starts) < batch:
            drawn = random.integers(oldest, self.added - 1, batch)
            starts = np.concatenate([starts, drawn[self._continues(drawn + 1)]])
        return starts[:batch]

    def transitions(self, starts: Rows, n_step: int) -> Transitions:
        """`starts` count all the rows ever added, as those of `draw` do."""
        starts = starts[:, None]
        mask = np.logical_and.accumulate(self._continues(starts + np.arange(1, n_step + 1)), 1)
        rows = np.concatenate([starts, starts + mask.cumsum(1)], 1)
        return Transitions(rows % self._capacity, mask)

    def with_history(self, rows: Rows) -> Rows:
        """(N,) -> (N, history), oldest first. Before an episode's start, its first row repeats."""
        back = np.minimum(np.arange(self._history)[::-1], self.ages[rows, None])
        stacked: Rows = (rows[:, None] - back) % self._capacity
        return stacked

    def snapshot(self) -> Tree:
        return {
            "added": torch.tensor(self.added),
            "ages": torch.from_numpy(self.ages[: len(self)]),
            "columns": {name: column[: len(self)] for name, column in self._columns.items()},
        }

    def restore(self, snapshot: Tree) -> None:
        self.added = int(snapshot["added"])
        self.ages[: len(self)] = snapshot["ages"].numpy()
        for name, rows in snapshot.get("columns", {}).items():
            self._column_like(name, rows)[: len(rows)] = rows

    def _continues(self, positions: Rows) -> NDArray[np.bool_]:
        return (positions < self.added) & (self.ages[positions % self._capacity] > 0)

    def _column_like(self, name: str, rows: Tensor) -> Tensor:
        if name not in self._columns:
            # On a CPU, pages take no memory until they are written.
            shape = self._capacity, *rows.shape[1:]
            self._columns[name] = rows.new_empty(shape, device=self._device)
        return self._columns[name]
