"""Rotations as unit quaternions (..., 4), scalar first, and poses (..., 7) with a position before.

None of this branches on values, so that it exports to ONNX.
"""

import torch
from torch import Tensor


def multiply(a: Tensor, b: Tensor) -> Tensor:
    (s, u), (t, v) = a.split([1, 3], -1), b.split([1, 3], -1)
    return torch.cat([s * t - (u * v).sum(-1, keepdim=True), s * v + t * u + _cross(u, v)], -1)


def conjugate(turn: Tensor) -> Tensor:
    return turn * turn.new_tensor([1, -1, -1, -1])


def rotate(turn: Tensor, points: Tensor) -> Tensor:
    scalar, axis = turn.split([1, 3], -1)
    return points + 2 * _cross(axis, _cross(axis, points) + scalar * points)


def compose(outer: Tensor, inner: Tensor) -> Tensor:
    """`inner` is given in the frame of `outer`. The result is in the frame that `outer` is in."""
    place, turn = outer.split([3, 4], -1)
    return torch.cat([place + rotate(turn, inner[..., :3]), multiply(turn, inner[..., 3:])], -1)


def inverse(pose: Tensor) -> Tensor:
    turn = conjugate(pose[..., 3:])
    return torch.cat([-rotate(turn, pose[..., :3]), turn], -1)


def unit(turn: Tensor) -> Tensor:
    return turn / turn.square().sum(-1, keepdim=True).sqrt()


def aligned(turn: Tensor, near: Tensor) -> Tensor:
    """Of a quaternion and its negative, which are one rotation, the one that is nearer."""
    return turn.where((turn * near).sum(-1, keepdim=True) >= 0, -turn)


def wrapped(angles: Tensor) -> Tensor:
    """Between -pi and pi."""
    return angles - 2 * torch.pi * (angles / (2 * torch.pi)).round()


def from_euler(angles: Tensor) -> Tensor:
    """Yaw, pitch and roll: about z, then the new y, then the new x."""
    axes = angles.new_tensor([[0, 0, 1], [0, 1, 0], [1, 0, 0]])
    half = angles[..., None] / 2
    yaw, pitch, roll = torch.cat([half.cos(), half.sin() * axes], -1).unbind(-2)
    return multiply(multiply(yaw, pitch), roll)


def to_euler(turn: Tensor) -> Tensor:
    # By half-angles, which stay exact at a pitch of 90 degrees, where yaw and roll are one.
    w, x, y, z = turn.unbind(-1)
    plus, minus = torch.atan2(z + x, w - y), torch.atan2(z - x, w + y)
    up, down = ((w + y) ** 2 + (z - x) ** 2).sqrt(), ((w - y) ** 2 + (z + x) ** 2).sqrt()
    pitch = 2 * torch.atan2(up, down) - torch.pi / 2
    return wrapped(torch.stack([plus + minus, pitch, plus - minus], -1))


def from_rotation_vector(vector: Tensor) -> Tensor:
    angle = (vector.square().sum(-1, keepdim=True) + 1e-16).sqrt()
    return torch.cat([(angle / 2).cos(), (angle / 2).sin() / angle * vector], -1)


def to_rotation_vector(turn: Tensor) -> Tensor:
    """Longer than pi where the scalar is negative."""
    scalar, axis = turn.split([1, 3], -1)
    sine = (axis.square().sum(-1, keepdim=True) + 1e-16).sqrt()
    return torch.atan2(sine, scalar).mul(2).div(sine).mul(axis)


def from_matrix(matrix: Tensor) -> Tensor:
    """(..., 4, 4) -> a pose."""
    (a, b, c), (d, e, f), (g, h, i) = (row.unbind(-1) for row in matrix[..., :3, :3].unbind(-2))
    rows = (
        (1 + a + e + i, h - f, c - g, d - b),
        (h - f, 1 + a - e - i, b + d, c + g),
        (c - g, b + d, 1 - a + e - i, f + h),
        (d - b, c + g, f + h, 1 - a - e + i),
    )
    # Each row is the quaternion times one of its own components. The longest is the most exact.
    multiples = torch.stack([torch.stack(row, -1) for row in rows], -2)
    longest = multiples.square().sum(-1).argmax(-1, keepdim=True)
    chosen = (torch.arange(4) == longest)[..., None]
    return torch.cat([matrix[..., :3, 3], unit((multiples * chosen).sum(-2))], -1)


def mean(turns: Tensor) -> Tensor:
    """Of (N, 4), whatever their signs."""
    average: Tensor = torch.linalg.eigh(turns.T @ turns).eigenvectors[:, -1]
    return average


def _cross(a: Tensor, b: Tensor) -> Tensor:
    a, b = torch.broadcast_tensors(a, b)
    return torch.cross(a, b, dim=-1)
