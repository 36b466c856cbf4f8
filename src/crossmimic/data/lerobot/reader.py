"""Read a LeRobot dataset. Episodes share files, and a table says where each one lies."""

import io
import json
import math
from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image
from pydantic import ValidationError

from crossmimic.core.errors import UserError
from crossmimic.core.types import Body, Episode, Frames, Vector, unnamed
from crossmimic.data import video
from crossmimic.data.dataset import MAX_EPISODE_BYTES, Dataset
from crossmimic.data.lerobot.info import ACTION, REWARD, STATE, VERSION, VIEW_WIDTH, Feature, Info

Row = Mapping[str, Any]


def open_lerobot(path: Path) -> Dataset:
    info = _read_info(path)
    try:
        rows = [row for file in path.glob("meta/episodes/*/[!.]*.parquet") for row in _rows(file)]
        rows.sort(key=lambda row: row["episode_index"])
        lengths = [int(row["length"]) for row in rows]
    except (pa.ArrowException, OSError, KeyError, TypeError) as error:
        raise UserError(f"{path}: meta/episodes is damaged ({error}). Copy it again.") from error
    cameras = _cameras(info)
    first_camera = next((info.features[key].info for key in cameras), None) or {}
    body = Body(
        info.robot_type or "",
        _names(info.features.get(ACTION)),
        _names(info.features.get(STATE)),
        first_camera.get(VIEW_WIDTH),
    )
    readers = [partial(_read, path, info, row) for row in rows]
    state = STATE if STATE in info.features else None
    return Dataset(path, "lerobot", readers, lengths, info.fps, cameras, state, body)


def _read_info(path: Path) -> Info:
    file = path / "meta" / "info.json"
    try:
        stored = json.loads(file.read_bytes()) if file.exists() else {"codebase_version": "v1"}
        version = stored.get("codebase_version")
        if version == VERSION:
            return Info.model_validate(stored)
    except ValidationError as error:
        first = error.errors()[0]
        raise UserError(f"{file}: {first['loc'][0]} is wrong. {first['msg']}.") from error
    except (ValueError, AttributeError) as error:
        raise UserError(f"{file} is not valid JSON ({error}). Copy it again.") from error
    raise UserError(
        f"{path} is a LeRobot dataset of version {version}, and only {VERSION} is read. "
        "Convert it with LeRobot's scripts, the last of which is convert_dataset_v21_to_v30."
    )


def _rows(file: Path) -> list[Row]:
    columns = [name for name in pq.read_schema(file).names if not name.startswith("stats/")]
    rows: list[Row] = pq.read_table(file, columns=columns, partitioning=None).to_pylist()
    return rows


def _cameras(info: Info) -> dict[str, tuple[int, int]]:
    cameras = {}
    for key, feature in info.features.items():
        if feature.dtype in ("video", "image") and len(feature.shape) == 3:
            height, width = feature.shape[1:] if feature.shape[0] <= 4 else feature.shape[:2]
            cameras[key] = height, width
    return cameras


def _names(feature: Feature | None) -> tuple[str, ...]:
    if feature is None:
        return ()
    count, names = math.prod(feature.shape), feature.names or []
    if isinstance(names, dict):
        names = [name for group in names.values() if isinstance(group, list) for name in group]
    names = tuple(map(str, names))
    return names if len(set(names)) == len(names) == count else unnamed(count)


def _read(path: Path, info: Info, row: Row, cameras: Collection[str]) -> Episode:
    where, length = f"{path}, episode {row['episode_index']}", row["length"]
    if 3 * length * sum(math.prod(_cameras(info)[key]) for key in cameras) > MAX_EPISODE_BYTES:
        raise UserError(f"{where} decodes to more than 4 GiB. Split it, or scale it down.")
    try:
        table = pq.read_table(
            _locate(path, info.data_path, row, "data"),
            filters=[("episode_index", "=", row["episode_index"])],
            partitioning=None,
        ).sort_by("frame_index")
        if not 0 < len(table) == length:
            raise ValueError(f"it has {len(table)} rows and should have {length}")
        vectors = {
            key: _vectors(table, info, key)
            for key in (ACTION, STATE, REWARD)
            if key in info.features
        }
        frames = {key: _frames(path, info, row, table, key) for key in cameras}
    except (pa.ArrowException, OSError, KeyError, ValueError, TypeError, IndexError) as error:
        cause = error if isinstance(error, UserError) else f"{error!r}. Copy it again."
        raise UserError(f"{where} cannot be read: {cause}") from error
    actions, rewards = vectors.pop(ACTION, None), vectors.pop(REWARD, None)
    return Episode(
        # Stored timestamps may follow the wall clock, while the frames are evenly spaced.
        np.arange(length) / info.fps,
        {**frames, **vectors},
        actions,
        None if rewards is None else rewards[:, 0],
        _names(info.features.get(ACTION)),
    )


def _vectors(table: pa.Table, info: Info, key: str) -> Vector:
    width = math.prod(info.features[key].shape)
    return np.array(table[key].to_pylist(), np.float32).reshape(len(table), width)


def _frames(path: Path, info: Info, row: Row, table: pa.Table, key: str) -> Frames:
    if info.features[key].dtype == "image":
        files = (io.BytesIO(cell["bytes"]) for cell in table[key].to_pylist())
        return np.stack([np.asarray(Image.open(file).convert("RGB")) for file in files])
    file = _locate(path, info.video_path or "", row, f"videos/{key}", video_key=key)
    return video.read_frames(file, row[f"videos/{key}/from_timestamp"], len(table))


def _locate(path: Path, template: str, row: Row, prefix: str, **names: str) -> Path:
    indices = {name: row[f"{prefix}/{name}"] for name in ("chunk_index", "file_index")}
    return path / template.format(**indices, **names)
