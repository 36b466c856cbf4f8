"""Tensors on disk."""

from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
from torch import Tensor

from crossmimic.core.files import cannot_write, replacing


def dense(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}


def write_tensors(
    path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str] | None = None
) -> None:
    try:
        with replacing(path) as draft:
            safetensors.torch.save_file(dense(tensors), draft, metadata)
    except safetensors.SafetensorError as error:
        raise cannot_write(path, error) from error
