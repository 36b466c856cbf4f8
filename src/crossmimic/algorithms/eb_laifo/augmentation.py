"""The colour and brightness augmentations of C-LAIfO.

As published, each place in the stack has one draw, which the whole batch shares.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation
from torch import Tensor

from crossmimic.algorithms.eb_laifo.config import ImitationSettings
from crossmimic.ops.colours import blur_, mix_
from crossmimic.ops.event_camera import GREY

_JITTER, _HUE, _CHANCE = (0.2, 1.8), 0.2, 0.2
_TO_GREY = np.tile(GREY, (3, 1))


def augment_(stacks: Tensor, settings: ImitationSettings, random: np.random.Generator) -> None:
    """Change colours as the replay packs them, (batch, stack, 3, size, size), in place."""
    planes = stacks.view(torch.int8)
    for place in range(planes.shape[1]):
        if settings.augmentation == "brightness":
            least, most = sorted(settings.brightness_range)
            mix_(planes, place, random.uniform(least, most) * np.eye(3, 7))
            continue
        mix_(planes, place, _jitter(random))
        greyed, blurred, inverted, permuted = random.random(4) < _CHANCE
        if blurred:
            blur_(planes, place, random.uniform(1, 2))
        if greyed or inverted or permuted:
            weights = (_TO_GREY if greyed else np.eye(3)) @ np.eye(3, 7)
            weights = 255 * np.eye(1, 7, 6) - weights if inverted else weights
            mix_(planes, place, random.permutation(weights) if permuted else weights)


def _jitter(random: np.random.Generator) -> NDArray[np.float64]:
    """All four jitters are affine, so they take one pass over the pixels."""
    brightness, contrast, saturation = random.uniform(*_JITTER, 3)
    hue = Rotation.from_rotvec(np.full(3, 2 * np.pi * random.uniform(-_HUE, _HUE) / 3**0.5))
    mixing = hue.as_matrix() @ (saturation * np.eye(3) + (1 - saturation) * _TO_GREY)
    of_mean = brightness * (1 - contrast) * _TO_GREY
    return np.column_stack([brightness * contrast * mixing, of_mean, np.zeros(3)])
