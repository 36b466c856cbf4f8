"""ALOHA and Mobile ALOHA: a file per episode, with pictures raw or as rows of padded JPEG."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from crossmimic.core.columns import SIDES, sided
from crossmimic.core.types import Frames
from crossmimic.data import clock
from crossmimic.data.arrays import decode_picture, picture_header, pictures
from crossmimic.data.dataset import Dataset, Stored
from crossmimic.data.depth import depth_among, is_depth_picture
from crossmimic.data.hdf5 import contents

# That of ALOHA's recording scripts, which store neither a rate nor timestamps.
_FPS = 50.0
_JOINTS = ("waist", "shoulder", "elbow", "forearm_roll", "wrist_angle", "wrist_rotate", "gripper")
_BOTH_ARMS = tuple(name for side in SIDES for name in sided(side, _JOINTS))
_IMAGES = "observations/images"
_TASKS = ("task", "language_instruction", "instruction")


def read_aloha(file: Path, root: h5py.File, known: Dataset | None) -> Dataset:
    steps = len(root["action"])
    arrays = contents.arrays_in(root["observations"])
    arrays |= {key: root[key] for key in ("action", "base_action") if key in root}
    columns = contents.columns_among(arrays, steps)
    if len(columns["action"]) == len(_BOTH_ARMS) == len(columns.get("qpos", ())):
        columns |= dict.fromkeys(("action", "qpos"), _BOTH_ARMS)

    cameras, depth = _cameras(root, known)
    places = {key: arrays[key].name for key in columns}
    series = {each.name: each for each in (*contents.arrays_in(root).values(), *arrays.values())}
    rate = clock.stated_rate(root.attrs)
    stored = Stored(
        str(file),
        steps,
        partial(contents.read_columns, file, places, steps),
        partial(_frames, file),
        tuple(cameras),
        next((contents.text(root.attrs[key]) for key in _TASKS if key in root.attrs), ""),
        contents.number_in(file.stem),
        partial(contents.read_timestamps, file, clock.timestamps_among(series), steps),
        origin=partial(contents.origin, file, _IMAGES),
    )
    action = tuple(key for key in ("action", "base_action") if key in columns)
    return Dataset(
        file,
        "aloha",
        [stored],
        rate or _FPS,
        cameras,
        columns,
        action,
        state=("qpos",) if "qpos" in columns else None,
        robot="aloha",
        head="cam_high" if "cam_high" in cameras else None,
        fps_assumed=not rate,
        depth=depth,
    )


def _cameras(
    root: h5py.File, known: Dataset | None
) -> tuple[dict[str, tuple[int, int]], tuple[str, ...]]:
    """The colour cameras' shapes, and the depth maps' names."""
    images = contents.arrays_in(root[_IMAGES]) if _IMAGES in root else {}
    shapes = {key: each.shape[1:] for key, each in images.items()}
    for key in (key for key, each in images.items() if each.ndim < 3):
        if known and key in known.cameras:
            shapes[key] = (*known.cameras[key], 3)
        else:
            height, width, channels = picture_header(bytes(images[key][0]))
            shapes[key] = height, width, 1 if is_depth_picture(key, channels) else 3
    colour = {key: (shape[0], shape[1]) for key, shape in shapes.items() if shape[2:] == (3,)}
    for name, member in root["observations"].items():
        if isinstance(member, h5py.Dataset):
            shapes[name] = member.shape[1:]
        elif name != "images" and isinstance(member, h5py.Group):
            shapes |= {f"{name}/{k}": v.shape[1:] for k, v in contents.arrays_in(member).items()}
    depth = depth_among(shapes, colour)
    return {key: shape for key, shape in colour.items() if key not in depth}, depth


def _frames(file: Path, key: str) -> Iterator[Frames]:
    with contents.opened(file) as root:
        array = root[_IMAGES][key]
        yield from map(_decoded, array) if array.ndim < 3 else pictures(array, key, 0, len(array))


def _decoded(row: Any) -> Frames:
    # ALOHA's scripts encode with OpenCV, which reverses the channels, and ACT decodes with it.
    return np.ascontiguousarray(decode_picture(bytes(row))[..., ::-1])
