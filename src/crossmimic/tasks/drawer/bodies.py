"""What differs between the arm and the hand, beside their shapes."""

import functools
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from crossmimic.core.types import Body
from crossmimic.tasks.drawer import scene

Array = NDArray[np.float64]

WRIST = "observation.images.wrist"

# A camera that looks along x, with its own x to the right and its y down.
_AHEAD = Rotation.from_matrix([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])
# Of the head's position, in metres, and then of its yaw, pitch and roll.
_SWAY = np.array([0.015, 0.015, 0.01, 0.04, 0.03, 0.02])
_SWAYS_A_SECOND = 0.2, 0.7


class ArmBody:
    """Its servos are its joints, and its head stands still."""

    fps, wrist_cameras = 50, (WRIST,)
    names = Body(scene.ARM, (*scene.JOINTS, "gripper"), (*scene.JOINTS, "gripper"))

    def begin(self, tip: Array, random: np.random.Generator) -> Array:
        """The servos' values at an episode's start."""
        return self.servos(tip[None]).ravel()

    def head(self, seconds: float) -> Array:
        return STILL_HEAD.copy()

    def servos(self, tips: Array) -> Array:
        """(N, 3) -> (N, servos), with the fingers pointing forward and down."""
        turn = np.tile([np.cos(scene.PITCH / 2), 0, np.sin(scene.PITCH / 2), 0], (len(tips), 1))
        goals = torch.tensor(np.hstack([tips - scene.BASE, turn]), dtype=torch.float32)
        joints = torch.tensor(scene.BENT, dtype=torch.float32)
        # One call is meant for goals near the joints that it starts from.
        for _ in range(3):
            joints = _reach()(goals, joints)
        return joints.double().numpy()


class HandBody:
    """It floats where it is drawn to. Its head starts a little off the robot's, and sways."""

    fps, wrist_cameras = 30, ()
    names = Body(scene.HAND, ("x", "y", "z", "gripper"), ("x", "y", "z", "gripper"))

    def begin(self, tip: Array, random: np.random.Generator) -> Array:
        self._offset = _SWAY * random.uniform(-1, 1, 6)
        self._phases, self._rates = random.random(6), random.uniform(*_SWAYS_A_SECOND, 6)
        return tip

    def head(self, seconds: float) -> Array:
        sway = _SWAY * np.sin(2 * np.pi * (self._phases + self._rates * seconds))
        return _head_pose(self._offset + sway)

    def servos(self, tips: Array) -> Array:
        return tips


def _head_pose(change: Array) -> Array:
    turn = Rotation.from_euler("ZYX", change[3:] + np.array([0, scene.HEAD_PITCH, 0])) * _AHEAD
    return np.concatenate([scene.HEAD + change[:3], turn.as_quat(scalar_first=True)])


STILL_HEAD = _head_pose(np.zeros(6))


@functools.cache
def _reach() -> Any:
    # Imported here, since it takes a second and the other environments do without it.
    from crossmimic.kinematics.chain import Chain
    from crossmimic.kinematics.reach import Reach

    return Reach(Chain(scene.URDF.read_text(encoding="utf-8"), scene.TIP))
