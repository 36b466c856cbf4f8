"""Plain videos and event files as a dataset: one episode a file."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self, overload

import numpy as np

from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath, list_files
from crossmimic.core.types import Episode
from crossmimic.data import video
from crossmimic.data.dataset import MAX_EPISODE_BYTES
from crossmimic.data.event_files import EVENT_TYPES, is_event_file, is_foreign
from crossmimic.data.hub import local_dataset

VIDEO_SUFFIXES = (
    *(".3g2", ".3gp", ".apng", ".asf", ".avi", ".divx", ".dv", ".f4v", ".flv", ".gif", ".ivf"),
    *(".m2t", ".m2ts", ".m2v", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf"),
    *(".nut", ".ogv", ".qt", ".rm", ".rmvb", ".ts", ".vob", ".webm", ".wmv", ".y4m"),
)
_SUFFIXES = (*VIDEO_SUFFIXES, *EVENT_TYPES)
_MOST_NAMED = 20


@dataclass(frozen=True)
class Videos(Sequence[Episode]):
    """Unlike a `Dataset`, these tell their lengths and their times only when they are decoded."""

    files: Sequence[Path]
    warnings: Sequence[str] = ()
    """What else their folder holds."""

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


def open_videos(path: StrPath) -> Videos:
    """The file itself, or the videos and event files in a folder and its subfolders, by name."""
    path = Path(local_dataset(path))
    if path.is_file():
        return Videos([path])
    if not path.is_dir():
        raise UserError(f"{path} does not exist. Give a video file or a folder of them.")
    files, skipped = list_files(path)
    for file in files:
        if file.parent != path and file.with_name("policy.safetensors").exists():
            skipped[file] = "part of a run"
        elif file.suffix.lower() not in _SUFFIXES or is_foreign(file):
            skipped[file] = "not a known kind of video"
    if not (videos := [file for file in files if file not in skipped]):
        raise UserError(f"{path} holds no videos. Add files that end in {' '.join(_SUFFIXES)}")
    return Videos(videos, [*_skipped_warnings(path, skipped)])


def _skipped_warnings(folder: Path, skipped: Mapping[Path, str]) -> Iterator[str]:
    for reason in dict.fromkeys(skipped.values()):
        names = [str(file.relative_to(folder)) for file, why in skipped.items() if why == reason]
        more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
        yield f"Skipped in {folder}, as {reason}: {', '.join(names[:_MOST_NAMED])}{more}."
