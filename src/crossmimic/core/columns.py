"""Names that say what a dataset's numbers mean. Readers give them; a mapping may too.

A pose is seven numbers: a position in metres, then a quaternion with its scalar first. A camera's
axes are x right, y down and z forward. NaN marks a hand or a head that the tracker lost.
"""

from collections.abc import Sequence

WAYPOINT_COLUMN = "crossmimic.waypoints"
"""Where in the picture a retargeted episode leads, as shares of its width and height."""
HUMAN = "human"
"""The name of a body whose actions are tracked hands."""
VIDEO = "video"
"""The name of a body whose actions are inferred from its pictures."""
HANDS = (HUMAN, VIDEO)
"""Beside an arm, these bodies teach position only."""

SIDES = ("left", "right")

POSITION = ("x", "y", "z")
QUATERNION = ("qw", "qx", "qy", "qz")
EULER = ("yaw", "pitch", "roll")
ROTATION_VECTOR = ("rx", "ry", "rz")
POSE = (*POSITION, *QUATERNION)

TIME, REWARD = "timestamp", "next.reward"
INTRINSICS, INTRINSIC_NAMES = "observation.intrinsics", ("fx", "fy", "cx", "cy")
CAMERA_POSE = "observation.camera_pose"
"""The head camera's pose, in the frame that the hands' or the grippers' poses are in."""

TRACK_TIMES, TRACK_POINTS = 10, 36
"""A step's point tracks follow a square grid to so many times, evenly spaced over its chunk."""


def camera_pose(side: str) -> str:
    """The head camera's pose in the base frame of one arm."""
    return f"observation.{side}.camera_pose"


def path(side: str) -> str:
    """A hand's coming positions, already in this step's camera frame, point after point."""
    return f"observation.{side}.path"


def sided(side: str, names: Sequence[str]) -> tuple[str, ...]:
    return tuple(f"{side}.{name}" for name in names)
