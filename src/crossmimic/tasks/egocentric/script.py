"""A scripted demonstrator, which passes smoothly through the waypoints that a task gives it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.interpolate import PchipInterpolator

from crossmimic.core.types import Vector
from crossmimic.tasks.egocentric.bodies import Arms, Array, Hands

OPEN, CLOSED = 1, 0
# Of a waypoint that only leads to the next, and of one that matters, in metres.
LOOSE, EXACT = 0.012, 0.002

Waypoint = tuple[Array, float]
"""A tip's place, and its fingers' opening."""


class Script(ABC):
    observes = "state"

    def __init__(self, body: Arms | Hands, objects: Mapping[str, int]) -> None:
        self._body, self.action_dim = body, len(body.names.action_names)
        self._widths = body.widths(objects)
        self.state_dim = sum(self._widths.values())
        self._pace = 1 if isinstance(body, Arms) else 0.5
        """The share of an arm's time that a move takes."""
        self._arc = 0 if isinstance(body, Arms) else 0.03
        """How much higher, and further out, it swings on its way, in metres."""

    def reset(self) -> None:
        self._planned: Iterator[Vector] | None = None

    def act(self, observation: Any) -> Vector:
        parts = np.split(observation, np.cumsum([*self._widths.values()])[:-1])
        self._seen = dict(zip(self._widths, parts, strict=True))
        if self._planned is None:
            # A rollout seeds PyTorch's generator.
            self._random = np.random.default_rng(int(torch.randint(2**31, ())))
            self._planned = (each for move in self._moves() for each in self._commands(move))
        if (command := next(self._planned, None)) is not None:
            self._last = command
        return self._last

    def save(self, path: Path) -> None:
        raise TypeError("A script has no weights.")

    @abstractmethod
    def _moves(self) -> Iterator[Mapping[str, Sequence[Waypoint]]]:
        """As many waypoints for each side. A move is planned from what is `_seen` as it begins."""

    def _near(self, place: Array, offset: tuple[float, float, float], spread: float) -> Array:
        return np.asarray(place + offset + spread * self._random.normal(size=3).clip(-2, 2))

    def _commands(self, move: Mapping[str, Sequence[Waypoint]]) -> Vector:
        sides = [*self._body.stance.prefixes]
        points = np.stack([[[*place, grip] for place, grip in move[side]] for side in sides], 1)
        distances = np.linalg.norm(np.diff(points[..., :3], axis=0), axis=2).max(1)
        seconds = (0.4 + distances / 0.25) * self._pace * self._random.uniform(0.85, 1.15)
        times = np.concatenate([[0], seconds.cumsum()])
        paths = PchipInterpolator(times, points)(np.arange(0, times[-1], 1 / self._body.fps)[1:])
        columns = (
            np.hstack([self._body.servos(side, path[:, :3]), path[:, 3:]], dtype=np.float32)
            for side, path in zip(sides, paths.swapaxes(0, 1), strict=True)
        )
        return np.hstack([*columns])
