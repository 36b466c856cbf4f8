"""Refuse a run that cannot fit, before it starts."""

import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

import psutil
import torch

from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath

_CGROUPS = Path("/sys/fs/cgroup")


def require_memory(device: str, parts: Mapping[str, int]) -> None:
    """`parts` has the bytes of each thing that takes memory, named with its settings."""
    on_cuda = torch.device(device).type == "cuda"
    limit = torch.cuda.mem_get_info(device)[0] if on_cuda else memory_limit()
    if (needed := sum(parts.values())) > limit:
        listed = ", ".join(f"{_size(count)} for {name}" for name, count in parts.items())
        raise UserError(
            f"This run needs at least {_size(needed)} of memory, and {device} has {_size(limit)}: "
            f"{listed}. Lower one of those."
        )


def require_disk(folder: StrPath, checkpoint_bytes: int) -> None:
    path = Path(folder).absolute()
    existing = next(each for each in (path, *path.parents) if each.exists())
    # The old checkpoint stays until the new one is whole.
    if (needed := 2 * checkpoint_bytes) > (free := shutil.disk_usage(existing).free):
        raise UserError(
            f"This run's checkpoints need {_size(needed)}, and {existing} has {_size(free)} free. "
            "Make room, or choose another --out."
        )


def memory_limit() -> int:
    """The machine's memory, or less where a container or a scheduler says so."""
    return min([int(psutil.virtual_memory().total), *_cgroup_limits()])


def _cgroup_limits() -> Iterator[int]:
    if not (membership := Path("/proc/self/cgroup")).exists():
        return
    own = Path(membership.read_text().splitlines()[-1].partition("::/")[2])
    for group in (own, *own.parents):
        file = _CGROUPS / group / "memory.max"
        if file.exists() and (limit := file.read_text().strip()).isdigit():
            yield int(limit)


def _size(count: int) -> str:
    return f"{count / 1e9:,.1f} GB" if count > 1e8 else f"{count / 1e6:.0f} MB"
