"""Plain videos as a dataset: one episode a file."""

from collections.abc import Collection
from functools import partial
from pathlib import Path

import numpy as np

from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath
from crossmimic.core.types import Episode
from crossmimic.data import video
from crossmimic.data.dataset import MAX_EPISODE_BYTES, Dataset

VIDEO_SUFFIXES = (".avi", ".gif", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".webm")


def open_videos(path: Path) -> Dataset:
    return Dataset(path, "video", [partial(_read, file) for file in find_videos(path)])


def find_videos(path: StrPath) -> list[Path]:
    """The file itself, or the videos in a folder and its subfolders, by name."""
    path = Path(path)
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise UserError(f"{path} does not exist. Give a video file or a folder of them.")
    files = sorted(
        file
        for file in path.rglob("*")
        if file.suffix.lower() in VIDEO_SUFFIXES
        and file.is_file()
        # macOS puts a "._name.mp4" that is no video beside each file that it copies.
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
        # A run's rollout is no demonstration.
        and not (file.parent != path and file.with_name("policy.safetensors").exists())
    )
    if not files:
        raise UserError(f"{path} holds no videos. Add files that end in {' '.join(VIDEO_SUFFIXES)}")
    return files


def _read(file: Path, _cameras: Collection[str]) -> Episode:
    times, frames = [], []
    for decoded in video.decode(file):
        times.append(decoded.time)
        frames.append(decoded.displayed())
        if len(frames) * frames[0].nbytes > MAX_EPISODE_BYTES:
            raise UserError(f"{file} decodes to more than 4 GiB. Split it, or scale it down.")
    return Episode(np.array(times), {"camera": np.stack(frames)})
