"""Where a robot's gripper is, and its numbers as they would be with the gripper elsewhere."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from crossmimic.algorithms.egobridge.data.demonstrations import Demonstrations
from crossmimic.data.action_units import length_unit, role
from crossmimic.data.arm_specs import arm_specs
from crossmimic.data.so_arms import so_arm
from crossmimic.kinematics.arms import JointPart, Part, PosePart, find_part

Array = NDArray[Any]


@dataclass(frozen=True)
class Arm:
    """Places are in metres, in the frame of its base, whose z points up."""

    measured: Part
    commanded: Part
    is_rate: bool
    """Its actions are changes or velocities along the axes, and no positions."""
    grip: int | None
    """The state's column for its gripper."""

    @classmethod
    def of(cls, robot: Demonstrations) -> Self | None:
        """None unless it is one arm, whose gripper's place follows from its state."""
        dataset, body = robot.dataset, robot.dataset.body
        grip = next((n for n, name in enumerate(body.state_names) if role(name) == "gripper"), None)
        arms = arm_specs(dataset, robot.entry, robot.meanings, calibrated=False)
        match arms or [*filter(None, [so_arm(dataset, robot.entry)])]:
            case [arm]:
                measured = find_part(arm, body.state_names, arm.measured)
                commanded = find_part(arm, body.action_names, arm.commanded)
                return cls(measured, commanded, False, grip) if measured and commanded else None
            case []:
                return cls._cartesian(robot, grip)
        return None

    @classmethod
    def _cartesian(cls, robot: Demonstrations, grip: int | None) -> Self | None:
        dataset, moving = robot.dataset, [each.measured for each in robot.meanings]
        states = [_axis(dataset.body.state_names, axis) for axis in "xyz"]
        # An axis along which the arm hardly moves is known by its name alone.
        named = (_axis(dataset.body.action_names, f"[dv]?_?{axis}") for axis in "xyz")
        actions = [
            moving.index(state) if name is None and state in moving else name
            for state, name in zip(states, named, strict=True)
        ]
        if None in (*states, *actions):
            return None
        state, _ = dataset.vectors(0, dataset.numbers(0))
        metres = {"metres": 1, "millimetres": 0.001}.get(
            length_unit(state[:, np.array(states)]) or ""
        )
        kinds = {
            it.kind == "position" for n, it in enumerate(robot.meanings) if n in actions and it.kind
        }
        if metres is None or len(kinds) != 1:
            return None

        def part(columns: Sequence[int | None], count: int) -> Part:
            names = dict(zip(columns, ("right.x", "right.y", "right.z"), strict=True))
            return PosePart("right", [names.get(n, "") for n in range(count)], {}, (metres, 1))

        return cls(part(states, state.shape[1]), part(actions, len(moving)), not kinds.pop(), grip)

    def poses(self, state: Array) -> tuple[Array, Rotation]:
        poses = _read(self.measured, state)
        return poses[:, :3], Rotation.from_quat(poses[:, 3:], scalar_first=True)

    def grips(self, state: Array) -> Array:
        return np.zeros(len(state)) if self.grip is None else state[:, self.grip]

    def commanded_moves(self, actions: Array) -> Array:
        """At each step. A rate's are in proportion to metres."""
        places = _read(self.commanded, actions)[:, :3]
        return places if self.is_rate else np.diff(places, axis=0, prepend=places[:1])


def displaced(part: Part, vectors: Array, shifts: Array) -> Array:
    """`vectors`, with the gripper moved by `shifts` and turned as before."""
    poses, moved = _read(part, vectors), vectors.copy()
    before = poses[:, :3].copy()
    poses[:, :3] += shifts
    if isinstance(part, JointPart) and len(part.columns) < 6:
        # With too few joints for any pose, the gripper turns with the base.
        swing = np.angle((poses[:, :2] @ (1, 1j)) / (before[:, :2] @ (1, 1j)))
        turns = Rotation.from_quat(poses[:, 3:], scalar_first=True)
        poses[:, 3:] = (Rotation.from_rotvec(np.outer(swing, (0, 0, 1))) * turns).as_quat(
            scalar_first=True
        )
    goals, near = (
        torch.tensor(it, dtype=torch.float32) for it in (poses, vectors[:, part.columns])
    )
    solved = part.reach(goals, near) if isinstance(part, JointPart) else part.write(goals, near[0])
    moved[:, part.columns] = solved.numpy()
    return moved


def _read(part: Part, vectors: Array) -> Array:
    return part.read(torch.tensor(vectors, dtype=torch.float32)).double().numpy()


def _axis(names: Sequence[str], axis: str) -> int | None:
    found = [n for n, name in enumerate(names) if re.search(rf"(^|[._ ]){axis}$", name, re.I)]
    return found[0] if len(found) == 1 else None
