"""EgoDex: the poses of a head and of hands in N.hdf5, and what the head saw in N.mp4."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from crossmimic.core import columns as named
from crossmimic.core.types import Frames
from crossmimic.data import arrays, episode_video
from crossmimic.data.dataset import Dataset, Numbers, Stored
from crossmimic.data.hdf5.contents import opened

_FPS, _CAMERA = 30.0, "camera"
_HANDS = {f"{side}Hand": named.sided(side, named.POSE) for side in named.SIDES}
_COLUMNS = {**_HANDS, named.CAMERA_POSE: named.POSE, named.INTRINSICS: named.INTRINSIC_NAMES}


def read_egodex(file: Path, root: h5py.File, known: Dataset | None) -> Dataset:
    film, steps = file.with_suffix(".mp4"), len(root["transforms/camera"])
    present = [_CAMERA] if film.is_file() else []
    fps, cameras = (known.fps, known.cameras) if known else (_FPS, {})
    if present and not cameras:
        fps, shape, _ = episode_video.probe(film)
        cameras = {_CAMERA: shape}
    # A task that can be done both ways has two descriptions.
    second = _text(root.attrs.get("which_llm_description")) == "2"
    task = _text(root.attrs.get("llm_description2" if second else "llm_description", ""))
    stored = Stored(
        str(file), steps, partial(_numbers, file), partial(_frames, film, steps), present, task
    )
    hands = tuple(_HANDS)
    missing = [] if present else [f"{file} has no {film.name} beside it."]
    return Dataset(
        file,
        "egodex",
        [stored],
        fps,
        cameras,
        _COLUMNS,
        hands,
        hands,
        named.HUMAN,
        warnings=missing,
    )


def _text(attribute: Any) -> str:
    return attribute.decode(errors="replace") if isinstance(attribute, bytes) else str(attribute)


def _numbers(file: Path) -> Numbers:
    with opened(file) as root:
        numbers = {
            key: arrays.poses_from_matrices(root["transforms"][key][()])
            for key in (*_HANDS, "camera")
        }
        for key in _HANDS:
            if f"confidences/{key}" in root:
                numbers[key][root["confidences"][key][()] <= 0] = np.nan
        head = numbers.pop("camera")
        intrinsics = arrays.intrinsics(root["camera/intrinsic"], len(head))
    return numbers | {named.CAMERA_POSE: head, named.INTRINSICS: intrinsics}


def _frames(film: Path, steps: int, _camera: str) -> Iterator[Frames]:
    if (claimed := episode_video.probe(film)[2]) > steps + 1:
        raise ValueError(f"{film.name} has {claimed} pictures for {steps} steps")
    return episode_video.read_frames(film)
