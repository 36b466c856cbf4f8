"""From a network's actions, which lie in [-1, 1], to what an environment takes."""

from typing import Any

import numpy as np
from pydantic import BaseModel

from crossmimic.core.types import Vector


class Commands(BaseModel, frozen=True):
    action_low: list[Any]
    action_high: list[Any]
    first_choice: int | None = None
    """If actions are discrete, the first. The network scores each, and the best one is taken."""

    @property
    def bounds(self) -> Vector:
        return np.array([self.action_low, self.action_high], np.float32)

    def command(self, action: Vector) -> Any:
        if self.first_choice is not None:
            return self.first_choice + action.argmax()
        low, high = self.bounds
        return np.clip(low + (action.reshape(low.shape) + 1) / 2 * (high - low), low, high)

    def action(self, command: Any) -> Vector:
        """One that gives this command."""
        low, high = self.bounds
        if self.first_choice is not None:
            command = np.where(np.arange(len(low)) == command - self.first_choice, high, low)
        return np.asarray(2 * (command - low) / (high - low) - 1).clip(-1, 1).ravel()
