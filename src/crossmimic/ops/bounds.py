"""The range of columns in which NaN marks what is missing."""

import torch
from torch import Tensor


def bounds_of(values: Tensor) -> Tensor:
    """The least and the most, which are the wrong way round for a component that is never there."""
    low, high = values.nan_to_num(torch.inf).amin(0), values.nan_to_num(-torch.inf).amax(0)
    return torch.stack([low, high])
