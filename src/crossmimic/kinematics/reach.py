"""Inverse kinematics in a few dozen tensor operations a step, so that it is quick and exports."""

import torch
from torch import Tensor

from crossmimic.kinematics import rigid
from crossmimic.kinematics.chain import Chain

_ITERATIONS = 6
# A path of any length is walked in at most so many strides, which bounds the time and the graph.
_STRIDES = 12
# An error of a radian counts as much as one of this many metres.
_RADIAN = 0.15
_LEAST_DAMPING = 2e-5


class Reach:
    """Damped least squares. The damping grows with the error, so that an arm which cannot reach a
    goal stretches towards it and does not thrash.

    The arm is a product of exponentials, as in Lynch and Park's "Modern Robotics", chapter 4.
    """

    def __init__(self, chain: Chain, limits: Tensor | None = None) -> None:
        """`limits`, (2, joints), replace the chain's."""
        jacobian, self._home = chain.at_zero()
        self._low, self._high = (chain.low, chain.high) if limits is None else limits
        self._gears, self._offsets, self._turns = chain.gears, chain.offsets, chain.moving_turns
        moves, axes = jacobian.T.split(3, 1)
        # How each joint would move a point at the base's origin.
        sweeps = moves - torch.cross(axes, self._home[None, :3, 3].expand_as(axes), dim=1)
        self._screws = torch.stack([axes, sweeps], -1)
        self._twists = torch.zeros(len(axes), 4, 4)
        self._twists[:, :3, :3] = torch.linalg.cross(torch.eye(3)[None], axes[:, None])
        self._twists[:, :3, 3] = sweeps
        self._squares = self._twists @ self._twists

    def __call__(self, goals: Tensor, joints: Tensor) -> Tensor:
        """From `joints`, those within the limits that come nearest to each pose of (N, 7)."""
        aims, joints = _aims(goals), joints.expand(len(goals), -1)
        for _ in range(_ITERATIONS):
            joints = self._approach(aims, joints)
        return joints

    def follow(self, path: Tensor, joints: Tensor) -> Tensor:
        """The same for successive poses, each reached by way of those before it.

        So an arm with a joint to spare keeps its elbow on one side. All the steps walk the path
        together, and each stays behind at its own pose.
        """
        aims, steps, last = _aims(path), torch.arange(len(path)), len(path) - 1
        joints, strides = joints.expand(len(path), -1), min(last, _STRIDES)
        for stride in (0, *range(strides)):
            reached = steps.clamp(max=stride * last // max(strides, 1))
            joints = self._approach(aims[reached], joints)
        for _ in range(_ITERATIONS - 1):
            joints = self._approach(aims, joints)
        return joints

    def _approach(self, aims: Tensor, joints: Tensor) -> Tensor:
        jacobian, pose = self._linearise(joints @ self._gears + self._offsets)
        jacobian = self._gears @ jacobian
        turn = torch.cross(pose[:, :3, :3].mT, aims[:, :3], dim=2).sum(1) * (_RADIAN / 2)
        error = torch.cat([aims[:, 3] - pose[:, :3, 3], turn], 1)[..., None]
        damping = error.mT @ error / 4 + _LEAST_DAMPING
        step = jacobian @ _solve(jacobian.mT @ jacobian + damping * torch.eye(6), error)
        return (joints + step[..., 0]).clamp(self._low, self._high)

    def _linearise(self, joints: Tensor) -> tuple[Tensor, Tensor]:
        """How each joint moves and turns the gripper, (N, joints, 6), and the gripper's pose."""
        along = joints.sin().where(self._turns, joints)[..., None, None]
        across = (1 - joints.cos())[..., None, None]
        first, *rest = (torch.eye(4) + along * self._twists + across * self._squares).unbind(1)
        products = [first]
        for motion in rest:
            products.append(products[-1] @ motion)
        links, pose = torch.stack(products, 1)[:, :, :3], products[-1] @ self._home
        axes, sweeps = (links[..., :3] @ self._screws).unbind(-1)
        moves = sweeps + torch.cross(axes, pose[:, None, :3, 3] - links[..., 3], dim=2)
        return torch.cat([moves, _RADIAN * axes], 2), pose


def _aims(poses: Tensor) -> Tensor:
    """(N, 7) -> (N, 4, 3): three axes and a position."""
    return torch.cat([rigid.rotate(poses[:, None, 3:], torch.eye(3)), poses[:, None, :3]], 1)


def _solve(matrix: Tensor, column: Tensor) -> Tensor:
    """By elimination, since ONNX has no solver. A positive definite matrix needs no pivoting."""
    rows = torch.cat([matrix, column], -1)
    for index, unit in enumerate(torch.eye(matrix.shape[-1])[..., None]):
        leading = rows.narrow(2, index, 1)
        rows = rows - (leading - unit) * (rows.narrow(1, index, 1) / leading.narrow(1, index, 1))
    return rows[..., -1:]
