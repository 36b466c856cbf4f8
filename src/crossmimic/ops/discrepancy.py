"""Distances between two sets of vectors."""

import math

import torch
from torch import Tensor


def squared_distances(a: Tensor, b: Tensor) -> Tensor:
    """(N, D), (M, D) -> (N, M), in at least float32 even under autocast."""
    if a.ndim != 2 or b.ndim != 2 or a.shape[1] != b.shape[1]:
        raise ValueError(f"expected (N, D) and (M, D), not {tuple(a.shape)} and {tuple(b.shape)}")
    dtype = torch.float64 if torch.float64 in (a.dtype, b.dtype) else torch.float32
    # Far from the origin, the expansion below would cancel away every digit.
    centre = a.detach().to(dtype).mean(0)
    a, b = a.to(dtype) - centre, b.to(dtype) - centre
    with torch.autocast(a.device.type, enabled=False):
        return (a.square().sum(1, keepdim=True) + b.square().sum(1) - 2 * a @ b.T).clamp(min=0)


def pairwise_mse(
    a: Tensor, b: Tensor, a_mask: Tensor | None = None, b_mask: Tensor | None = None
) -> Tensor:
    """(N, T, D), (M, T, D) -> (N, M): the mean squared distance, over the steps that both have."""
    if a.shape[1:] != b.shape[1:]:
        raise ValueError(f"mse pairs chunks of one shape, not {a.shape[1:]} and {b.shape[1:]}")
    errors = (a[:, None] - b).square().sum(-1)
    shared = torch.ones_like(errors, dtype=torch.bool)
    if a_mask is not None:
        shared &= a_mask[:, None]
    if b_mask is not None:
        shared &= b_mask
    return (errors.where(shared, 0).sum(-1) / shared.sum(-1)).nan_to_num(math.inf)


def mmd(a: Tensor, b: Tensor, bandwidth: float = 1.0) -> Tensor:
    """The squared maximum mean discrepancy between the rows of `a`, (N, D), and `b`, (M, D).

    The kernel is exp(-distance² / (2 bandwidth²)). Every pair counts, so equal sets give 0.
    """
    if not 0 < bandwidth < math.inf:
        raise ValueError(f"bandwidth must be finite and above 0, not {bandwidth}")

    def likeness(x: Tensor, y: Tensor) -> Tensor:
        return (squared_distances(x, y) / (-2 * bandwidth**2)).exp().mean()

    return likeness(a, a) + likeness(b, b) - 2 * likeness(a, b)
