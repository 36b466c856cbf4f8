"""Events that stay the same when the contrast of a scene is inverted, or raised."""

import torch
from torch import Tensor
from torch.nn import functional

from crossmimic.ops.event_camera import consecutive, grey

# A pixel fires when it changes by this share of the range of brightness around it.
_SHARE_OF_CONTRAST = 0.3
# In flat regions, a change is noise unless it would reach the threshold at this brightness.
_DARK = 0.2


def motion_events(
    frames: Tensor, shift: int = 0, noise: float = 0.0, threshold: float = 0.15
) -> Tensor:
    """1 where an edge moves to the left, and -1 where to the right.

    Takes and returns what `events` does, without leading dimensions.
    """
    before, after = consecutive(grey(frames)[None], shift)
    change = after - before
    if noise:
        change = change + noise * torch.randn_like(change)
    contrast = _brightest_nearby(before.maximum(after)) + _brightest_nearby(-before.minimum(after))
    fired = change.abs() >= (_SHARE_OF_CONTRAST * contrast).clamp(min=_DARK * threshold)

    # Inverting the picture flips both the change and the slope, and so not their product.
    padded = functional.pad(before + after, (1, 1, 0, 0), "replicate")
    leftward = functional.avg_pool2d(change * (padded[..., 2:] - padded[..., :-2]), 3, 1, 1)
    return (fired * torch.where(leftward >= 0, 1, -1))[0].to(torch.int8)


def _brightest_nearby(pictures: Tensor) -> Tensor:
    # Several times quicker than max_pool2d on a CPU.
    padded = functional.pad(pictures, (1, 1, 1, 1), "replicate")
    rows = padded[..., :-2, :].maximum(padded[..., 1:-1, :]).maximum(padded[..., 2:, :])
    return rows[..., :-2].maximum(rows[..., 1:-1]).maximum(rows[..., 2:])
