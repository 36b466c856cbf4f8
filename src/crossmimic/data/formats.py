"""From a path to the reader of its format."""

from pathlib import Path

from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath
from crossmimic.data.dataset import Dataset
from crossmimic.data.video_files import open_videos


def is_lerobot(path: Path) -> bool:
    return (path / "meta" / "info.json").is_file() or (path / "meta_data").is_dir()


def is_zarr(path: Path) -> bool:
    return (path / ".zgroup").is_file() or (path / "zarr.json").is_file() or path.suffix == ".zarr"


def open_dataset(path: StrPath) -> Dataset:
    """A sequence of episodes. Each is read when it is indexed.

    `path` is a LeRobot v3.0 folder, a Diffusion Policy zarr, a video, or a folder of videos.
    """
    path = Path(path)
    if not path.exists():
        raise UserError(f"{path} does not exist. Check the path.")
    # Readers are imported on first use: their libraries take a while to load.
    if is_lerobot(path):
        from crossmimic.data.lerobot.reader import open_lerobot

        return open_lerobot(path)
    if is_zarr(path):
        from crossmimic.data.diffusion_policy import open_replay

        return open_replay(path)
    return open_videos(path)
