"""Random changes of colour, for pictures from 0 to 255 with their channels last."""

import math

import torch
from torch import Tensor

# Of brightness, contrast and saturation.
_JITTER = 0.1
# In radians, over a channel's whole range.
_WAVENUMBER = 3


def jittered(pictures: Tensor) -> Tensor:
    """Saturation, contrast and brightness, as one affine map of each picture's colours."""
    shape, pixels = (3, len(pictures), 1, 1), pictures.flatten(1, 2)
    brightness, contrast, saturation = pictures.new_empty(shape).uniform_(1 - _JITTER, 1 + _JITTER)
    mix = saturation * torch.eye(3, device=pictures.device) + (1 - saturation) / 3
    offset = (1 - contrast) * pixels.mean((1, 2), keepdim=True)
    mapped = torch.baddbmm(brightness * offset, pixels, brightness * contrast * mix)
    return mapped.clamp_(0, 255).view_as(pictures)


def recoloured(pictures: Tensor, share: float) -> Tensor:
    """In that share of them, each surface takes another colour and keeps its edges.

    The map is a random wave over the colours. Brightness stays, since shading shows an opening.
    """
    count, pixels, device = len(pictures), pictures.flatten(1, 2), pictures.device
    waves = _WAVENUMBER / 255 * torch.randn(count, 3, 3, device=device)
    phases = math.tau * torch.rand(count, 1, 3, device=device)
    others = 127.5 * (1 + torch.baddbmm(phases, pixels, waves).float().sin())
    others = (others + (pixels - others).mean(2, keepdim=True)).clamp_(0, 255)
    strengths, lots = torch.rand(2, count, 1, 1, device=device)
    return pixels.lerp(others, strengths.sqrt() * (lots < share)).view_as(pictures)
