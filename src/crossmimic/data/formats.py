"""From a path to the reader of its format."""

from pathlib import Path

from crossmimic.core.files import StrPath
from crossmimic.data.dataset import Dataset
from crossmimic.data.video_files import open_videos


def open_dataset(path: StrPath) -> Dataset:
    """A sequence of episodes. Each is read when it is indexed.

    `path` is a LeRobot v3.0 folder, a Diffusion Policy zarr, a video, or a folder of videos.
    """
    path = Path(path)
    # Readers are imported on first use: their libraries take a while to load.
    if (path / "meta" / "info.json").is_file():
        from crossmimic.data.lerobot.reader import open_lerobot

        return open_lerobot(path)
    if (path / ".zgroup").is_file() or (path / "zarr.json").is_file() or path.suffix == ".zarr":
        from crossmimic.data.diffusion_policy import open_replay

        return open_replay(path)
    return open_videos(path)
