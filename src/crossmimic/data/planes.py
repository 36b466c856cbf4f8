"""Pack what a policy perceives for the replay, and gather it back as shifted stacks.

Planes are int8, (..., channels, size, size). Events take two bits a pixel, colours eight.
"""

import numba
import numpy as np
from numpy.typing import NDArray

from crossmimic.data.replay import Rows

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


def gather(packed: Packed, rows: Rows, bits: int, shifts: NDArray[np.int64]) -> Planes:
    """Stack the planes of `rows` (B, stack) as (B, stack * channels, size, size).

    Sample b is read from `shifts[b]` = (down, right) pixels further on; borders repeat.
    """
    stacks = packed[rows]
    if bits == 2:
        stacks = _look_up(_EVENT_WORDS, stacks.ravel())
    size = packed.shape[-2]
    planes: Planes = _shift(stacks.view(np.int8).reshape(len(rows), -1, size, size), shifts)
    return planes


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
