"""The colour and brightness augmentations of C-LAIfO.

As published, each place in the stack has one draw, which the whole batch shares.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import functional

from crossmimic.imitation.settings import ImitationSettings
from crossmimic.ops.event_camera import GREY
from crossmimic.ops.transfer import send

_JITTER, _HUE, _CHANCE = (0.2, 1.8), 0.2, 0.2
_TO_GREY = np.tile(GREY, (3, 1))


def augment(stacks: Tensor, settings: ImitationSettings, random: np.random.Generator) -> Tensor:
    """Colours as the replay packs them, (batch, stack, 3, size, size), and the same again."""
    planes = stacks.view(torch.int8)
    changed = torch.empty_like(planes)
    for place in range(planes.shape[1]):
        frames = planes[:, place].float().add_(128)
        if settings.augmentation == "brightness":
            least, most = sorted(settings.brightness_range)
            frames.mul_(random.uniform(least, most)).clamp_(max=255)
        else:
            frames = _recoloured(frames, random)
        changed[:, place] = frames.sub_(128).round_()
    return changed.view(torch.uint8)


def _recoloured(frames: Tensor, random: np.random.Generator) -> Tensor:
    brightness, contrast, saturation = random.uniform(*_JITTER, 3)
    # All four jitters are affine, so they take one pass over the pixels.
    hue = Rotation.from_rotvec(np.full(3, 2 * np.pi * random.uniform(-_HUE, _HUE) / 3**0.5))
    mixing = hue.as_matrix() @ (saturation * np.eye(3) + (1 - saturation) * _TO_GREY)
    pixels = frames.flatten(2)
    mean = _times(brightness * (1 - contrast) * _TO_GREY, pixels.mean(2, keepdim=True))
    pixels = _times(brightness * contrast * mixing, pixels).add_(mean).clamp_(0, 255)

    greyed, blurred, inverted, permuted = random.random(4) < _CHANCE
    frames = (_times(_TO_GREY, pixels) if greyed else pixels).view_as(frames)
    if blurred:
        frames = _blurred(frames, random.uniform(1, 2))
    if inverted:
        frames = frames.neg_().add_(255)
    return frames[:, send(random.permutation(3), frames.device)] if permuted else frames


def _times(matrix: NDArray[np.float64], pixels: Tensor) -> Tensor:
    return torch.bmm(
        send(matrix.astype(np.float32), pixels.device).expand(len(pixels), 3, 3), pixels
    )


def _blurred(frames: Tensor, sigma: float) -> Tensor:
    side = float(np.exp(-0.5 / sigma**2))
    padded = functional.pad(frames, (1, 1, 1, 1), "reflect")
    rows = padded[:, :, 1:-1].add(padded[:, :, :-2] + padded[:, :, 2:], alpha=side)
    blurred = rows[..., 1:-1].add(rows[..., :-2] + rows[..., 2:], alpha=side)
    return blurred.div_((1 + 2 * side) ** 2)
