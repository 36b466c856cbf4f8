"""Distances between frames that need no learning, and hold across looks."""

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from crossmimic.data import packed_frames

_GRID = 32
# Of the picture's side. An event that is further from all others is no more wrong for it.
_REACH = 0.25


def sketch(packed: Tensor, bits: int) -> Tensor:
    """Colours, or where events are and how far each pixel is from one: (T, channels, cells)."""
    maps = packed_frames.unpacked(packed.cpu()[:, None], bits)
    if bits == 2:
        quiet = (maps == 0).numpy()
        reach = _REACH * maps.shape[-1]
        gaps = [
            np.full(each.shape, reach) if each.all() else ndimage.distance_transform_edt(each)
            for each in quiet
        ]
        maps = torch.from_numpy(np.concatenate([~quiet, np.minimum(gaps, reach)], 1))
    return functional.adaptive_avg_pool2d(maps.float(), _GRID).flatten(2)


def distances(these: Tensor, those: Tensor, bits: int) -> Tensor:
    """Between events, the root of the chamfer distance, which ignores their signs."""
    if bits == 8:
        return torch.cdist(these.flatten(1), those.flatten(1))
    across = these.flip(1).flatten(1) @ those.flatten(1).T
    # Pooling leaves a sketch some way from itself.
    own, other = (torch.linalg.vecdot(*each.unbind(1)) for each in (these, those))
    return torch.sqrt((across - own[:, None] - other).relu())
