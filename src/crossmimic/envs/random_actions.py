"""A demonstrator with no skill."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces

from crossmimic.core.types import Vector
from crossmimic.envs.registry import Env

# Control steps that an action is held for: as long as a `fast` learner holds its own.
_HELD = 2


class RandomActions:
    observes, state_dim = "state", 0

    def __init__(self, env: Env) -> None:
        assert isinstance(env.action_space, spaces.Box)
        self._low, self._high = env.action_space.low, env.action_space.high
        self.action_dim = self._low.size

    def reset(self) -> None:
        self._steps = 0

    def act(self, observation: Any) -> Vector:
        if self._steps % _HELD == 0:
            # A rollout seeds PyTorch's generator.
            self._shares = torch.rand(self._low.shape).numpy()
        self._steps += 1
        return np.asarray(self._low + self._shares * (self._high - self._low), np.float32)

    def save(self, path: Path) -> None:
        raise TypeError("Random actions have no weights.")
