"""From the host to a device."""

from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor


def send(values: Tensor | NDArray[Any], device: torch.device | str) -> Tensor:
    """Copy `values` without waiting for the work that the device has queued."""
    tensor = torch.as_tensor(values)
    if tensor.is_cpu and torch.device(device).type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)
