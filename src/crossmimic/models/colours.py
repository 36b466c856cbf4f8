"""A learned recolouring of every pixel, at the cost of a look-up.

Convolutions respond to contrast, so an object must be learned anew on each background. After a
function of colour alone, backgrounds can look alike and share all that follows.
"""

from typing import Any

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

PATCH = 8
"""The side of a patch, in pixels."""
CHANNELS = 4
PATCH_FEATURES = (PATCH // 2) ** 2 * CHANNELS

_LEVELS, _JITTER = 16, 12


class ColourPatches(nn.Module):
    """uint8 (B, H, W, 3) -> (B, H / 8, W / 8, 64): recoloured, summed over 2 by 2, in patches."""

    palette: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.recolour = nn.Sequential(nn.Linear(3, 32), nn.SiLU(), nn.Linear(32, CHANNELS))
        levels = (torch.arange(_LEVELS) - (_LEVELS - 1) / 2) / 4
        self.register_buffer("palette", torch.cartesian_prod(levels, levels, levels), False)

    def forward(self, frames: Tensor) -> Tensor:
        table = self.recolour(self.palette).float() / 2
        # Compression moves a colour by a level or two, and so at times into the next entry.
        tints = torch.zeros(len(frames), 3, dtype=torch.int64, device=frames.device)
        if self.training:
            tints = torch.randint_like(tints, -_JITTER, _JITTER + 1)
        traced = torch.compiler.is_compiling() or torch.onnx.is_in_onnx_export()
        has_kernels = frames.is_cpu and not traced
        sums = (_LookUp.apply if has_kernels else look_up)(frames, tints, table)
        assert isinstance(sums, Tensor)
        return sums.view(len(frames), frames.shape[1] // PATCH, -1, PATCH_FEATURES)


def look_up(frames: Tensor, tints: Tensor, table: Tensor) -> Tensor:
    """The definition, in plain PyTorch. On a CPU, the kernels below are many times quicker."""
    tinted = (frames + tints[:, None, None]).clamp(0, 255)
    red, green, blue = (tinted // (256 // _LEVELS)).unbind(-1)
    colours = nn.functional.embedding((red * _LEVELS + green) * _LEVELS + blue, table)
    cells: Tensor = (
        colours.unflatten(2, (-1, PATCH // 2, 2)).unflatten(1, (-1, PATCH // 2, 2)).sum((3, 6))
    )
    return cells.transpose(2, 3).reshape(-1, CHANNELS)


class _LookUp(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, frames: Tensor, tints: Tensor, table: Tensor) -> Tensor:
        ctx.cells = _cells(frames.contiguous().numpy(), tints.numpy())
        return torch.from_numpy(_gather(ctx.cells, table.detach().numpy()))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, None, Tensor]:
        return None, None, torch.from_numpy(_scatter(ctx.cells, gradient.contiguous().numpy()))


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _cells(frames: NDArray[np.uint8], tints: NDArray[np.int64]) -> NDArray[np.uint16]:
    """The palette's entries for the four pixels of each cell, patch by patch."""
    count, height, width, _ = frames.shape
    cells = np.empty((count, height // 8, width // 8, 4, 4, 2, 2), np.uint16)
    levels = np.empty((3, 256), np.uint16)
    for n in range(count):
        for channel in range(3):
            for value in range(256):
                level = min(max(value + tints[n, channel], 0), 255) >> 4
                levels[channel, value] = level << 4 * (2 - channel)
        for y in range(height):
            for x in range(width):
                red, green, blue = frames[n, y, x, 0], frames[n, y, x, 1], frames[n, y, x, 2]
                entry = levels[0, red] | levels[1, green] | levels[2, blue]
                cells[n, y >> 3, x >> 3, y >> 1 & 3, x >> 1 & 3, y & 1, x & 1] = entry
    return cells.reshape(-1, 4)


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _gather(cells: NDArray[np.uint16], table: NDArray[np.float32]) -> NDArray[np.float32]:
    sums = np.empty((len(cells), CHANNELS), np.float32)
    for n in range(len(cells)):
        a, b, c, d = cells[n, 0], cells[n, 1], cells[n, 2], cells[n, 3]
        for k in range(CHANNELS):
            sums[n, k] = table[a, k] + table[b, k] + table[c, k] + table[d, k]
    return sums


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _scatter(cells: NDArray[np.uint16], gradient: NDArray[np.float32]) -> NDArray[np.float32]:
    # A table per corner, or neighbours of one colour would wait for each other's additions.
    tables = np.zeros((4, _LEVELS**3, CHANNELS), np.float32)
    for n in range(len(cells)):
        for corner in range(4):
            entry = cells[n, corner]
            for k in range(CHANNELS):
                tables[corner, entry, k] += gradient[n, k]
    table: NDArray[np.float32] = tables.sum(0)
    return table
