"""ALOHA and Mobile ALOHA: a file per episode, with pictures raw or as rows of padded JPEG."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from crossmimic.core.columns import SIDES, sided
from crossmimic.core.types import Frames
from crossmimic.data.arrays import decode_picture, pictures
from crossmimic.data.dataset import Dataset, Stored
from crossmimic.data.hdf5 import contents

# The files store no rate. This is that of the recording scripts.
_FPS = 50.0
_JOINTS = ("waist", "shoulder", "elbow", "forearm_roll", "wrist_angle", "wrist_rotate", "gripper")
_BOTH_ARMS = tuple(name for side in SIDES for name in sided(side, _JOINTS))
_IMAGES = "observations/images"


def read_aloha(file: Path, root: h5py.File, known: Dataset | None) -> Dataset:
    steps = len(root["action"])
    arrays = contents.arrays_in(root["observations"])
    arrays |= {key: root[key] for key in ("action", "base_action") if key in root}
    columns = contents.columns_among(arrays, steps)
    if len(columns["action"]) == len(_BOTH_ARMS) == len(columns.get("qpos", ())):
        columns |= dict.fromkeys(("action", "qpos"), _BOTH_ARMS)

    images = contents.arrays_in(root[_IMAGES]) if _IMAGES in root else {}
    cameras = contents.cameras_among(images)
    for key, array in images.items():
        if array.ndim < 3:
            shape = known.cameras.get(key) if known else None
            cameras[key] = shape or _decoded(array[0]).shape[:2]
    places = {key: arrays[key].name for key in columns}
    readers = partial(contents.read_columns, file, places, steps), partial(_frames, file)
    action = tuple(key for key in ("action", "base_action") if key in columns)
    return Dataset(
        file,
        "aloha",
        [Stored(str(file), steps, *readers, tuple(cameras))],
        _FPS,
        cameras,
        columns,
        action,
        state=("qpos",) if "qpos" in columns else None,
        robot="aloha",
        head="cam_high" if "cam_high" in cameras else None,
    )


def _frames(file: Path, key: str) -> Iterator[Frames]:
    with contents.opened(file) as root:
        array = root[_IMAGES][key]
        yield from map(_decoded, array) if array.ndim < 3 else pictures(array, key, 0, len(array))


def _decoded(row: Any) -> Frames:
    # The scripts hand the camera's picture to OpenCV, which stores its channels in reverse.
    return np.ascontiguousarray(decode_picture(bytes(row))[..., ::-1])
