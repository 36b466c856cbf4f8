"""The learner's best episodes so far. A rare success is otherwise lost among the failures."""

import numpy as np
import torch

from crossmimic.core.types import Tree
from crossmimic.data.replay import Replay, Rows

KEPT = 30


class BestEpisodes:
    """Of equal scores, the earlier episode stays."""

    def __init__(self, replay: Replay) -> None:
        self._replay = replay
        self._scores, self._spans = np.zeros(0), np.zeros((0, 2), np.int64)

    def __len__(self) -> int:
        return len(self._scores)

    def consider(self, score: float, rows: int) -> None:
        """The episode of so many `rows` that the replay has just taken in."""
        end = self._replay.added
        scores = np.append(self._scores, score)
        spans = np.vstack([self._spans, (end - rows, end - 1)])
        order = np.argsort(-scores, kind="stable")
        whole = (spans[:, 0] >= end - len(self._replay)) & (spans[:, 0] < spans[:, 1])
        kept = order[whole[order]][:KEPT]
        self._scores, self._spans = scores[kept], spans[kept]

    def draw(self, count: int, random: np.random.Generator) -> Rows:
        """As `Replay.draw` does."""
        spans = random.choice(self._spans, count)
        return random.integers(spans[:, 0], spans[:, 1])

    def snapshot(self) -> Tree:
        return {"scores": torch.from_numpy(self._scores), "spans": torch.from_numpy(self._spans)}

    def restore(self, snapshot: Tree) -> None:
        self._scores, self._spans = snapshot["scores"].numpy(), snapshot["spans"].numpy()
