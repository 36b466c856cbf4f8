"""Recolour and blur one place of int8 stacks, (batch, stack, 3, size, size), that hold -128 to 127.

The plain PyTorch functions are the definitions. On a CPU, the kernels are many times quicker.
"""

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from crossmimic.ops.transfer import send


def mix_(stacks: Tensor, place: int, weights: NDArray[np.float64]) -> None:
    """A row of `weights`, (3, 7), makes a channel from 0 to 255, which is rounded and clipped.

    It weighs the pixel's colour, its picture's mean colour, and 1.
    """
    centred = weights.astype(np.float32)
    centred[:, 6] += 128 * (centred[:, :6].sum(1) - 1)
    if stacks.is_cpu:
        _mix(stacks.flatten(3).numpy(), place, centred)
    else:
        stacks[:, place] = mixed_anywhere(stacks[:, place], send(centred, stacks.device))


def blur_(stacks: Tensor, place: int, sigma: float) -> None:
    """With a Gaussian of 3 by 3 pixels. Borders reflect."""
    side = np.exp(-0.5 / sigma**2)
    if stacks.is_cpu:
        _blur(stacks.numpy(), place, np.float32(side))
    else:
        stacks[:, place] = blurred_anywhere(stacks[:, place], float(side))


def mixed_anywhere(planes: Tensor, weights: Tensor) -> Tensor:
    own, of_mean, constant = weights.split(3, 1)
    pixels = planes.flatten(2).float()
    mixed: Tensor = own @ pixels + (of_mean @ pixels.mean(2, keepdim=True) + constant)
    return mixed.clamp_(-128, 127).round_().to(torch.int8).view_as(planes)


def blurred_anywhere(planes: Tensor, side: float) -> Tensor:
    padded = functional.pad(planes.float(), (1, 1, 1, 1), "reflect")
    rows = padded[:, :, 1:-1].add(padded[:, :, :-2] + padded[:, :, 2:], alpha=side)
    blurred = rows[..., 1:-1].add(rows[..., :-2] + rows[..., 2:], alpha=side)
    return blurred.div_((1 + 2 * side) ** 2).round_().to(torch.int8)


@numba.njit(cache=True, fastmath=True)  # type: ignore[untyped-decorator]
def _mix(stacks: NDArray[np.int8], place: int, weights: NDArray[np.float32]) -> None:
    count = stacks.shape[3]
    source = np.empty((3, count), np.float32)
    for sample in range(len(stacks)):
        planes, offsets = stacks[sample, place], weights[:, 6].copy()
        for channel in range(3):
            total = np.float32(0)
            for x in range(count):
                source[channel, x] = planes[channel, x]
                total += source[channel, x]
            offsets += weights[:, 3 + channel] * np.float32(total / count)
        for channel in range(3):
            red, green, blue = weights[channel, :3]
            offset = offsets[channel]
            for x in range(count):
                value = red * source[0, x] + green * source[1, x] + blue * source[2, x] + offset
                planes[channel, x] = np.rint(min(max(value, np.float32(-128)), np.float32(127)))


@numba.njit(cache=True, fastmath=True)  # type: ignore[untyped-decorator]
def _blur(stacks: NDArray[np.int8], place: int, side: np.float32) -> None:
    size, scale = stacks.shape[3], np.float32((1 + 2 * side) ** -2)
    rows = np.empty((size, size + 2), np.float32)
    for sample, channel in np.ndindex(len(stacks), 3):
        plane = stacks[sample, place, channel]
        for y in range(size):
            above, here, below = plane[abs(y - 1)], plane[y], plane[size - 1 - abs(size - 2 - y)]
            for x in range(size):
                rows[y, x + 1] = here[x] + side * above[x] + side * below[x]
            rows[y, 0], rows[y, -1] = rows[y, 2], rows[y, -3]
        for y in range(size):
            for x in range(size):
                plane[y, x] = np.rint(
                    scale * (rows[y, x + 1] + side * (rows[y, x] + rows[y, x + 2]))
                )
