"""Between the host and a device."""

from collections.abc import Mapping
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


def fetch(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """On the host, after one wait for the device and not one each."""
    copies = {name: each.to("cpu", non_blocking=each.is_cuda) for name, each in tensors.items()}
    if any(each.is_cuda for each in tensors.values()):
        torch.cuda.synchronize()
    return copies
