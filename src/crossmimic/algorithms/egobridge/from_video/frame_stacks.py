"""The robot's pictures as the labeller meets them: a few ticks around a moment."""

import torch
from torch import Tensor
from torch.nn import functional

from crossmimic.core.errors import UserError
from crossmimic.data.chunks import ChunkDataset

THRESHOLD = 32
"""The change in a colour that fires an event, in levels of 255."""

_WORKING_SIZE = 96
# How much a swaying camera's affine map typically changes in a tick. The picture is 2 wide.
_SWAY = (0.006, 0.006, 0.015)


class FrameStacks:
    """The `rows` that have `margin` ticks on either side, with no episode's end or gap between.

    A tick is `stride` of the robot's steps. If the videos' camera `sways`, so does the robot's
    here, or the events of a still background would be taken for the body's.
    """

    def __init__(self, robot: ChunkDataset, stride: int, margin: int, *, sways: bool) -> None:
        self._robot, self._stride, self._sways = robot, stride, sways
        rows, reach = torch.arange(len(robot)), margin * stride
        (mask,) = robot.columns(rows, "mask")
        # Just before an end or a gap, a chunk's second sample lies beyond it.
        ends = (~mask[:, 1]).long()
        ends_before = ends.cumsum(0) - ends
        inner = rows[reach : max(len(rows) - reach, 0)]
        self.rows = inner[ends_before[inner - reach] == ends_before[inner + reach]]
        if not len(self.rows):
            raise UserError(
                "The target's episodes are too short to learn motion from. Give some of more "
                f"than {2 * reach + stride + 1} steps."
            )
        self.stretches = ends_before[self.rows]
        """For each of `rows`, a number that only those of its own stretch share."""

    def around(self, rows: Tensor, margin: int) -> Tensor:
        """uint8 (rows, 2 * margin + 1, H, W, 3)."""
        rows = rows[:, None] + self._stride * torch.arange(-margin, margin + 1)
        (frames,) = self._robot.columns(rows.flatten(), "frames")
        clips = at_working_size(frames).unflatten(0, rows.shape)
        return _swayed(clips) if self._sways else clips


def at_working_size(frames: Tensor) -> Tensor:
    """uint8 (frames, H, W, 3). Larger pictures would cost time, and show the reader less."""
    if max(frames.shape[1:3]) <= _WORKING_SIZE:
        return frames
    pictures = frames.permute(0, 3, 1, 2)
    scaled = functional.interpolate(pictures, _WORKING_SIZE, mode="bilinear", antialias=True)
    return scaled.permute(0, 2, 3, 1).contiguous()


def _swayed(clips: Tensor) -> Tensor:
    """uint8 (clips, T, H, W, 3), each as a camera sees it that drifts through its middle frame."""
    count, length, side = clips.shape[:3]
    drifts = torch.randn(count, 1, 2, 3) * torch.tensor(_SWAY) * 2 * torch.rand(count, 1, 1, 1)
    maps = torch.eye(2, 3) + drifts * (torch.arange(length) - length // 2)[:, None, None]
    # So that edges do not all cross into the next pixel at once.
    maps[..., 2] += (2 * torch.rand(count, 1, 2) - 1) / side
    pictures = clips.flatten(0, 1).permute(0, 3, 1, 2).float()
    grid = functional.affine_grid(maps.flatten(0, 1), [*pictures.shape], align_corners=False)
    moved = functional.grid_sample(pictures, grid, "nearest", "border", align_corners=False)
    return moved.byte().permute(0, 2, 3, 1).view(clips.shape)
