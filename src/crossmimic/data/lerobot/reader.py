"""Read a LeRobot dataset, or as much of one as has been copied."""

import itertools
import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from crossmimic.core.columns import TIME
from crossmimic.core.types import Frames
from crossmimic.data import clock, episode_video
from crossmimic.data.arrays import decode_picture, picture_header
from crossmimic.data.dataset import DAMAGE, MAX_COMPONENTS, Dataset, Numbers, Stored
from crossmimic.data.depth import depth_among, is_depth_picture
from crossmimic.data.lerobot.info import ACTION, STATE, Feature, Info, read_info
from crossmimic.data.lerobot.notes import RECORDED_TIMES, read_notes
from crossmimic.data.lerobot.places import Place, read_places, read_tasks

_BOOKKEEPING = ("index", "episode_index", "frame_index", "task_index")
_NUMERIC = ("float", "int", "uint", "bool", "double")
_SENSED = re.compile(r"(?!.*(camera_pose|intrinsics|path)$)(observation.*|.*state.*)")


def open_lerobot(path: Path) -> Dataset:
    info = read_info(path)
    videos = [key for key, each in info.features.items() if each.dtype == "video"]
    places, tasks = read_places(path, info, videos), read_tasks(path)
    present, warnings = [place for place in places if place.table.is_file()], []
    if len(places) < (info.total_episodes or 0):
        warnings.append(
            f"{path}: meta/info.json counts {info.total_episodes} episodes, and meta/episodes "
            f"lists {len(places)}. It may be cut short. Only those that it lists are read."
        )
    if absent := [place for place in places if not place.table.is_file()]:
        warnings.append(
            f"{path} lists {len(places)} episodes, and the rows of {len(absent)} are not on disk, "
            f"first {absent[0].table.relative_to(path)}. Only the other {len(present)} are read."
        )
    columns = _columns(info, present[:3])
    cameras, depth = _cameras(path, info, present[:1])
    stored = [
        Stored(
            f"{path}, episode {place.index}",
            place.length,
            partial(_numbers, place, tuple(columns)),
            partial(_frames, path, info.fps, place),
            [key for key in cameras if key not in place.clips or place.clips[key].file.is_file()],
            place.task,
            place.index,
            partial(_times, path, place),
            tasks=partial(_tasks, place, tasks),
            origin=partial(_origin, path, info.fps, place),
        )
        for place in present
    ]
    notes = read_notes(path, info)
    dataset = Dataset(
        path,
        "lerobot",
        stored,
        info.fps,
        {key: each.height_and_width for key, each in cameras.items()},
        columns,
        action=_action(columns),
        state=_state(columns),
        robot=info.robot_type or "",
        head=notes.head if notes.head in cameras else None,
        view_width=notes.view_width,
        warnings=warnings,
        depth=depth,
    ).timed()
    return replace(dataset, fps_assumed=notes.fps_assumed)


def _cameras(
    path: Path, info: Info, places: Sequence[Place]
) -> tuple[dict[str, Feature], tuple[str, ...]]:
    """The colour cameras, and the depth maps' names."""
    pictures = {k: each for k, each in info.features.items() if each.dtype in ("video", "image")}
    channels = {key: each.channels for key, each in pictures.items()}
    for place, key in itertools.product(places, pictures):
        # Depth is often declared with three channels. Reading the episode will name any damage.
        with suppress(*DAMAGE, StopIteration):
            if key not in place.clips:
                with pq.ParquetFile(place.table) as file:
                    cell = next(file.iter_batches(1, columns=[key]))[key][0]
                channels[key] = picture_header(_encoded(path, cell))[2]
    marked = [
        key
        for key, each in info.features.items()
        if each.is_depth_map or is_depth_picture(key, channels.get(key, 0))
    ]
    colour = [key for key, each in pictures.items() if key not in marked and len(each.shape) == 3]
    shapes = {key: each.shape for key, each in info.features.items() if key not in marked}
    depth = (*marked, *depth_among(shapes, colour))
    return {key: pictures[key] for key in colour if key not in depth}, depth


def _action(columns: Collection[str]) -> tuple[str, ...] | None:
    found = [key for key in (ACTION, "actions") if key in columns][:1]
    found = found or [key for key in columns if "action" in key]
    return tuple(found) if len(found) < 2 else None


def _state(columns: Collection[str]) -> tuple[str, ...] | None:
    """Any other column might be what only a simulator knows, so the user must choose it."""
    found = [key for key in (STATE, "state") if key in columns][:1]
    return tuple(found) if found or not any(map(_SENSED.fullmatch, columns)) else None


def _columns(info: Info, places: Sequence[Place]) -> dict[str, tuple[str, ...]]:
    """As they are stored, which is not always as they are declared."""
    widths = {
        key: each.size
        for key, each in info.features.items()
        if each.dtype.startswith(_NUMERIC) and key not in _BOOKKEEPING
        if each.size <= MAX_COMPONENTS
    }
    for place in places:
        try:
            with pq.ParquetFile(place.table) as file:
                stored = [key for key in widths if key in file.schema_arrow.names]
                row = next(file.iter_batches(1, columns=stored))
            widths = {key: math.prod(_array(row[key]).shape) for key in stored}
            break
        except (*DAMAGE, StopIteration):
            # Reading that episode will name the damage.
            continue
    return {key: info.features[key].component_names(width) for key, width in widths.items()}


def _rows(place: Place, columns: Collection[str]) -> pa.Table:
    """Only the row groups that hold the episode are read, since a file may hold thousands."""
    with pq.ParquetFile(place.table) as file:
        keys = [key for key in ("episode_index", "frame_index") if key in file.schema_arrow.names]
        groups = [
            group
            for group in range(file.num_row_groups)
            if _may_hold(file.metadata.row_group(group), place.index)
        ]
        table = file.read_row_groups(groups, [*keys, *columns], use_threads=False)
    if "episode_index" in keys:
        table = table.filter(_array(table["episode_index"])[:, 0] == place.index)
    if len(table) != place.length:
        raise ValueError(f"it has {len(table)} rows, and meta/episodes says {place.length}")
    return table.take(_array(table[keys[-1]])[:, 0].argsort(kind="stable")) if keys else table


def _may_hold(group: Any, episode: int) -> bool:
    for column in map(group.column, range(group.num_columns)):
        if column.path_in_schema == "episode_index" and column.is_stats_set:
            return not column.statistics.has_min_max or (
                column.statistics.min <= episode <= column.statistics.max
            )
    return True


def _array(column: Any) -> NDArray[Any]:
    """(rows, components), however deeply the numbers are nested."""
    values = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    values = getattr(values, "storage", values)
    while pa.types.is_nested(values.type):
        if values.null_count or len(values.value_lengths().unique()) > 1:
            raise ValueError("the rows of a column differ in length")
        values = values.flatten()
    flat = np.asarray(values.to_numpy(zero_copy_only=False), np.float64)
    return flat.reshape(len(column), len(flat) // max(len(column), 1) or 1)


def _numbers(place: Place, columns: Collection[str]) -> Numbers:
    table = _rows(place, columns)
    return {key: _array(table[key]) for key in columns if key in table.column_names}


def _column(place: Place, name: str) -> NDArray[Any] | None:
    values = _numbers(place, [name]).get(name)
    return None if values is None else values[:, 0]


def _times(path: Path, place: Place) -> NDArray[Any] | None:
    # Most episodes have no rows there.
    with suppress(FileNotFoundError, ValueError):
        return _column(replace(place, table=path / RECORDED_TIMES), TIME)
    return _column(place, TIME)


def _tasks(place: Place, tasks: Mapping[int, str]) -> list[str] | None:
    indices = _column(place, "task_index")
    return None if indices is None else [tasks.get(each, place.task) for each in indices.tolist()]


def _frames(path: Path, fps: float, place: Place, key: str) -> Iterator[Frames]:
    if clip := place.clips.get(key):
        stamps = _column(place, TIME)
        times = None if stamps is None else clock.in_seconds(stamps, fps)
        times = np.arange(place.length) / fps if times is None else times
        yield from episode_video.read_frames(clip.file, times, clip.span())
    else:
        yield from (decode_picture(_encoded(path, cell)) for cell in _rows(place, [key])[key])


def _encoded(path: Path, cell: Any) -> bytes:
    picture = cell.as_py()
    return bytes(picture["bytes"] or (path / picture["path"]).read_bytes())


def _origin(path: Path, fps: float, place: Place, key: str) -> list[object]:
    if clip := place.clips.get(key):
        return [place.table, place.index, fps, clip.file, clip.shares]
    names = _rows(place, [f"{key}.path"])[key].combine_chunks().field("path").to_pylist()
    return [place.table, place.index, *(path / name for name in names if name)]
