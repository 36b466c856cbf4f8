"""What differs between the two tasks, by the values of EB-LAIfO's experiments."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Goal(ABC):
    """`data` is MuJoCo's."""

    file: str
    camera_height: float
    weight: float
    """Of its reward, beside the videos'."""
    placed: str
    """The body that starts at a random place."""
    places: tuple[tuple[float, float, float], tuple[float, float, float]]
    """Its least and its most position."""

    @abstractmethod
    def reward(self, data: Any) -> float:
        """About 1 at the goal."""

    @abstractmethod
    def is_at_goal(self, data: Any) -> bool: ...

    @abstractmethod
    def landmarks(self, data: Any) -> list[NDArray[np.float64]]:
        """The positions that matter, and the ways between them."""


class Door(Goal):
    file, camera_height, weight = "adroit_door.xml", 1.5, 2
    placed, places = "frame", ((-0.3, 0.25, 0.252), (-0.2, 0.35, 0.35))

    def reward(self, data: Any) -> float:
        angle = self._angle(data)
        bonus = 2 * (angle > 0.2) + 8 * (angle > 1) + 10 * (angle > 1.35)
        return (bonus - 0.1 * (angle - 1.57) ** 2) / 20

    def is_at_goal(self, data: Any) -> bool:
        return self._angle(data) > 1.4

    def landmarks(self, data: Any) -> list[NDArray[np.float64]]:
        palm, handle = data.site("S_grasp").xpos, data.site("S_handle").xpos
        return [palm, handle, palm - handle]

    def _angle(self, data: Any) -> float:
        return float(data.joint("door_hinge").qpos[0])


class Hammer(Goal):
    file, camera_height, weight = "adroit_hammer.xml", 1.1, 1
    placed, places = "nail_board", ((0.05, 0, 0.1), (0.05, 0, 0.25))

    def reward(self, data: Any) -> float:
        distance = self._distance(data)
        return (25 * (distance < 0.02) + 75 * (distance < 0.01) - 10 * distance) / 100

    def is_at_goal(self, data: Any) -> bool:
        return self._distance(data) < 0.01

    def landmarks(self, data: Any) -> list[NDArray[np.float64]]:
        palm, head, nail = (data.site(name).xpos for name in ("S_grasp", "tool", "S_target"))
        return [palm, nail, palm - data.body("Object").xpos, head - nail]

    def _distance(self, data: Any) -> float:
        return float(np.linalg.norm(data.site("S_target").xpos - data.site("nail_goal").xpos))


GOALS: Mapping[str, Goal] = {"adroit-door": Door(), "adroit-hammer": Hammer()}
