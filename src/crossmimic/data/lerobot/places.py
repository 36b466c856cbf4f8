"""Where each episode lies: in files of its own before version 3.0, and in shared ones since."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from crossmimic.core.errors import UserError, first_line
from crossmimic.data.dataset import DAMAGE
from crossmimic.data.lerobot.info import VERSION, Info


@dataclass(frozen=True)
class Place:
    index: int
    length: int
    task: str
    table: Path
    videos: Mapping[str, tuple[Path, float]]
    """Each camera's file, and the second at which the episode begins in it."""


def read_places(path: Path, info: Info, cameras: Sequence[str]) -> list[Place]:
    shared = info.codebase_version == VERSION
    try:
        rows = _rows_of_tables(path) if shared else _rows_of_lines(path)
        places = [_place(path, info, row, cameras) for row in rows]
    except DAMAGE as error:
        raise UserError(
            f"{path}: meta/episodes is damaged, or does not fit the paths in meta/info.json "
            f"({type(error).__name__}: {first_line(error)}). Copy it again."
        ) from error
    return sorted(places, key=lambda place: place.index)


def _rows_of_tables(path: Path) -> Iterator[Mapping[str, Any]]:
    for file in path.glob("meta/episodes/*/[!.]*.parquet"):
        with pq.ParquetFile(file) as table:
            columns = [name for name in table.schema_arrow.names if not name.startswith("stats/")]
            yield from table.read(columns).to_pylist()


def _rows_of_lines(path: Path) -> Iterator[Mapping[str, Any]]:
    lines = (path / "meta" / "episodes.jsonl").read_bytes().splitlines()
    return (json.loads(line) for line in lines if line.strip())


def _place(path: Path, info: Info, row: Mapping[str, Any], cameras: Sequence[str]) -> Place:
    index = int(row["episode_index"])

    def locate(template: str, prefix: str, key: str = "") -> Path:
        chunk = row.get(f"{prefix}/chunk_index", index // info.chunks_size)
        file = row.get(f"{prefix}/file_index", index)
        # Other tools that write this format have their own names for the variables.
        return path / template.format(
            **dict.fromkeys(("chunk_index", "episode_chunk", "chunk_id", "chunk"), chunk),
            **dict.fromkeys(("file_index", "file_id"), file),
            **dict.fromkeys(("episode_index", "episode_id", "episode"), index),
            **dict.fromkeys(("video_key", "camera_key", "image_key", "camera"), key),
        )

    videos = {
        key: (
            locate(info.video_path or "", f"videos/{key}", key),
            float(row.get(f"videos/{key}/from_timestamp") or 0),
        )
        for key in cameras
    }
    tasks = row.get("tasks") or ""
    task = tasks if isinstance(tasks, str) else str(tasks[0])
    return Place(index, int(row["length"]), task, locate(info.data_path, "data"), videos)
