"""A scripted demonstrator."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from crossmimic.core.types import Vector
from crossmimic.envs.demonstrators import OBSERVATION
from crossmimic.tasks.so101 import arm
from crossmimic.tasks.so101.env import FPS, OPEN, TRAY, Observation

_SHUT, _ABOVE, _SLOPPINESS = 5, 0.06, 0.005


class PickExpert:
    observes, action_dim, state_dim = OBSERVATION, len(arm.JOINTS), 0

    def __init__(self, name: str) -> None:
        self.reset()

    def reset(self) -> None:
        self._commands: Iterator[arm.Array] | None = None

    def act(self, observation: Observation) -> Vector:
        self._commands = self._commands or _script(observation)
        return next(self._commands).astype(np.float32)

    def save(self, path: Path) -> None:
        raise TypeError("A script has no weights.")


def _script(start: Observation) -> Iterator[arm.Array]:
    cube, tray, up = start["cube"], np.array([*TRAY, 0.025]), np.array([0, 0, _ABOVE])
    # A rollout seeds PyTorch's generator.
    near, lifted, over = _SLOPPINESS * torch.randn(3, 3).clamp(-2, 2).numpy()
    waypoints = (
        (cube + up + near, OPEN, 0.8),
        (cube, OPEN, 0.7),
        (cube, _SHUT, 0.4),
        (cube + up + lifted, _SHUT, 0.5),
        (tray + up + over, _SHUT, 0.9),
        (tray, _SHUT, 0.5),
        (tray, OPEN, 0.4),
    )
    last = start["agent_pos"]
    for place, opening, seconds in waypoints:
        goal = arm.reaching(place, opening)
        for time in np.linspace(0, 1, round(seconds * FPS) + 1)[1:]:
            # Half eased: it never quite stops, so no two moments look the same.
            yield last + (goal - last) * (time + time**2 * (3 - 2 * time)) / 2
        last = goal
    while True:
        yield last
