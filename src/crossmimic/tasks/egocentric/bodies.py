"""What differs between arms and hands, beside their shapes. x is forward, y left and z up."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from crossmimic.core.types import Body

Array = NDArray[np.float64]

URDF = Path(__file__).with_name("arm.urdf")
JOINTS = "waist", "shoulder", "elbow", "wrist_pitch", "wrist_yaw", "wrist_roll"
TIP = "tip"
"""The link, or the body, between the fingertips."""
BASES = {"left": np.array([-0.05, 0.25, 0.45]), "right": np.array([-0.05, -0.25, 0.45])}
"""Where each arm hangs from."""
HEAD, FIELD_OF_VIEW = np.array([-0.07, 0.0, 0.52]), 64

# Joints with the elbow down, from which to seek others.
_BENT = {"left": (-0.7, 2.0, -2.0, 0.8, 0.5, 0.4), "right": (0.7, 2.0, -2.0, 0.8, -0.5, -0.4)}
# A camera that looks along x, with its own x to the right and its y down.
_AHEAD = Rotation.from_matrix([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])
# Of the head's position, in metres, and then of its yaw, pitch and roll.
_SWAY = np.array([0.015, 0.015, 0.01, 0.04, 0.03, 0.02])
_SWAYS_A_SECOND = 0.2, 0.7


@dataclass(frozen=True)
class Stance:
    """How either body stands at a task."""

    arms: str
    hands: str
    """The task's name with each."""
    prefixes: Mapping[str, str]
    """By the sides that take part, what the names of their joints and cameras begin with."""
    head_pitch: float
    finger_pitch: float
    """How far each points down, in radians."""

    def body(self, task: str) -> "Arms | Hands":
        return Arms(self) if task == self.arms else Hands(self)

    def names(self, body: str, servos: Sequence[str]) -> Body:
        names = tuple(
            prefix + servo for prefix in self.prefixes.values() for servo in (*servos, "gripper")
        )
        return Body(body, names, names)

    def head_pose(self, change: Array) -> Array:
        turn = Rotation.from_euler("ZYX", change[3:] + np.array([0, self.head_pitch, 0])) * _AHEAD
        return np.concatenate([HEAD + change[:3], turn.as_quat(scalar_first=True)])


class _Body:
    stance: Stance
    names: Body

    def widths(self, objects: Mapping[str, int]) -> dict[str, int]:
        """Of an observation's entries, in order, with those of a task's `objects`."""
        servos, sides = len(self.names.state_names), len(self.stance.prefixes)
        return dict(sorted({"agent_pos": servos, "head": 7, "tip": 7 * sides, **objects}.items()))


class Arms(_Body):
    """Their servos are their joints, and the head stands still."""

    fps = 50

    def __init__(self, stance: Stance) -> None:
        self.stance, self.names = stance, stance.names(stance.arms, JOINTS)
        self.wrist_cameras = tuple(
            f"observation.images.{prefix}wrist" for prefix in stance.prefixes.values()
        )
        self._head = stance.head_pose(np.zeros(6))

    def begin(self, random: np.random.Generator) -> None:
        """Every episode is alike."""

    def head(self, seconds: float) -> Array:
        return self._head.copy()

    def servos(self, side: str, tips: Array) -> Array:
        """(N, 3) -> (N, servos), with the fingers pointing forward and down."""
        half = self.stance.finger_pitch / 2
        turn = np.tile([np.cos(half), 0, np.sin(half), 0], (len(tips), 1))
        goals = torch.tensor(np.hstack([tips - BASES[side], turn]), dtype=torch.float32)
        joints = torch.tensor(_BENT[side])
        # One call is meant for goals near the joints that it starts from.
        for _ in range(3):
            joints = _reach()(goals, joints)
        return joints.double().numpy()


class Hands(_Body):
    """They float where they are drawn to. The head starts a little off the robot's, and sways."""

    fps, wrist_cameras = 30, ()

    def __init__(self, stance: Stance) -> None:
        self.stance, self.names = stance, stance.names(stance.hands, "xyz")

    def begin(self, random: np.random.Generator) -> None:
        self._offset = _SWAY * random.uniform(-1, 1, 6)
        self._phases, self._rates = random.random(6), random.uniform(*_SWAYS_A_SECOND, 6)

    def head(self, seconds: float) -> Array:
        sway = _SWAY * np.sin(2 * np.pi * (self._phases + self._rates * seconds))
        return self.stance.head_pose(self._offset + sway)

    def servos(self, side: str, tips: Array) -> Array:
        return tips


@functools.cache
def _reach() -> Any:
    # Imported here, since it takes a second and the other environments do without it.
    from crossmimic.kinematics.chain import Chain
    from crossmimic.kinematics.reach import Reach

    return Reach(Chain(URDF.read_text(encoding="utf-8"), TIP))
