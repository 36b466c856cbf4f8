"""Plain videos and event files as a dataset: one episode a file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self, overload

import numpy as np

from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath, find_files
from crossmimic.core.types import Episode
from crossmimic.data import video
from crossmimic.data.dataset import MAX_EPISODE_BYTES
from crossmimic.data.event_files import EVENT_TYPES, is_event_file, is_foreign

VIDEO_SUFFIXES = (".avi", ".gif", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".webm")
_SUFFIXES = (*VIDEO_SUFFIXES, *EVENT_TYPES)


@dataclass(frozen=True)
class Videos(Sequence[Episode]):
    """Unlike a `Dataset`, these tell their lengths and their times only when they are decoded."""

    files: Sequence[Path]

    def __len__(self) -> int:
        return len(self.files)

    @overload
    def __getitem__(self, index: int) -> Episode: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | slice) -> Episode | Self:
        if isinstance(index, slice):
            return replace(self, files=self.files[index])
        file, times, frames = self.files[index], [], []
        if is_event_file(file):
            raise UserError(f"{file} holds events, and no frames. See `crossmimic events`.")
        for decoded in video.decode(file):
            times.append(decoded.time)
            frames.append(decoded.displayed())
            if len(frames) * frames[0].nbytes > MAX_EPISODE_BYTES:
                raise UserError(f"{file} decodes to more than 4 GiB. Split it, or scale it down.")
        return Episode(np.array(times), {"camera": np.stack(frames)})


def find_videos(path: StrPath) -> list[Path]:
    """The file itself, or the videos and event files in a folder and its subfolders, by name."""
    path = Path(path)
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise UserError(f"{path} does not exist. Give a video file or a folder of them.")
    files = [
        file
        for file in find_files(path, _SUFFIXES)
        # A run's rollout is no demonstration.
        if not (file.parent != path and file.with_name("policy.safetensors").exists())
        and not is_foreign(file)
    ]
    if not files:
        raise UserError(f"{path} holds no videos. Add files that end in {' '.join(_SUFFIXES)}")
    return files
