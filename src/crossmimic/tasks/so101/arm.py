"""The SO-101 in LeRobot's units. In its own plane, a place is the complex number ahead + i up."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

JOINTS = "shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper"
PAN_AXIS = np.array([0.0388, 0])

# The gripper's 0 to 100 span its joint's -10 to 100 degrees.
_SCALE, _OFFSET = np.radians([1, 1, 1, 1, 1, 1.1]), np.radians([0, 0, 0, 0, 0, -10])
_SHOULDER, _UPPER_ARM, _FOREARM = 0.0304 + 0.1166j, 0.028 + 0.1126j, 0.1349 + 0.0052j
_GRASP, _PITCH = 0.152 + 0.019j, np.radians(82)
"""From the wrist to a place between the open jaws, which point nearly down."""


def to_radians(recorded: Array) -> Array:
    return np.asarray(recorded * _SCALE + _OFFSET)


def from_radians(angles: Array) -> Array:
    return np.asarray((angles - _OFFSET) / _SCALE)


def reaching(place: Array, opening: float) -> Array:
    """The joints that bring the jaws around `place`, with the elbow up."""
    flat = complex(*(place[:2] - PAN_AXIS))
    wrist = abs(flat) + 1j * place[2] - _SHOULDER - _GRASP * np.exp(-1j * _PITCH)
    upper, fore = abs(_UPPER_ARM), abs(_FOREARM)
    bend = np.arccos(np.clip((abs(wrist) ** 2 - upper**2 - fore**2) / (2 * upper * fore), -1, 1))
    elbow = bend + np.angle(_FOREARM / _UPPER_ARM)
    lift = np.angle((_UPPER_ARM + _FOREARM * np.exp(-1j * elbow)) / wrist)
    angles = -np.angle(flat), lift, elbow, _PITCH - lift - elbow, 0
    return np.append(np.degrees(angles), opening)
