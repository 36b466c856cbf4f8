"""The layout that the encoders read."""

import torch
from torch import Tensor


def in_patches(planes: Tensor, side: int) -> Tensor:
    """(B, channels, size, size) -> (B, size / side, size / side, channels * side * side)."""
    squares: Tensor = planes.unflatten(3, (-1, side)).unflatten(2, (-1, side))
    return squares.permute(0, 2, 4, 1, 3, 5).flatten(3).contiguous()


def as_inputs(patches: Tensor, scale: float) -> Tensor:
    """Scaled and channels first, as a convolution takes them."""
    kind = "cuda" if patches.is_cuda else "cpu"
    # bfloat16 holds every int8, so a pass through float32 would only cost time.
    dtype = torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else torch.float32
    inputs = patches.to(dtype, copy=True)
    return (inputs if scale == 1 else inputs.mul_(scale)).permute(0, 3, 1, 2)
