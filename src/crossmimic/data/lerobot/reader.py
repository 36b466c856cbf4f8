"""Read a LeRobot dataset, or as much of one as has been copied."""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from crossmimic.core.types import Frames
from crossmimic.data import episode_video
from crossmimic.data.arrays import decode_picture
from crossmimic.data.dataset import DAMAGE, MAX_COMPONENTS, Dataset, Numbers, Stored
from crossmimic.data.lerobot.info import ACTION, IS_HEAD, STATE, VIEW_WIDTH, Info, read_info
from crossmimic.data.lerobot.places import Place, read_places

_BOOKKEEPING = ("index", "episode_index", "frame_index", "task_index")
_NUMERIC = ("float", "int", "uint", "bool", "double")
_SENSED = re.compile(r"(?!.*(camera_pose|intrinsics|path)$)(observation.*|.*state.*)")


def open_lerobot(path: Path) -> Dataset:
    info = read_info(path)
    cameras = {
        key: each
        for key, each in info.features.items()
        if each.dtype in ("video", "image")
        and len(each.shape) == 3
        and not (each.info or {}).get("video.is_depth_map")
    }
    places = read_places(path, info, [key for key in cameras if cameras[key].dtype == "video"])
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
    stored = [
        Stored(
            f"{path}, episode {place.index}",
            place.length,
            partial(_numbers, place, tuple(columns)),
            partial(_frames, path, place),
            [key for key in cameras if key not in place.videos or place.videos[key][0].is_file()],
            place.task,
        )
        for place in present
    ]
    stated = {key: each.info or {} for key, each in cameras.items()}
    return Dataset(
        path,
        "lerobot",
        stored,
        info.fps,
        {key: each.height_and_width for key, each in cameras.items()},
        columns,
        action=_action(columns),
        state=_state(columns),
        robot=info.robot_type or "",
        head=next((key for key in stated if stated[key].get(IS_HEAD)), None),
        view_width=next((each.get(VIEW_WIDTH) for each in stated.values()), None),
        warnings=warnings,
    )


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


def _frames(path: Path, place: Place, key: str) -> Iterator[Frames]:
    if key in place.videos:
        yield from episode_video.read_frames(*place.videos[key])
        return
    for cell in _rows(place, [key])[key]:
        picture = cell.as_py()
        yield decode_picture(picture["bytes"] or (path / picture["path"]).read_bytes())
