"""Tensors on disk."""

from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
from torch import Tensor

from crossmimic.core.files import replacing


def write_tensors(
    path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str] | None = None
) -> None:
    dense = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    try:
        with replacing(path) as draft:
            safetensors.torch.save_file(dense, draft, metadata)
    except safetensors.SafetensorError as error:
        raise OSError(f"Cannot write {path} ({error}). Check the free space.") from error
