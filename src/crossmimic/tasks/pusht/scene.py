"""What stands on the floor. The stock values are those of Diffusion Policy's PushT."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Colour = tuple[int, int, int]
Points = NDArray[np.float64]

SIDE = 512
WALLS = (((5, 506), (5, 5)), ((5, 5), (506, 5)), ((506, 5), (506, 506)), ((5, 506), (506, 506)))
WALL_RADIUS = 2
BAR = ((-60, 30), (60, 30), (60, 0), (-60, 0))
STEM = ((-15, 30), (-15, 120), (15, 120), (15, 30))


@dataclass(frozen=True)
class Pusher:
    colour: Colour
    radius: float
    corners: tuple[tuple[float, float], ...] = ()
    """None for a circle."""
    friction: float = 0.0
    """Against the block."""


def _triangle(radius: float) -> tuple[tuple[float, float], ...]:
    half_side = radius * math.sqrt(3) / 2
    return (0, -radius), (half_side, radius / 2), (-half_side, radius / 2)


PUSHERS: Mapping[str, Pusher] = {
    "pusht": Pusher((250, 128, 114), 20, _triangle(20), friction=0.3),
    "pusht-circle": Pusher((65, 105, 225), 15),
}


@dataclass(frozen=True)
class Paint:
    """The floor's colour and the goal painted on it. Neither touches the physics."""

    floor: Colour
    goal_angle: float

    @property
    def goal(self) -> Points:
        return np.array([SIDE / 2, SIDE / 2, self.goal_angle])


_WHITE, _PURPLE = (255, 255, 255), (128, 0, 128)

LOOKS: Mapping[str, Paint] = {
    "default": Paint(_WHITE, math.pi / 4),
    "purple": Paint(_PURPLE, math.pi / 4),
    "mirrored": Paint(_WHITE, -math.pi / 4),
    "purple-mirrored": Paint(_PURPLE, -math.pi / 4),
}


def placed(points: ArrayLike, pose: Points) -> Points:
    """Points of the block on the floor, where the block has the pose (x, y, angle)."""
    cos, sin = math.cos(pose[2]), math.sin(pose[2])
    on_floor: Points = np.asarray(points) @ [[cos, sin], [-sin, cos]] + pose[:2]
    return on_floor
