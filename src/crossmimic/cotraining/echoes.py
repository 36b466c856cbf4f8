"""Recent features with their chunks, on which the head learns again at no cost in encoding."""

import torch
from torch import Tensor

from crossmimic.core.types import Tree

# Older features are no longer what the encoder gives.
_BATCHES = 100
_COLUMNS = "features", "chunks", "known"


class Echoes:
    """In a place that is not yet filled no action is known, so no loss counts it."""

    def __init__(self, device: str) -> None:
        self._device, self._added = device, 0
        self._kept: list[Tensor] = []

    def add(self, features: Tensor, chunks: Tensor, known: Tensor) -> None:
        batch = features.detach(), chunks, known
        self._kept = self._kept or [each.new_zeros(_BATCHES, *each.shape) for each in batch]
        for column, rows in zip(self._kept, batch, strict=True):
            column[self._added % _BATCHES] = rows
        self._added += 1

    def draw(self, count: int) -> list[Tensor]:
        """Features, chunks, and which of their actions are known."""
        columns = [each.flatten(0, 1) for each in self._kept]
        rows = torch.randint(len(columns[0]), (count,), device=self._device)
        return [each[rows] for each in columns]

    def snapshot(self) -> Tree:
        return {"added": torch.tensor(self._added), **dict(zip(_COLUMNS, self._kept, strict=False))}

    def restore(self, snapshot: Tree) -> None:
        self._added = int(snapshot["added"])
        if self._added:
            self._kept = [snapshot[name].to(self._device, copy=True) for name in _COLUMNS]
