"""Where each episode lies: in files of its own before version 3.0, and in shared ones since."""

import io
import json
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pyarrow.parquet as pq

from crossmimic.core.errors import UserError, first_line
from crossmimic.data import episode_video
from crossmimic.data.dataset import DAMAGE
from crossmimic.data.episode_video import WHOLE, Span
from crossmimic.data.lerobot.files import Files, Row
from crossmimic.data.lerobot.info import VERSION, Info


class Share(NamedTuple):
    """An episode's part of a video, as meta/episodes states it."""

    start: float
    episode: int
    end: float
    length: int


@dataclass(frozen=True)
class VideoSpan:
    file: Path
    share: Share
    shares: Sequence[Share]
    """Of all the episodes in the file."""

    def span(self) -> Span:
        share, shares = self.share, sorted(self.shares)
        if len(shares) == 1 and (share.start, share.end) == (0, math.inf):
            return WHOLE
        header, place = episode_video.read_header(self.file), shares.index(share)
        # Some writers count from the first frame, and not from the zero of the video's clock.
        origin = max(header.start - shares[0].start, 0)
        overrun = origin + shares[-1].end - (header.start + header.seconds)
        if header.frames == sum(each.length for each in shares) and abs(overrun) * header.fps > 0.5:
            # A frame for each step, but spans that were worked out from another rate.
            times = [*episode_video.frame_times(self.file), math.inf]
            first = sum(each.length for each in shares[:place])
            return times[first], times[first + share.length]
        following = shares[place + 1].start if place + 1 < len(shares) else math.inf
        return origin + share.start, origin + min(share.end, following)


@dataclass(frozen=True)
class Place:
    index: int
    length: int
    task: str
    table: Path
    clips: Mapping[str, VideoSpan]


def read_places(path: Path, info: Info, cameras: Sequence[str]) -> list[Place]:
    try:
        shared = info.codebase_version == VERSION
        listed = _rows_of_tables(path) if shared else _rows_of_lines(path / "meta/episodes.jsonl")
        rows, files = sorted(listed, key=lambda row: int(row["episode_index"])), Files(path, info)
        clips = {key: [*_clips(files, rows, key, info.fps)] for key in cameras}
        return [
            Place(
                int(row["episode_index"]),
                int(row["length"]),
                _first(row.get("tasks") or ""),
                table,
                {key: clips[key][position] for key in cameras},
            )
            for position, (row, table) in enumerate(zip(rows, files.tables(rows), strict=True))
        ]
    except DAMAGE as error:
        raise _damaged(path, "meta/episodes", error) from error


def read_tasks(path: Path) -> dict[int, str]:
    """By the rows' `task_index`. Without such a file, an episode has the task that it lists."""
    table, lines = path / "meta/tasks.parquet", path / "meta/tasks.jsonl"
    try:
        if table.is_file():
            with pq.ParquetFile(table) as file:
                rows = file.read().to_pylist()
        else:
            rows = [*_rows_of_lines(lines)] if lines.is_file() else []
        # pandas stores an index that has no name under this one.
        texts = (row.get("task", row.get("__index_level_0__")) for row in rows)
        return {
            int(row.get("task_index", position)): text
            for position, (row, text) in enumerate(zip(rows, texts, strict=True))
            if isinstance(text, str)
        }
    except DAMAGE as error:
        raise _damaged(path, "meta/tasks", error) from error


def _damaged(path: Path, part: str, error: Exception) -> UserError:
    cause = f"{type(error).__name__}: {first_line(error)}"
    return UserError(f"{path}: {part} is damaged ({cause}). Copy it again.")


def _rows_of_tables(path: Path) -> Iterator[Row]:
    for file in path.glob("meta/episodes/*/[!.]*.parquet"):
        with pq.ParquetFile(file) as table:
            columns = [name for name in table.schema_arrow.names if not name.startswith("stats/")]
            yield from table.read(columns).to_pylist()


def _rows_of_lines(file: Path) -> Iterator[Row]:
    content = file.read_bytes()
    lines = io.StringIO(content.decode(json.detect_encoding(content)), newline=None)
    return (json.loads(line) for line in lines if line.strip())


def _first(tasks: str | Sequence[object]) -> str:
    return tasks if isinstance(tasks, str) else str(tasks[0])


def _clips(files: Files, rows: Sequence[Row], camera: str, fps: float) -> Iterator[VideoSpan]:
    shares: dict[Path, list[Share]] = defaultdict(list)
    for row in rows:
        file, length = files.video(row, camera), int(row["length"])
        start, end = (float(row.get(f"videos/{camera}/{k}_timestamp") or 0) for k in ("from", "to"))
        if math.isclose((end - start) * fps, length - 1, abs_tol=0.01):
            # It is the time of the last frame, and not of that frame's end.
            end += 1 / fps
        share = Share(start, int(row["episode_index"]), end if end > start else math.inf, length)
        shares[file].append(share)
        yield VideoSpan(file, share, shares[file])
