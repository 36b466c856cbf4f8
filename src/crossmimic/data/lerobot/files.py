"""Find an episode's files: where meta/info.json says, or else where such files usually lie."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from crossmimic.core.files import find_files
from crossmimic.data.dataset import DAMAGE
from crossmimic.data.lerobot.info import DATA_PATH, VERSION, VIDEO_PATH, Info

Row = Mapping[str, Any]
"""What meta/episodes says of an episode."""

_EPISODE = re.compile(r"(?:episode|ep)[_-]?([0-9]+)", re.IGNORECASE)
_VIDEO_SUFFIXES = (".mp4", ".mkv", ".mov", ".webm")


class Files:
    """A file that is nowhere gets the path that it should have had."""

    def __init__(self, path: Path, info: Info) -> None:
        self._path, self._info = path, info

    def tables(self, rows: Sequence[Row]) -> list[Path]:
        stated = [
            self._filled(self._info.data_path or "", row, "data")
            or self._usual(DATA_PATH, row, "data")
            for row in rows
        ]
        is_plausible = self._info.codebase_version == VERSION or len({*stated}) == len(stated)
        if is_plausible and all(file.is_file() for file in {*stated}):
            return stated
        holders = defaultdict(list)
        for file in find_files(self._path / "data", [".parquet"]):
            for episode in _episodes_in(file):
                holders[episode].append(file)
        found = (holders[int(row["episode_index"])] for row in rows)
        return [
            file if file in others or not others else others[0]
            for file, others in zip(stated, found, strict=True)
        ]

    def video(self, row: Row, camera: str) -> Path:
        prefix = f"videos/{camera}"
        stated = self._filled(self._info.video_path or "", row, prefix, camera)
        if stated and stated.is_file():
            return stated
        usual = self._usual(VIDEO_PATH, row, prefix, camera)
        if f"{prefix}/file_index" in row and usual.is_file():
            return usual
        for name in (camera, camera.rpartition(".")[2]):
            if found := self._videos.get((name, int(row["episode_index"]))):
                return found
        return stated or usual

    @cached_property
    def _videos(self) -> dict[tuple[str, int], Path]:
        """Those that are named after an episode, by each folder that they lie in."""
        return {
            (folder, int(named[1])): file
            for file in reversed(find_files(self._path / "videos", _VIDEO_SUFFIXES))
            if (named := _EPISODE.fullmatch(file.stem))
            for folder in file.relative_to(self._path / "videos").parent.parts
        }

    def _filled(self, template: str, row: Row, prefix: str, camera: str = "") -> Path | None:
        """None for a template with unknown fields, or one that is the same for every episode."""
        chunk, file = self._numbers(row, prefix)

        def fill(shift: int) -> str:
            index = int(row["episode_index"]) + shift
            # Other tools that write this format have their own names for the fields.
            return template.format(
                **dict.fromkeys(("chunk_index", "episode_chunk", "chunk_id", "chunk"), chunk),
                **dict.fromkeys(("file_index", "file_id"), file + shift),
                **dict.fromkeys(("episode_index", "episode_id", "episode"), index),
                **dict.fromkeys(("video_key", "camera_key", "image_key", "camera"), camera),
            )

        with suppress(LookupError, ValueError):
            if fill(0) != fill(1) or (template and f"{prefix}/file_index" in row):
                return self._path / fill(0)
        return None

    def _usual(self, template: str, row: Row, prefix: str, camera: str = "") -> Path:
        chunk, file = self._numbers(row, prefix)
        return self._path / template.format(chunk_index=chunk, file_index=file, video_key=camera)

    def _numbers(self, row: Row, prefix: str) -> tuple[int, int]:
        index = int(row["episode_index"])
        chunk = row.get(f"{prefix}/chunk_index", index // self._info.chunks_size)
        return int(chunk), int(row.get(f"{prefix}/file_index", index))


def _episodes_in(file: Path) -> list[int]:
    if named := _EPISODE.fullmatch(file.stem):
        return [int(named[1])]
    try:
        with pq.ParquetFile(file) as table:
            return [*map(int, table.read(["episode_index"])["episode_index"].unique().to_pylist())]
    except DAMAGE:
        # Its episodes are named as missing or damaged.
        return []
