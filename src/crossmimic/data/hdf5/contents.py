"""What the layouts share: telling columns from cameras, and reading either."""

import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from crossmimic.core.types import Frames, unnamed
from crossmimic.data.arrays import pictures
from crossmimic.data.dataset import MAX_COMPONENTS, Numbers


def opened(file: Path) -> h5py.File:
    # Locks fail on some network drives, and a reader needs none.
    return h5py.File(file, "r", locking=False)


def arrays_in(group: h5py.Group) -> dict[str, h5py.Dataset]:
    return {key: each for key, each in group.items() if isinstance(each, h5py.Dataset)}


def columns_among(arrays: Mapping[str, h5py.Dataset], steps: int) -> dict[str, tuple[str, ...]]:
    return {
        key: unnamed(math.prod(each.shape[1:]))
        for key, each in arrays.items()
        if each.ndim in (1, 2)
        and each.dtype.kind in "biuf"
        # One that is a few rows short is kept, so that reading it names the damage.
        and each.shape[0] > steps / 2
        and math.prod(each.shape[1:]) <= MAX_COMPONENTS
    }


def cameras_among(arrays: Mapping[str, h5py.Dataset]) -> dict[str, tuple[int, int]]:
    return {key: each.shape[1:3] for key, each in arrays.items() if each.shape[3:] == (3,)}


def number_in(name: str) -> int | None:
    """The 7 of demo_7, episode_7 or 7."""
    return int(found[0]) if (found := re.search(r"[0-9]+$", name)) else None


def text(attribute: Any) -> str:
    return attribute.decode(errors="replace") if isinstance(attribute, bytes) else str(attribute)


def origin(file: Path, group: str, _camera: str) -> list[object]:
    return [file, group]


def read_timestamps(file: Path, place: str | None, steps: int) -> Any:
    if place is None:
        return None
    with opened(file) as root:
        return root[place][:steps] if place in root else None


def read_columns(file: Path, places: Mapping[str, str], steps: int) -> Numbers:
    with opened(file) as root:
        return {key: np.asarray(root[place][:steps]) for key, place in places.items()}


def read_pictures(file: Path, group: str, key: str) -> Iterator[Frames]:
    with opened(file) as root:
        array = root[group][key]
        yield from pictures(array, key, 0, len(array))
