"""robomimic: one file, with data/demo_N/{actions,obs/*}."""

import json
import re
from functools import partial
from pathlib import Path
from typing import Any

import h5py

from crossmimic.core.columns import REWARD
from crossmimic.core.files import by_number
from crossmimic.core.types import unnamed
from crossmimic.data import clock
from crossmimic.data.dataset import DAMAGE, Dataset, Stored
from crossmimic.data.depth import depth_among
from crossmimic.data.hdf5 import contents, egomimic

# robosuite's, for files that store no rate.
_FPS = 20.0
# What robomimic's own policies take for proprioception. `object` is not among it.
_PROPRIOCEPTION = re.compile(r"robot\d_(eef_pos|eef_quat|gripper_qpos)")


def read_robomimic(file: Path, root: h5py.File, _known: Dataset | None) -> Dataset:
    data = root["data"]
    demos = sorted((name for name in data if name.startswith("demo")), key=by_number)
    if not demos:
        return Dataset(file, "robomimic", [], _FPS, {}, {}, (), (), fps_assumed=True)
    first = data[demos[0]]
    chunks = egomimic.chunk_shapes(first)
    action = next(iter(chunks), "actions")
    observed = contents.arrays_in(first["obs"]) if "obs" in first else {}
    cameras = contents.cameras_among(observed)
    depth = depth_among({key: each.shape[1:] for key, each in observed.items()}, cameras)
    cameras = {key: shape for key, shape in cameras.items() if key not in depth}
    columns = contents.columns_among(observed, len(first[action]))
    state = tuple(filter(_PROPRIOCEPTION.fullmatch, columns)) or (None if columns else ())

    places = {key: f"obs/{key}" for key in columns} | {key: key for key in (action, *chunks)}
    # Such as actions_abs, beside `actions` that are changes.
    others = {key: each for key, each in contents.arrays_in(first).items() if "action" in key}
    for key, names in contents.columns_among({} if chunks else others, len(first[action])).items():
        columns[key], places[key] = names, key
    columns[action] = unnamed(first[action].shape[-1])
    if "rewards" in first:
        columns[REWARD], places[REWARD] = unnamed(1), "rewards"
    series = contents.arrays_in(first) | {f"obs/{key}": each for key, each in observed.items()}
    stamps = clock.timestamps_among(series)
    stored = [_stored(file, data, demo, action, places, tuple(cameras), stamps) for demo in demos]
    rate = clock.stated_rate({**data.attrs, **(_json(data, "env_args").get("env_kwargs") or {})})
    dataset = Dataset(
        file,
        "robomimic",
        stored,
        rate or _FPS,
        cameras,
        columns,
        (action,),
        state,
        fps_assumed=not rate,
        depth=depth,
    )
    return egomimic.reinterpret(dataset, chunks) if chunks else dataset


def _json(group: h5py.Group, attribute: str) -> Any:
    return json.loads(group.attrs.get(attribute, "{}"))


def _task(data: h5py.Group, demo: str) -> str:
    """Where RoboCasa and LIBERO keep it."""
    task = _json(data[demo], "ep_meta").get("lang")
    return str(task or _json(data, "problem_info").get("language_instruction", ""))


def _stored(
    file: Path,
    data: h5py.Group,
    demo: str,
    action: str,
    places: dict[str, str],
    cameras: tuple[str, ...],
    stamps: str | None,
) -> Stored:
    try:
        steps, task = len(data[demo][action]), _task(data, demo)
    except DAMAGE as error:
        return Stored.unreadable(f"{file}, {demo}", error)
    inside = {key: f"data/{demo}/{place}" for key, place in places.items()}
    return Stored(
        f"{file}, {demo}",
        steps,
        partial(contents.read_columns, file, inside, steps),
        partial(contents.read_pictures, file, f"data/{demo}/obs"),
        [key for key in cameras if f"{demo}/obs/{key}" in data],
        task,
        contents.number_in(demo),
        partial(contents.read_timestamps, file, stamps and f"data/{demo}/{stamps}", steps),
        origin=partial(contents.origin, file, demo),
    )
