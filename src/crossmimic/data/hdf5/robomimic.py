"""robomimic: one file, with data/demo_N/{actions,obs/*}."""

import json
import re
from functools import partial
from pathlib import Path

import h5py

from crossmimic.core.columns import REWARD
from crossmimic.core.files import by_number
from crossmimic.core.types import unnamed
from crossmimic.data.dataset import DAMAGE, Dataset, Stored
from crossmimic.data.hdf5 import contents, egomimic

# robosuite's, for files that store no rate.
_FPS = 20.0
# What robomimic's own policies take for proprioception. `object` is not among it.
_PROPRIOCEPTION = re.compile(r"robot\d_(eef_pos|eef_quat|gripper_qpos)")


def read_robomimic(file: Path, root: h5py.File, _known: Dataset | None) -> Dataset:
    data = root["data"]
    demos = sorted((name for name in data if name.startswith("demo")), key=by_number)
    if not demos:
        return Dataset(file, "robomimic", [], _FPS, {}, {}, (), ())
    first = data[demos[0]]
    chunks = egomimic.chunk_shapes(first)
    action = next(iter(chunks), "actions")
    observed = contents.arrays_in(first["obs"]) if "obs" in first else {}
    cameras = contents.cameras_among(observed)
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
    stored = [_stored(file, data, demo, action, places, tuple(cameras)) for demo in demos]
    stated = json.loads(data.attrs.get("env_args", "{}")).get("env_kwargs", {})
    fps = float(stated.get("control_freq") or _FPS)
    dataset = Dataset(file, "robomimic", stored, fps, cameras, columns, (action,), state)
    return egomimic.reinterpret(dataset, chunks) if chunks else dataset


def _stored(
    file: Path,
    data: h5py.Group,
    demo: str,
    action: str,
    places: dict[str, str],
    cameras: tuple[str, ...],
) -> Stored:
    try:
        steps = len(data[demo][action])
    except DAMAGE as error:
        return Stored.unreadable(f"{file}, {demo}", error)
    inside = {key: f"data/{demo}/{place}" for key, place in places.items()}
    return Stored(
        f"{file}, {demo}",
        steps,
        partial(contents.read_columns, file, inside, steps),
        partial(contents.read_pictures, file, f"data/{demo}/obs"),
        [key for key in cameras if f"{demo}/obs/{key}" in data],
    )
