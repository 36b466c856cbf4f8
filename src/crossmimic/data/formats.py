"""From a path to the reader of its format."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath, find_files
from crossmimic.core.registry import Registry
from crossmimic.data.dataset import Dataset
from crossmimic.data.hub import local_dataset
from crossmimic.data.video_files import Videos, open_videos

HDF5_SUFFIXES = (".hdf5", ".h5")


@dataclass(frozen=True)
class Reader:
    fits: Callable[[Path], bool]
    """Whether a file or folder is in its format. It is asked about every path, so is quick."""
    open: Callable[[Path], Dataset]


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


def _imported_on_use(function: str) -> Callable[[Path], Dataset]:
    """A format's libraries take a while to load, and may not be installed."""
    return lambda path: pkgutil.resolve_name(f"crossmimic.data.{function}")(path)


_BUILT_IN = {
    "lerobot": Reader(is_lerobot, _imported_on_use("lerobot.reader:open_lerobot")),
    "diffusion-policy": Reader(is_replay, _imported_on_use("diffusion_policy:open_replay")),
    "egoverse": Reader(is_egoverse, _imported_on_use("egoverse:open_egoverse")),
    "hdf5": Reader(_holds(*HDF5_SUFFIXES), _imported_on_use("hdf5.files:open_hdf5")),
    "aria": Reader(_holds(".vrs"), _imported_on_use("aria.recording:open_aria")),
    "aria-mps": Reader(is_mps, _imported_on_use("aria.recording:open_mps")),
}
READERS = Registry[Reader]("reader", "crossmimic.readers", _BUILT_IN)


def open_dataset(path: StrPath) -> Dataset | Videos:
    """A sequence of episodes. Each is read when it is indexed.

    `path` holds LeRobot, Diffusion Policy, robomimic, EgoMimic, ALOHA, EgoVerse, EgoDex or Project
    Aria recordings, those of an installed reader, or plain videos. It may be a Hub id.
    """
    path = Path(local_dataset(path))
    if not path.exists():
        raise UserError(f"{path} does not exist. Check the path.")
    if not (is_lerobot(path) or is_zarr(path)):
        for inside in sorted(path.glob("[!.]*")):
            if is_lerobot(inside) or is_replay(inside):
                raise UserError(f"{path} holds datasets, and is not one. Did you mean {inside}?")
    # Other packages' readers are asked first, since ours take any HDF5 or zarr for their own.
    for name in sorted(READERS, key=_BUILT_IN.__contains__):
        if (reader := READERS[name]).fits(path):
            dataset = reader.open(path)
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
