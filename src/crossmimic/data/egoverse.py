"""EgoVerse: a zarr group per episode, of a person or of a robot, with a JPEG per frame."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from pydantic import AliasChoices, BaseModel, Field

from crossmimic.core import columns as named
from crossmimic.core.errors import UserError
from crossmimic.core.files import by_number
from crossmimic.core.types import Frames, unnamed
from crossmimic.data import arrays
from crossmimic.data.dataset import DAMAGE, MAX_COMPONENTS, Dataset, Numbers, Stored
from crossmimic.data.depth import depth_among
from crossmimic.data.formats import is_zarr

_PEOPLE = ("human", "aria", "mecka", "scale")
_HEAD, _HEAD_POSE, _TIMES = "images.front_1", "obs_head_pose", "obs_rgb_timestamps_ns"
# A lost hand is stored as 1e9.
_LOST = 1e8
_BLOCK = 32
_ANNOTATIONS = "annotations"


class _Feature(BaseModel):
    dtype: str
    shape: list[int] = []


class _Annotation(BaseModel):
    text: str
    start_idx: int
    end_idx: int


class _Attributes(BaseModel):
    embodiment: str = Field(validation_alias=AliasChoices("embodiment", "robot_type"))
    total_frames: int = Field(ge=0)
    fps: float = Field(30, gt=0, allow_inf_nan=False)
    task_name: str | None = Field(None, validation_alias=AliasChoices("task_name", "task"))
    task_description: str | None = None
    features: dict[str, _Feature]
    intrinsics: dict[str, Any] | None = None
    extrinsics: dict[str, Any] | None = None

    @property
    def robot(self) -> str:
        return named.HUMAN if self.embodiment.lower().startswith(_PEOPLE) else self.embodiment

    @property
    def cameras(self) -> dict[str, tuple[int, int]]:
        jpegs = {key: each.shape for key, each in self.features.items() if each.dtype == "jpeg"}
        return {key: (shape[0], shape[1]) for key, shape in jpegs.items() if key not in self.depth}

    @property
    def depth(self) -> tuple[str, ...]:
        shapes = {key: each.shape for key, each in self.features.items()}
        jpegs = (key for key, each in self.features.items() if each.dtype == "jpeg")
        return depth_among(shapes, [key for key in jpegs if shapes[key][2:] == [3]])

    @property
    def task(self) -> str:
        return self.task_description or self.task_name or ""

    @property
    def camera_matrix(self) -> Any:
        given = self.intrinsics or {}
        is_aria = self.embodiment.startswith("aria") and arrays.ARIA_SHAPE in self.cameras.values()
        return given.get("front_1", given.get(_HEAD, arrays.ARIA_MATRIX if is_aria else None))


def open_egoverse(path: Path) -> Dataset:
    folders = (
        [path] if is_zarr(path) else sorted(filter(is_zarr, path.glob("[!.]*")), key=by_number)
    )
    stored, found = {}, {}
    for folder in folders:
        try:
            # Not through zarr, which takes milliseconds to open each of a thousand groups.
            stated = json.loads((folder / "zarr.json").read_bytes())["attributes"]
            found[folder] = each = _Attributes.model_validate(stated)
            stored[folder] = Stored(
                str(folder),
                each.total_frames,
                partial(_numbers, folder, each),
                partial(_frames, folder),
                [key for key in each.cameras if (folder / key).is_dir()],
                each.task,
                timestamps=partial(_timestamps, folder, each),
                tasks=partial(_tasks, folder, each),
                origin=partial(_origin, folder),
            )
        except DAMAGE as error:
            stored[folder] = Stored.unreadable(str(folder), error)
    if not found:
        raise UserError(
            f"{folders[0]} is neither an EgoVerse episode, whose zarr.json has embodiment, "
            "total_frames and features, nor a Diffusion Policy zarr. Check the path."
        )
    (folder, first), *others = found.items()
    for other, each in others:
        if each.robot != first.robot:
            raise UserError(
                f"{folder} is of {first.embodiment}, but {other} of {each.embodiment}. Give each "
                "kind a folder of its own."
            )
    if len({each.fps for each in found.values()}) > 1:
        stored |= {key: replace(stored[key], fps=each.fps) for key, each in found.items()}
    offered = [*map(_columns, found.values())]
    columns = {key: names for each in offered for key, names in each.items()}

    def chosen(*kinds: tuple[str, ...]) -> tuple[str, ...]:
        options = (named.sided(side, kind) for side in named.SIDES for kind in kinds)
        return tuple(filter(None, (next(filter(columns.get, keys), None) for keys in options)))

    state = chosen(("obs_ee_pose",), ("obs_gripper", "gripper"))
    action = chosen(("cmd_ee_pose", "obs_ee_pose"), ("cmd_gripper", "gripper"))
    # An episode that lacks one of these is named when it is read. Extras must be in all.
    needed = {*action, *state, named.CAMERA_POSE, *map(named.camera_pose, named.SIDES)}
    columns = {
        key: names
        for key, names in columns.items()
        if key in needed or all(key in each for each in offered)
    }
    head = _HEAD if _HEAD in first.cameras else None
    return Dataset(
        path,
        "egoverse",
        [*stored.values()],
        first.fps,
        first.cameras,
        columns,
        action,
        state,
        first.robot,
        head,
        fps_assumed=not any("fps" in each.model_fields_set for each in found.values()),
        depth=first.depth,
    ).timed()


def _arrays(attributes: _Attributes) -> dict[str, int]:
    """The width of each array of numbers."""
    return {
        key: width
        for key, each in attributes.features.items()
        if each.dtype.startswith(("float", "int", "uint", "bool"))
        and (width := math.prod(each.shape)) <= MAX_COMPONENTS
    }


def _columns(attributes: _Attributes) -> Mapping[str, tuple[str, ...]]:
    columns: dict[str, tuple[str, ...]] = {}
    for key, width in _arrays(attributes).items():
        side = key.partition(".")[0]
        if key == _HEAD_POSE:
            columns[named.CAMERA_POSE] = named.POSE
        elif key == _TIMES:
            columns[named.TIME] = unnamed(1)
        elif side in named.SIDES and key.endswith(("_pose", "gripper")) and width in (1, 7):
            columns[key] = named.sided(side, named.POSE if width == 7 else ["gripper"])
        else:
            columns[key] = unnamed(width)
    if attributes.camera_matrix is not None:
        columns[named.INTRINSICS] = named.INTRINSIC_NAMES
    sides = (side for side in named.SIDES if side in (attributes.extrinsics or {}))
    return columns | {named.camera_pose(side): named.POSE for side in sides}


def _numbers(folder: Path, attributes: _Attributes) -> Numbers:
    steps, numbers = attributes.total_frames, {}
    for key in _arrays(attributes):
        array = zarr.open_array(folder / key, mode="r")
        # Arrays are padded to a multiple of 100 steps.
        values = numbers[key] = np.asarray(array[:steps], np.float64)
        if key.endswith(("_pose", "_keypoints")):
            if not array.nchunks_initialized:
                raise ValueError(f"{key} has no data")
            lost = (np.abs(values) > _LOST).any(-1) | ~values.any(-1)
            values[lost] = np.nan
    if attributes.robot == named.HUMAN:
        for key in (_HEAD_POSE, *(f"{side}.obs_ee_pose" for side in named.SIDES)):
            numbers.setdefault(key, np.full((steps, len(named.POSE)), np.nan))
    if _HEAD_POSE in numbers:
        numbers[named.CAMERA_POSE] = numbers[_HEAD_POSE]
    if _TIMES in numbers:
        numbers[named.TIME] = (numbers[_TIMES] - numbers[_TIMES][:1]) / 1e9
    if attributes.camera_matrix is not None:
        numbers[named.INTRINSICS] = arrays.intrinsics(attributes.camera_matrix, steps)
    for side, matrix in (attributes.extrinsics or {}).items():
        pose = arrays.poses_from_matrices(np.array([matrix]))
        numbers[named.camera_pose(side)] = pose.repeat(steps, 0)
    return numbers


def _timestamps(folder: Path, attributes: _Attributes) -> Any:
    if _TIMES not in attributes.features:
        return None
    return zarr.open_array(folder / _TIMES, mode="r")[: attributes.total_frames]


def _tasks(folder: Path, attributes: _Attributes) -> list[str]:
    tasks = np.full(attributes.total_frames, attributes.task, object)
    if (folder / _ANNOTATIONS).is_dir():
        for text in filter(None, np.asarray(zarr.open_array(folder / _ANNOTATIONS, mode="r")[:])):
            each = _Annotation.model_validate_json(text)
            tasks[max(each.start_idx, 0) : each.end_idx] = each.text
    return [*tasks]


def _origin(folder: Path, key: str) -> list[Path]:
    return sorted(file for file in (folder / key).rglob("*") if file.is_file())


def _frames(folder: Path, key: str) -> Iterator[Frames]:
    array = zarr.open_array(folder / key, mode="r")
    for start in range(0, array.shape[0], _BLOCK):
        yield from map(arrays.decode_picture, np.asarray(array[start : start + _BLOCK]))
