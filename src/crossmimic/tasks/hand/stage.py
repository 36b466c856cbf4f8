"""What an environment shows of itself, so that a hand can take its robot's place."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

CORNER = 1 / 3
"""The share of each range of starts that the robot's own episodes cover."""


@dataclass(frozen=True)
class View:
    """In metres and degrees, as MuJoCo's free camera takes them."""

    lookat: tuple[float, ...]
    distance: float
    azimuth: float
    elevation: float
    fovy: float

    def camera(self, model: Any) -> Any:
        """A free camera's lens is the model's, which this sets."""
        camera, model.vis.global_.fovy = mujoco.MjvCamera(), self.fovy
        camera.lookat[:], camera.distance = self.lookat, self.distance
        camera.azimuth, camera.elevation = self.azimuth, self.elevation
        return camera


@dataclass(frozen=True)
class Stage:
    spec: Any
    """A copy of the scene, to which the hand is added."""
    data: Any
    """The environment's own, as it steps."""
    view: View
    """The robot's camera."""
    arm: str
    """The first body that moves. The hand's videos show nothing from there on."""
    pinch: Callable[[], Array]
    opening: Callable[[], Any]
    """In metres."""
    wobble: Array
    """For each action, how far a demonstrator strays from the script."""


def within(model: Any, root: str) -> NDArray[np.bool_]:
    """For each body, whether it is `root` or hangs from it."""
    found: NDArray[np.bool_] = np.arange(model.nbody) == model.body(root).id
    for body, parent in enumerate(model.body_parentid):
        found[body] |= found[parent]
    return found


def hide(model: Any, bodies: NDArray[np.bool_]) -> None:
    # MuJoCo draws only the first three groups.
    model.geom_group[bodies[model.geom_bodyid]] = model.site_group[bodies[model.site_bodyid]] = 5
