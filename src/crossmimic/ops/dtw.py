"""Dynamic time warping between every pair of two batches of sequences."""

import math
from typing import Any

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


def pairwise_dtw(
    a: Tensor,
    b: Tensor,
    a_mask: Tensor | None = None,
    b_mask: Tensor | None = None,
    *,
    gamma: float = 0.0,
) -> Tensor:
    """The least sum of squared distances along a warping path, for every pair of sequences.

    Args:
        a: (N, T, D).
        b: (M, U, D).
        a_mask: (N, T), true at the steps that exist. The others are left out, wherever they are.
        b_mask: (M, U), likewise.
        gamma: above 0, the smoothing of soft-DTW.

    Returns:
        (N, M), differentiable; float64 if an input is, and otherwise float32.
    """
    if a.ndim != 3 or b.ndim != 3 or a.shape[2] != b.shape[2] or 0 in (*a.shape[1:], b.shape[1]):
        raise ValueError(
            f"a and b must be (N, T, D) and (M, U, D), not {tuple(a.shape)} and {tuple(b.shape)}"
        )
    if not 0 <= gamma < math.inf:
        raise ValueError(f"gamma must be finite and at least 0, not {gamma}")
    dtype = torch.float64 if torch.float64 in (a.dtype, b.dtype) else torch.float32
    (a, a_lengths), (b, b_lengths) = _packed(a.to(dtype), a_mask), _packed(b.to(dtype), b_mask)
    if a.device.type != "cpu" or a.requires_grad or b.requires_grad:
        return _by_diagonals(a, b, a_lengths, b_lengths, gamma)
    lanes = b.permute(1, 2, 0).contiguous()
    arrays = (each.numpy() for each in (a.contiguous(), lanes, a_lengths, b_lengths))
    distances = torch.from_numpy(_by_rows(*arrays, float(gamma)))
    # The kernel's comparisons would step around a NaN.
    broken = a.sum((1, 2)).isnan()[:, None] | b.sum((1, 2)).isnan()
    return distances.masked_fill_(broken, math.nan)


def _packed(sequences: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor]:
    """The sequences with their existing steps first, and how many those are."""
    count, steps, _ = sequences.shape
    if mask is None:
        return sequences[:], torch.full((count,), steps, device=sequences.device)
    if mask.dtype != torch.bool or mask.shape != (count, steps):
        raise ValueError(
            f"a mask must be bool {count, steps}, not {mask.dtype} {tuple(mask.shape)}"
        )
    lengths = mask.sum(1)
    if not lengths.all():
        raise ValueError("a mask must leave every sequence at least one step")
    order = (~mask).argsort(dim=1, stable=True)
    return sequences.where(mask[..., None], 0).take_along_dim(order[..., None], 1), lengths


def _by_diagonals(
    a: Tensor, b: Tensor, a_lengths: Tensor, b_lengths: Tensor, gamma: float
) -> Tensor:
    """Cells of one anti-diagonal do not depend on each other. Cell (i, j) is kept at i + 1."""
    rows, columns = a.shape[1], b.shape[1]
    last = a.new_full((len(a), len(b), rows + 1), math.inf)
    before_last = last.clone()
    before_last[..., 0] = 0
    final_diagonal = a_lengths[:, None] + b_lengths - 2
    distances = a.new_zeros(len(a), len(b))
    for diagonal in range(rows + columns - 1):
        start, stop = max(diagonal - columns + 1, 0), min(diagonal + 1, rows)
        opposite = b[:, diagonal - stop + 1 : diagonal - start + 1].flip(1)
        local = (a[:, None, start:stop] - opposite).square().sum(-1)
        ways = torch.stack(
            [before_last[..., start:stop], last[..., start:stop], last[..., start + 1 : stop + 1]]
        )
        best = -gamma * (-ways / gamma).logsumexp(0) if gamma else ways.amin(0)
        cells = torch.nn.functional.pad(local + best, (start + 1, rows - stop), value=math.inf)
        before_last, last = last, cells
        final_row = cells.take_along_dim(a_lengths[:, None, None], 2)[..., 0]
        distances = final_row.where(final_diagonal == diagonal, distances)
    return distances


@numba.njit(cache=True, fastmath={"nnan", "nsz", "contract"})  # type: ignore[untyped-decorator]
def _by_rows(
    a: NDArray[Any],
    lanes: NDArray[Any],
    a_lengths: NDArray[np.int64],
    b_lengths: NDArray[np.int64],
    gamma: float,
) -> NDArray[Any]:
    """`lanes` is b as (U, D, M): with the batch innermost, the loops use vector instructions."""
    columns, dims, count = lanes.shape
    distances = np.empty((len(a), count), a.dtype)
    above, row = np.empty((columns + 1, count), a.dtype), np.empty((columns + 1, count), a.dtype)
    for n in range(len(a)):
        above[:] = np.inf
        above[0] = 0
        for i in range(a_lengths[n]):
            row[0] = np.inf
            for j in range(columns):
                if gamma:
                    for m in range(count):
                        row[j + 1, m] = _soft_min(above[j, m], above[j + 1, m], row[j, m], gamma)
                else:
                    for m in range(count):
                        row[j + 1, m] = min(above[j, m], above[j + 1, m], row[j, m])
                for d in range(dims):
                    value = a[n, i, d]
                    for m in range(count):
                        row[j + 1, m] += (value - lanes[j, d, m]) ** 2
            above, row = row, above
        for m in range(count):
            distances[n, m] = above[b_lengths[m], m]
    return distances


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _soft_min(x: float, y: float, z: float, gamma: float) -> float:
    least = min(x, y, z)
    weight = math.exp((least - x) / gamma) + math.exp((least - y) / gamma)
    return least - gamma * math.log(weight + math.exp((least - z) / gamma))
