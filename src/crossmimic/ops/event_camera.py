"""Events from frames: equation 2 of the EB-LAIfO paper."""

import torch
from torch import Tensor

GREY = (0.299, 0.587, 0.114)


def events(
    frames: Tensor,
    threshold: float = 0.15,
    shift: int = 0,
    noise: float = 0.0,
    signed: bool = True,
    *,
    log_offset: float = 1e-5,
) -> Tensor:
    """Mark the pixels whose log brightness changed by `threshold` or more between two frames.

    Args:
        frames: uint8 RGB, (..., T, H, W, 3), on any device.
        threshold: the least change of log(grey / 255 + log_offset) that fires an event.
        shift: compare pixel (u, v) with the earlier frame's (u + shift, v + shift), so that a
            still scene shows its edges. Past the border, the last row and column repeat.
        noise: standard deviation of Gaussian noise on the change, from PyTorch's generator.
        signed: whether darkening gives -1. Otherwise every event is 1.
        log_offset: keeps the logarithm finite. A larger one ignores noise in dark regions.

    Returns:
        int8, (..., T - 1, H, W).
    """
    if frames.dtype != torch.uint8 or frames.ndim < 4 or frames.shape[-1] != 3:
        raise ValueError(
            f"frames must be uint8 (..., T, H, W, 3), not {frames.dtype} {tuple(frames.shape)}"
        )
    if not (threshold > 0 and log_offset > 0 and shift >= 0 and noise >= 0):
        raise ValueError("threshold and log_offset must be positive, shift and noise at least 0")

    before, after = consecutive(log_brightness(frames, log_offset), shift)
    fired = fire(after - before, threshold, noise)
    return fired if signed else fired.abs()


def still_events(frames: Tensor, threshold: float = 0.1) -> Tensor:
    """uint8 (..., H, W, 3) -> the same: 255 where a shift across, down or both fires an event.

    They have no sign, since a thing may be darker than one background and lighter than another.
    """
    level = log_brightness(frames)
    across = torch.cat([level[..., 1:], level[..., -1:]], -1)
    down, both = (torch.cat([each[..., 1:, :], each[..., -1:, :]], -2) for each in (level, across))
    fired = [(each - level).abs() >= threshold for each in (across, down, both)]
    return torch.stack(fired, -1).to(torch.uint8) * 255


def grey(frames: Tensor) -> Tensor:
    """From 0 to 1."""
    # Not a matrix product, which autocast would round to 8 bits.
    red, green, blue = frames.float().unbind(-1)
    return (GREY[0] * red + GREY[1] * green + GREY[2] * blue) / 255


def log_brightness(frames: Tensor, offset: float = 0.01) -> Tensor:
    return (grey(frames) + offset).log()


def consecutive(pictures: Tensor, shift: int) -> tuple[Tensor, Tensor]:
    """(..., T, H, W) -> all but the last, shifted, and all but the first."""
    before = pictures[..., :-1, :, :]
    for axis in (-2, -1) if shift else ():
        length = before.shape[axis]
        moved = torch.arange(shift, length + shift, device=pictures.device)
        before = before.index_select(axis, moved.clamp_(max=length - 1))
    return before, pictures[..., 1:, :, :]


def fire(change: Tensor, threshold: float, noise: float) -> Tensor:
    if noise:
        change = change + noise * torch.randn_like(change)
    return (change >= threshold).to(torch.int8) - (change <= -threshold).to(torch.int8)
