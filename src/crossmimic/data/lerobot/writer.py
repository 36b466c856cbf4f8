"""Write a LeRobot dataset: a video per episode and camera, and one table of steps."""

import itertools
import json
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from crossmimic.core.columns import REWARD, TIME
from crossmimic.core.files import replacing, write_text
from crossmimic.core.types import Body, Episode, Frames, unnamed
from crossmimic.data.clock import Times
from crossmimic.data.dataset import Numbers
from crossmimic.data.lerobot.info import (
    ACTION,
    DATA_PATH,
    STATE,
    VERSION,
    VIDEO_PATH,
    Feature,
    Info,
)
from crossmimic.data.lerobot.notes import NOTES, RECORDED_TIMES, Notes
from crossmimic.data.video import write_video

_ROWS_PER_GROUP = 4096
_PIXELS_FOR_STATISTICS = 10
_PERCENTILES = 1, 10, 50, 90, 99
# In frames. A longer gap is shortened in the videos, and whole among the recorded times.
_LONGEST_PAUSE = 1000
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
    """Observations are stored under their own keys."""
    writer = Writer(path, fps, body)
    for episode in episodes:
        given = {**episode.observations, ACTION: episode.actions, REWARD: episode.rewards}
        arrays = {key: each for key, each in given.items() if each is not None}
        cameras = {key: arrays.pop(key) for key in [*arrays] if arrays[key].ndim == 4}
        writer.add(arrays, cameras, task)
    writer.finish()


class Writer:
    """Pictures go to disk as they come. The numbers wait for `finish`."""

    def __init__(
        self,
        path: Path,
        fps: float,
        body: Body,
        names: Mapping[str, tuple[str, ...]] | None = None,
        head: str | None = None,
        *,
        fps_assumed: bool = False,
    ) -> None:
        self._path = path
        self._notes = Notes(head=head, view_width=body.view_width, fps_assumed=fps_assumed)
        self._names = {**(names or {}), ACTION: body.action_names, STATE: body.state_names}
        self._info = Info(
            codebase_version=VERSION,
            robot_type=body.name or None,
            fps=int(fps) if fps == int(fps) else fps,
            features={},
        )
        self._steps: list[Numbers] = []
        self._recorded_times: list[pa.Table] = []
        self._episodes: list[dict[str, Any]] = []
        self._tasks: dict[str, int] = {}
        self._colours: dict[str, list[Frames]] = {}
        self._total = 0

    def add(
        self,
        numbers: Numbers,
        cameras: Mapping[str, Iterable[Frames]],
        task: str | Sequence[str],
        times: Times | None = None,
    ) -> None:
        """`task` is the episode's or each step's. Without `times`, steps come at the rate."""
        index, steps = len(self._episodes), np.arange(len(next(iter(numbers.values()))))
        fps, tasks = self._info.fps, [task] * len(steps) if isinstance(task, str) else task
        times = steps / fps if times is None else times
        ticks = _frame_numbers(times, fps)
        place = {"frame_index": steps, "episode_index": np.full_like(steps, index)}
        if not np.allclose(times, ticks / fps, rtol=1e-6, atol=1e-6):
            self._recorded_times.append(pa.table({TIME: times, **place}))
        self._steps.append(
            {key: each.astype(np.float32).reshape(len(steps), -1) for key, each in numbers.items()}
            | {
                TIME: (ticks / fps).astype(np.float32),
                **place,
                "index": self._total + steps,
                "task_index": np.array(
                    [self._tasks.setdefault(t, len(self._tasks)) for t in tasks]
                ),
            }
        )
        row = {
            "episode_index": index,
            "tasks": [*dict.fromkeys(tasks)],
            "length": len(steps),
            "dataset_from_index": self._total,
            "dataset_to_index": self._total + len(steps),
            **self._place("data", 0),
            **self._place("meta/episodes", 0),
        }
        for key, frames in cameras.items():
            chunk, file = divmod(index, self._info.chunks_size)
            name = VIDEO_PATH.format(video_key=key, chunk_index=chunk, file_index=file)
            # LeRobot finds a step's picture by its time, so one is held over each gap.
            held = map(
                itertools.repeat, self._noted(key, frames), np.diff(ticks, append=ticks[-1] + 1)
            )
            write_video(self._path / name, itertools.chain.from_iterable(held), fps, fine=True)
            row |= self._place(f"videos/{key}", index) | {
                f"videos/{key}/from_timestamp": 0.0,
                f"videos/{key}/to_timestamp": (ticks[-1] + 1) / fps,
            }
        measured = {key: each.reshape(len(steps), -1) for key, each in self._steps[-1].items()}
        for key, values in (measured | {key: self._colours[key][-1] for key in cameras}).items():
            row |= {f"stats/{key}/{name}": each for name, each in _statistics(values).items()}
        self._episodes.append(row)
        self._total += len(steps)

    def finish(self) -> None:
        path, info, total = self._path, self._info, self._total
        columns = {
            key: np.concatenate([each[key] for each in self._steps]).reshape(total, -1)
            for key in self._steps[0]
        }
        for key, values in columns.items():
            width, names = values.shape[1], self._names.get(key)
            names = None if names == unnamed(width) else names
            info.features[key] = Feature(dtype=values.dtype.name, shape=[width], names=names)
        statistics = {key: _statistics(each) for key, each in columns.items()}
        for key, sampled in self._colours.items():
            statistics[key] = _statistics(np.concatenate(sampled))

        data_file = path / DATA_PATH.format(chunk_index=0, file_index=0)
        _write_table(data_file, pa.table({key: _array(each) for key, each in columns.items()}))
        episodes = pa.Table.from_pylist(self._episodes)
        _write_table(path / "meta/episodes/chunk-000/file-000.parquet", episodes)
        tasks = {"task_index": [*self._tasks.values()], "task": [*self._tasks]}
        as_index = {"pandas": json.dumps(_TASK_AS_INDEX)}
        _write_table(path / "meta/tasks.parquet", pa.table(tasks, metadata=as_index))
        write_text(path / "meta/stats.json", json.dumps(statistics, indent=2))
        totals = {
            "total_episodes": len(episodes),
            "total_frames": total,
            "total_tasks": len(self._tasks),
            "data_files_size_in_mb": 100,
            "video_files_size_in_mb": 200,
            "splits": {"train": f"0:{len(episodes)}"},
        }
        write_text(path / NOTES, self._notes.model_dump_json(indent=2))
        if self._recorded_times:
            _write_table(path / RECORDED_TIMES, pa.concat_tables(self._recorded_times))
        # Last, because this file is what makes the folder a dataset.
        write_text(path / "meta/info.json", json.dumps(info.model_dump() | totals, indent=2))

    def _place(self, prefix: str, file: int) -> dict[str, int]:
        chunk_index, file_index = divmod(file, self._info.chunks_size)
        return {f"{prefix}/chunk_index": chunk_index, f"{prefix}/file_index": file_index}

    def _noted(self, key: str, frames: Iterable[Frames]) -> Iterator[Frames]:
        """Pass the frames on, and keep their shape and a few of their pixels."""
        random, sampled = np.random.default_rng(len(self._episodes)), []
        for frame in frames:
            sampled.append(random.choice(frame.reshape(-1, 3), _PIXELS_FOR_STATISTICS))
            yield frame
        self._colours.setdefault(key, []).append(np.concatenate(sampled)[..., None, None])
        stream = {
            "video.height": frame.shape[0],
            "video.width": frame.shape[1],
            "video.channels": 3,
            "video.codec": "h264",
            "video.pix_fmt": "yuv444p",
            "video.fps": self._info.fps,
            "video.is_depth_map": False,
            "has_audio": False,
        }
        self._info.features[key] = Feature(
            dtype="video", shape=[*frame.shape], names=["height", "width", "channels"], info=stream
        )


def _frame_numbers(times: Times, fps: float) -> NDArray[np.int64]:
    """Each step's nearest frame that no earlier step has."""
    steps = np.arange(len(times))
    ticks = np.maximum.accumulate(np.round(times * fps) - steps) + steps
    return np.diff(ticks, prepend=0).clip(max=_LONGEST_PAUSE).cumsum().astype(np.int64)


def _statistics(values: NDArray[Any]) -> dict[str, Any]:
    """Of the steps at which a hand is not lost, and 0 if it always is. Colours run from 0 to 1."""
    values = values / 255 if values.dtype == np.uint8 else values.astype(np.float64)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        found = {
            name: getattr(np, f"nan{name}")(values, 0) for name in ("min", "max", "mean", "std")
        }
        quantiles = np.nanpercentile(values, _PERCENTILES, 0)
    found |= {f"q{share:02}": each for share, each in zip(_PERCENTILES, quantiles, strict=True)}
    return {k: np.nan_to_num(each).tolist() for k, each in found.items()} | {"count": [len(values)]}


def _array(values: NDArray[Any]) -> pa.Array:
    if values.shape[1] == 1:
        return pa.array(values[:, 0])
    return pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])


def _write_table(file: Path, table: pa.Table) -> None:
    with replacing(file) as draft:
        pq.write_table(table, draft, row_group_size=_ROWS_PER_GROUP)
