"""Where a body's arms cover its head camera's picture, told from poses alone."""

import torch
from torch import Tensor

from crossmimic.kinematics import rigid
from crossmimic.kinematics.rig import Rig

# In metres. An arm is a chain of rods, thicker where its way is a guess, and its line a thin one.
_KNOWN_RADIUS, _GUESSED_RADIUS, _LINE_RADIUS = 0.04, 0.06, 0.012
# Where a lone pose is taken to hang from, in the camera's frame.
_SHOULDERS = {"left": (-0.2, 0.35, 0.1), "right": (0.2, 0.35, 0.1)}


def silhouettes(rig: Rig, state: Tensor, cameras: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """The arms' pixels, and those of a line along each, as (N, size, size). `state` is raw."""
    assert rig.spec.lens is not None
    fx, fy, cx, cy = rig.spec.lens
    centres = (torch.arange(size) + 0.5) / size
    y, x = torch.meshgrid((centres - cy) / fy, (centres - cx) / fx, indexing="ij")
    rays = rigid.unit(torch.stack([x, y, torch.ones_like(x)], -1).flatten(0, 1))
    arms, lines = [], []
    for place, arm in enumerate(rig.arms):
        assert arm.measured is not None
        joints = arm.measured.skeleton(state)
        back = rigid.inverse(cameras[:, place, None])
        joints = rigid.rotate(back[..., 3:], joints) + back[..., :3]
        radius = _KNOWN_RADIUS if joints.shape[1] > 1 else _GUESSED_RADIUS
        if joints.shape[1] == 1:
            joints = torch.cat([torch.tensor(_SHOULDERS[arm.side]).expand_as(joints), joints], 1)
        # The last rod ends at the pose, so that it leaves what is grasped in view.
        last = joints[:, -1:] - joints[:, -2:-1]
        short = radius * last / last.norm(dim=-1, keepdim=True).clamp(min=radius)
        gaps = _squared_gaps(rays, torch.cat([joints[:, :-1], joints[:, -1:] - short], 1))
        arms.append(gaps < radius**2)
        lines.append(gaps < _LINE_RADIUS**2)
    covered, lined = (torch.stack(each).any(0).view(-1, size, size) for each in (arms, lines))
    return covered, lined


def _squared_gaps(rays: Tensor, joints: Tensor) -> Tensor:
    """By how much each ray, (R, 3), misses each chain of rods, (N, joints, 3). Returns (N, R)."""
    start, rod = joints[:, :-1], joints[:, 1:] - joints[:, :-1]
    start_depth, rod_depth = start @ rays.T, rod @ rays.T

    def across(a: Tensor, a_depth: Tensor, b: Tensor, b_depth: Tensor) -> Tensor:
        return (a * b).sum(-1, keepdim=True) - a_depth * b_depth

    square = across(rod, rod_depth, rod, rod_depth)
    mixed = across(start, start_depth, rod, rod_depth)
    share = (-mixed / square.clamp(min=1e-9)).clamp(0, 1)
    gaps = across(start, start_depth, start, start_depth) + share * (2 * mixed + share * square)
    # Neither a rod behind the camera nor a lost one, which is NaN, covers anything.
    return gaps.where(start_depth + share * rod_depth > 0, 1).amin(1)
