"""Pack what a policy perceives for the replay, and gather it back as shifted stacks.

Planes are int8, (..., channels, size, size). Events take two bits a pixel, colours eight.
"""

from typing import Any

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from crossmimic.ops.patches import in_patches
from crossmimic.ops.transfer import send

Planes = NDArray[np.int8]
Packed = NDArray[np.uint8]

_BIT_OFFSETS = np.arange(0, 8, 2, dtype=np.uint8)
# A byte -> its four events, as one word.
_EVENT_WORDS = (
    ((np.arange(256)[:, None] >> _BIT_OFFSETS & 3) - 1).astype(np.int8).view(np.uint32).ravel()
)


def pack(planes: Planes, bits: int) -> Packed:
    if bits == 8:
        return planes.view(np.uint8)
    codes = (planes + 1).view(np.uint8).reshape(*planes.shape[:-1], -1, 4)
    packed: Packed = np.bitwise_or.reduce(codes << _BIT_OFFSETS, axis=-1)
    return packed


def unpack(packed: Tensor, bits: int, shifts: NDArray[np.int64], patch: int) -> Tensor:
    """Packed stacks (B, stack, ...) -> their int8 planes, as `in_patches` lays them out.

    Sample b is read from `shifts[b]` = (down, right) pixels further on; borders repeat.
    """
    if not packed.is_cpu:
        return in_patches(unpack_anywhere(packed, bits, send(shifts, packed.device)), patch)
    stacks, size = packed.numpy(), packed.shape[-2]
    if bits == 2:
        stacks = _look_up(_EVENT_WORDS, stacks.ravel())
    planes = stacks.view(np.int8).reshape(len(packed), -1, size, size)
    if shifts.any():
        planes = _shift(planes, shifts)
    # A patch's row of pixels moves as one word.
    return torch.from_numpy(_in_patches(planes.view(f"i{patch}"), patch).view(np.int8))


def unpacked(packed: Tensor, bits: int) -> Tensor:
    """Packed stacks (B, stack, ...) -> their planes, (B, stack * channels, size, size)."""
    return unpack_anywhere(packed, bits, packed.new_zeros((len(packed), 2), dtype=torch.int64))


def unpack_anywhere(packed: Tensor, bits: int, shifts: Tensor) -> Tensor:
    """The definition, in plain PyTorch. On a CPU, the kernels below are many times quicker."""
    planes, device = packed.flatten(1, 2), packed.device
    if bits == 2:
        offsets = torch.arange(0, 8, 2, dtype=torch.uint8, device=device)
        planes = (planes[..., None] >> offsets & 3).flatten(-2) - 1
    size = planes.shape[-1]
    rows, columns = (torch.arange(size, device=device) + shifts.T[..., None]).clamp(0, size - 1)
    planes = planes.view(torch.int8).take_along_dim(rows[:, None, :, None], 2)
    return planes.take_along_dim(columns[:, None, None], 3)


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _look_up(table: NDArray[np.uint32], codes: Packed) -> NDArray[np.uint32]:
    words = np.empty(len(codes), np.uint32)
    for index in range(len(codes)):
        words[index] = table[codes[index]]
    return words


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _shift(planes: Planes, shifts: NDArray[np.int64]) -> Planes:
    batch, channels, size, _ = planes.shape
    shifted = np.empty_like(planes)
    for sample in range(batch):
        down, right = shifts[sample]
        first, last = max(-right, 0), size - max(right, 0)
        for channel in range(channels):
            for y in range(size):
                source = planes[sample, channel, min(max(y + down, 0), size - 1)]
                row = shifted[sample, channel, y]
                # Unsigned indices spare Numba its check for negative ones, so the loop vectorises.
                for x in range(first, last):
                    row[np.uint64(x)] = source[np.uint64(x + right)]
                row[:first] = source[0]
                row[last:] = source[-1]
    return shifted


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _in_patches(words: NDArray[Any], side: int) -> NDArray[Any]:
    batch, channels, _, across = words.shape
    patches = np.empty((batch, across, across, channels * side), words.dtype)
    for sample in range(batch):
        for y in range(across):
            for channel in range(channels):
                for line in range(side):
                    row, place = words[sample, channel, y * side + line], channel * side + line
                    for x in range(across):
                        patches[sample, y, x, np.uint64(place)] = row[x]
    return patches
