"""The scripted Drawer demonstrators. Each plans a whole episode from the true starting state."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.interpolate import PchipInterpolator

from crossmimic.core.types import Vector
from crossmimic.tasks.drawer import scene
from crossmimic.tasks.drawer.bodies import ArmBody, Array, HandBody

_OPEN, _CLOSED = 1, 0
# Of a waypoint that only leads to the next, and of one that matters, in metres.
_LOOSE, _EXACT = 0.012, 0.002
# The observation's keys come in the alphabet's order: drawer, head, tip and toy end it.
_AFTER_THE_SERVOS = 3, 7, 7, 3


@dataclass(frozen=True)
class Manner:
    pace: float
    """The share of the arm's time that a move takes."""
    arc: float
    """How much higher, and further to the right, it swings on its way, in metres."""


class DrawerExpert:
    observes = "state"

    def __init__(self, task: str) -> None:
        self._body: ArmBody | HandBody = ArmBody() if task == scene.ARM else HandBody()
        self._manner = Manner(1, 0) if task == scene.ARM else Manner(0.5, 0.03)
        self.action_dim = len(self._body.names.action_names)
        self.state_dim = self.action_dim + sum(_AFTER_THE_SERVOS)

    def reset(self) -> None:
        self._planned: Iterator[Vector] | None = None

    def act(self, observation: Any) -> Vector:
        if self._planned is None:
            parts = np.split(observation[self.action_dim :], np.cumsum(_AFTER_THE_SERVOS[:-1]))
            drawer, _, tip, toy = parts
            plan = self._plan(tip[:3], toy, drawer)
            self._planned, self._last = iter(plan), plan[-1]
        return next(self._planned, self._last)

    def save(self, path: Path) -> None:
        raise TypeError("A script has no weights.")

    def _plan(self, tip: Array, toy: Array, front: Array) -> Vector:
        # A rollout seeds PyTorch's generator.
        random = np.random.default_rng(int(torch.randint(2**31, ())))

        def near(place: Array, offset: tuple[float, float, float], spread: float) -> Array:
            return np.asarray(place + offset + spread * random.normal(size=3).clip(-2, 2))

        arc, rim = self._manner.arc, scene.HALF_HEIGHT
        grasp = near(toy, (0, 0, 0.004), _EXACT)
        drop = near(front, (0.055, 0, rim + 0.035), _EXACT)
        behind = np.array([toy[0], (toy[1] + 3 * front[1]) / 4, front[2]])
        waypoints = (
            (tip, _OPEN),
            (near(toy, (-0.04, -arc, 0.07 + arc), _LOOSE), _OPEN),
            (grasp, _OPEN),
            (grasp, _CLOSED),
            (near(behind, (0.03, -arc, rim + 0.06 + arc), _LOOSE), _CLOSED),
            (drop, _CLOSED),
            (drop, _OPEN),
            (near(front, (-0.05, -arc / 2, rim + 0.04), _LOOSE / 2), _CLOSED),
            (near(front, (-0.04, 0, 0.003), _LOOSE / 3), _CLOSED),
            (near(front, (scene.FACE - front[0], 0, 0.003), _EXACT), _CLOSED),
        )
        points = np.array([[*place, opening] for place, opening in waypoints])
        distances = np.linalg.norm(np.diff(points[:, :3], axis=0), axis=1)
        seconds = (0.4 + distances / 0.25) * self._manner.pace * random.uniform(0.85, 1.15)
        times = np.concatenate([[0], seconds.cumsum()])
        path = PchipInterpolator(times, points)(np.arange(0, times[-1], 1 / self._body.fps)[1:])
        return np.hstack([self._body.servos(path[:, :3]), path[:, 3:]], dtype=np.float32)
