"""Tensors on disk, with a checksum."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from crossmimic.core.errors import UserError, first_line
from crossmimic.core.files import cannot_write, replacing

_CHECKSUM = "crc32"
# No training leads here, and about four in ten random bit patterns do.
_LARGEST_WEIGHT = 1e8


class Damaged(UserError):
    """A file of ours that is not as it was written."""

    def __init__(self, file: Path, cause: Exception) -> None:
        super().__init__(file, cause)
        self.fault = f"{file} is damaged ({first_line(cause)})."

    def __str__(self) -> str:
        return f"{self.fault} Restore it from a copy."


def dense(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}


def write_tensors(
    path: Path, tensors: Mapping[str, Tensor], metadata: Mapping[str, str] | None = None
) -> None:
    tensors, metadata = dense(tensors), metadata or {}
    metadata = {**metadata, _CHECKSUM: _checksum(tensors, metadata)}
    try:
        with replacing(path) as draft:
            safetensors.torch.save_file(tensors, draft, metadata)
    except safetensors.SafetensorError as error:
        raise cannot_write(path, error) from error


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    """The tensors and the metadata that `write_tensors` was given, or else `Damaged`."""
    try:
        with safetensors.safe_open(path, "pt") as stored:
            tensors = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
            metadata = dict(stored.metadata() or {})
        if (expected := metadata.pop(_CHECKSUM, None)) is None:
            _require_plausible(tensors)
        elif expected != _checksum(tensors, metadata):
            raise ValueError("its checksum does not match")
    except (safetensors.SafetensorError, FileNotFoundError, ValueError, RuntimeError) as error:
        raise Damaged(path, error) from error
    return tensors, metadata


def _checksum(tensors: Mapping[str, Tensor], metadata: Mapping[str, str]) -> str:
    layout = {name: (str(each.dtype), *each.shape) for name, each in tensors.items()}
    crc = zlib.crc32(json.dumps([layout, dict(metadata)], sort_keys=True).encode())
    for name in sorted(tensors):
        if tensors[name].numel():
            values = tensors[name].as_strided((tensors[name].numel(),), (1,))
            crc = zlib.crc32(values.view(torch.uint8).numpy().data, crc)
    return f"{crc:08x}"


def _require_plausible(tensors: Mapping[str, Tensor]) -> None:
    """What can be told of a file of format 1, which has no checksum."""
    weights = [each for name, each in tensors.items() if name.endswith((".weight", ".bias"))]
    if not any(each.any() for each in weights or tensors.values()):
        raise ValueError("it holds only zeros")
    # Samples mark what is unknown by NaN, and a network bounds an absent action by infinity.
    if weights and any(each.isnan().any() for each in tensors.values()):
        raise ValueError("it holds NaN")
    if any((each.abs() > _LARGEST_WEIGHT).any() for each in weights):
        raise ValueError("it holds weights that no training gives")
