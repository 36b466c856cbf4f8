"""The layout that the encoders read."""

from torch import Tensor


def in_patches(planes: Tensor, side: int) -> Tensor:
    """(B, channels, size, size) -> (B, size / side, size / side, channels * side * side)."""
    squares: Tensor = planes.unflatten(3, (-1, side)).unflatten(2, (-1, side))
    return squares.permute(0, 2, 4, 1, 3, 5).flatten(3).contiguous()
