"""From a path to the reader of its format."""

import pkgutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath, find_files
from crossmimic.data.dataset import Dataset
from crossmimic.data.video_files import Videos, open_videos

HDF5_SUFFIXES = (".hdf5", ".h5")


def is_lerobot(path: Path) -> bool:
    return (path / "meta" / "info.json").is_file() or (path / "meta_data").is_dir()


def is_zarr(path: Path) -> bool:
    return (path / ".zgroup").is_file() or (path / "zarr.json").is_file() or path.suffix == ".zarr"


def is_replay(path: Path) -> bool:
    """Diffusion Policy keeps its arrays in two groups, and EgoVerse has none."""
    return is_zarr(path) and any((path / name).is_dir() for name in ("data", "meta"))


def is_egoverse(path: Path) -> bool:
    return is_zarr(path) or any(map(is_zarr, path.glob("[!.]*")))


def is_mps(path: Path) -> bool:
    return (path / "hand_tracking").is_dir()


def _holds(*suffixes: str) -> Callable[[Path], bool]:
    return lambda path: path.suffix.lower() in suffixes or bool(find_files(path, suffixes))


# The first that fits is taken. Each is imported on first use: its libraries take a while to load.
_READERS: dict[str, Callable[[Path], bool]] = {
    "lerobot.reader:open_lerobot": is_lerobot,
    "diffusion_policy:open_replay": is_replay,
    "egoverse:open_egoverse": is_egoverse,
    "hdf5.files:open_hdf5": _holds(*HDF5_SUFFIXES),
    "aria.recording:open_aria": _holds(".vrs"),
    "aria.recording:open_mps": is_mps,
}


def open_dataset(path: StrPath) -> Dataset | Videos:
    """A sequence of episodes. Each is read when it is indexed.

    `path` holds LeRobot, Diffusion Policy, robomimic, EgoMimic, ALOHA, EgoVerse, EgoDex or Project
    Aria recordings, or plain videos.
    """
    path = Path(path)
    if not path.exists():
        raise UserError(f"{path} does not exist. Check the path.")
    if not (is_lerobot(path) or is_zarr(path)):
        for inside in sorted(path.glob("[!.]*")):
            if is_lerobot(inside) or is_replay(inside):
                raise UserError(f"{path} holds datasets, and is not one. Did you mean {inside}?")
    for reader, fits in _READERS.items():
        if fits(path):
            dataset: Dataset = pkgutil.resolve_name(f"crossmimic.data.{reader}")(path)
            return replace(dataset, warnings=[*dataset.warnings, *_depth_note(dataset)])
    return open_videos(path)


def _depth_note(dataset: Dataset) -> list[str]:
    note = f"{dataset.path}: depth is left out, since policies see colour: "
    return [f"{note}{', '.join(dataset.depth)}."] if dataset.depth else []


def open_demonstrations(path: StrPath) -> Dataset:
    dataset = open_dataset(path)
    if isinstance(dataset, Videos):
        raise UserError(
            f"{path} has no actions to read: it is in none of the formats of demonstrations. "
            "Plain videos can be the --source of `cotrain`, or the --videos of `imitate`."
        )
    return dataset
