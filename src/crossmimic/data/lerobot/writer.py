"""Write episodes as a LeRobot dataset: a video per episode and camera, and one table of steps."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from crossmimic.core.files import replacing, write_text
from crossmimic.core.types import Body, Episode
from crossmimic.data.lerobot.info import ACTION, REWARD, STATE, VERSION, VIEW_WIDTH, Feature, Info
from crossmimic.data.video import write_video

_FILES_PER_CHUNK = 1000
_ROWS_PER_GROUP = 4096
# LeRobot reads the tasks with pandas, and expects their text to be the index.
_TASK_AS_INDEX = {
    "index_columns": ["task"],
    "column_indexes": [],
    "columns": [
        {
            "name": name,
            "field_name": name,
            "pandas_type": kind,
            "numpy_type": stored,
            "metadata": None,
        }
        for name, kind, stored in (("task_index", "int64", "int64"), ("task", "unicode", "object"))
    ],
}


def write_lerobot(
    path: Path, episodes: Iterable[Episode], *, fps: float, body: Body, task: str
) -> None:
    """Observations are stored under their own keys: pictures as video, `observation.state`."""
    info = Info(
        codebase_version=VERSION,
        robot_type=body.name or None,
        fps=int(fps) if fps == int(fps) else fps,
        features={},
    )
    steps: list[dict[str, NDArray[Any]]] = []
    rows: list[dict[str, Any]] = []
    colours: dict[str, list[NDArray[np.float64]]] = {}
    total = 0
    for index, episode in enumerate(episodes):
        steps.append(_columns(episode, index, total, fps))
        row = {
            "episode_index": index,
            "tasks": [task],
            "length": len(episode),
            "dataset_from_index": total,
            "dataset_to_index": total + len(episode),
            **_place("data", 0),
            **_place("meta/episodes", 0),
        }
        for key, frames in episode.observations.items():
            if frames.ndim == 4:
                row |= _write_camera(path, info, key, frames, index)
                info.features[key] = _camera_feature(frames.shape[1:], info, body)
                colours.setdefault(key, []).append(_sampled_colours(frames))
        rows.append(row)
        total += len(episode)

    columns = {key: np.concatenate([each[key] for each in steps]) for key in steps[0]}
    names = {ACTION: list(body.action_names), STATE: list(body.state_names)}
    for key, values in columns.items():
        shape = list(values.shape[1:] or [1])
        info.features[key] = Feature(dtype=values.dtype.name, shape=shape, names=names.get(key))
    statistics = {key: _statistics(each.reshape(total, -1)) for key, each in columns.items()}
    for key, sampled in colours.items():
        statistics[key] = _statistics(np.concatenate(sampled)[..., None, None])

    data_file = path / info.data_path.format(chunk_index=0, file_index=0)
    _write_table(data_file, pa.table({key: _array(each) for key, each in columns.items()}))
    _write_table(path / "meta/episodes/chunk-000/file-000.parquet", pa.Table.from_pylist(rows))
    tasks = pa.table(
        {"task_index": [0], "task": [task]}, metadata={"pandas": json.dumps(_TASK_AS_INDEX)}
    )
    _write_table(path / "meta/tasks.parquet", tasks)
    write_text(path / "meta/stats.json", json.dumps(statistics, indent=2))
    totals = {
        "total_episodes": len(rows),
        "total_frames": total,
        "total_tasks": 1,
        "chunks_size": _FILES_PER_CHUNK,
        "data_files_size_in_mb": 100,
        "video_files_size_in_mb": 200,
        "splits": {"train": f"0:{len(rows)}"},
    }
    # Last, because this file is what makes the folder a dataset.
    write_text(path / "meta/info.json", json.dumps(info.model_dump() | totals, indent=2))


def _columns(episode: Episode, index: int, first_row: int, fps: float) -> dict[str, NDArray[Any]]:
    frames = np.arange(len(episode))
    given = {
        STATE: episode.observations.get(STATE),
        ACTION: episode.actions,
        REWARD: episode.rewards,
    }
    return {
        **{key: each.astype(np.float32) for key, each in given.items() if each is not None},
        "timestamp": (frames / fps).astype(np.float32),
        "frame_index": frames,
        "episode_index": np.full_like(frames, index),
        "index": first_row + frames,
        "task_index": np.zeros_like(frames),
    }


def _place(prefix: str, file: int) -> dict[str, int]:
    chunk_index, file_index = divmod(file, _FILES_PER_CHUNK)
    return {f"{prefix}/chunk_index": chunk_index, f"{prefix}/file_index": file_index}


def _write_camera(
    path: Path, info: Info, key: str, frames: NDArray[Any], index: int
) -> Mapping[str, float]:
    assert info.video_path is not None
    chunk, file = divmod(index, _FILES_PER_CHUNK)
    name = info.video_path.format(video_key=key, chunk_index=chunk, file_index=file)
    write_video(path / name, frames, info.fps, fine=True)
    return {
        **_place(f"videos/{key}", index),
        f"videos/{key}/from_timestamp": 0.0,
        f"videos/{key}/to_timestamp": len(frames) / info.fps,
    }


def _camera_feature(shape: Sequence[int], info: Info, body: Body) -> Feature:
    stream = {
        "video.height": shape[0],
        "video.width": shape[1],
        "video.channels": shape[2],
        "video.codec": "h264",
        "video.pix_fmt": "yuv444p",
        "video.fps": info.fps,
        "video.is_depth_map": False,
        "has_audio": False,
        VIEW_WIDTH: body.view_width,
    }
    return Feature(
        dtype="video", shape=list(shape), names=["height", "width", "channels"], info=stream
    )


def _sampled_colours(frames: NDArray[Any]) -> NDArray[np.float64]:
    """About a thousand pixels of an episode, from 0 to 1."""
    pixels = frames.reshape(-1, 3)
    return np.asarray(np.random.default_rng(0).choice(pixels, 1000) / 255)


def _statistics(values: NDArray[Any]) -> dict[str, Any]:
    values = values.astype(np.float64)
    found = {name: getattr(values, name)(0) for name in ("min", "max", "mean", "std")}
    found |= {f"q{share:02}": np.percentile(values, share, 0) for share in (1, 10, 50, 90, 99)}
    return {name: each.tolist() for name, each in found.items()} | {"count": [len(values)]}


def _array(values: NDArray[Any]) -> pa.Array:
    if values.ndim == 1:
        return pa.array(values)
    return pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])


def _write_table(file: Path, table: pa.Table) -> None:
    with replacing(file) as draft:
        pq.write_table(table, draft, row_group_size=_ROWS_PER_GROUP)
