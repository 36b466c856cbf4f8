"""The unit of each action, where its name and its range leave only one."""

import math
import re
from collections.abc import Sequence

import numpy as np

from crossmimic.data.action_kinds import GRIPPER, Array

_LENGTH = re.compile(r"(^|[._ ]d?)[xyz]$", re.I)
_QUATERNION = re.compile(r"(^|[._ ])q[wxyz]$|quat", re.I)
_ANGLE = re.compile(
    r"joint|motor|waist|shoulder|elbow|wrist|arm|hip|knee|ankle|roll|pitch|yaw|(^|[._ ])r[xyz]$",
    re.I,
)
_MOST_RADIANS, _MOST_METRES, _MOST_CENTIMETRES = 2 * math.pi + 0.5, 10, 150
_AT_THE_STOP = 5


def infer_units(names: Sequence[str], values: Array, joints: Sequence[str]) -> list[str | None]:
    """`values` are positions, (steps, names). Those of `joints` are known to be an arm's."""
    roles = ["angle" if name in joints else role(name) for name in names]
    units: dict[str | None, str | None] = {}
    if lengths := [column for column, each in enumerate(roles) if each == "length"]:
        # Two coordinates may as well be pixels.
        units["length"] = length_unit(values[:, lengths]) if len(lengths) > 2 else None
    if angles := [column for column, each in enumerate(roles) if each == "angle"]:
        units["angle"] = angle_unit(values[:, angles])
    return [
        _opening_unit(column) if each == "gripper" else units.get(each)
        for each, column in zip(roles, values.T, strict=True)
    ]


def role(name: str) -> str | None:
    patterns = {"quaternion": _QUATERNION, "length": _LENGTH, "gripper": GRIPPER, "angle": _ANGLE}
    return next((each for each, pattern in patterns.items() if pattern.search(name)), None)


def length_unit(lengths: Array) -> str | None:
    """Between the two, they may be centimetres."""
    size = np.percentile(np.abs(lengths).max(1), 90)
    return "metres" if size < _MOST_METRES else "millimetres" if size > _MOST_CENTIMETRES else None


def angle_unit(joints: Array) -> str | None:
    """Of joints that share one. Within 100, degrees cannot be told from shares of a range."""
    sizes = np.abs(joints).max(0)
    # One joint may turn for ever.
    typical = np.sort(sizes)[-2 if len(sizes) > 2 else -1]
    if typical <= _MOST_RADIANS:
        return "radians"
    if typical > 720:
        return "ticks"
    if sizes.max() > 100:
        return "degrees"
    # LeRobot clips its shares, so that a joint at its stop stays at exactly 100.
    return "-100..100" if (np.abs(joints) == 100).sum() > _AT_THE_STOP else None


def _opening_unit(values: Array) -> str | None:
    if values.min() < 0:
        return None
    return "0..1" if 0.5 < values.max() <= 1 else "0..100" if 10 < values.max() <= 100 else None
