"""Apply a mapping's entry to its dataset, and tell what is still in doubt."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crossmimic.core import columns as named
from crossmimic.core.errors import UserError, unknown_name
from crossmimic.data.actions import per_action
from crossmimic.data.arrays import poses_from_matrices
from crossmimic.data.dataset import Dataset, Numbers
from crossmimic.data.mapping import Entry
from crossmimic.data.selection import select_episodes

_WRIST = re.compile("wrist|in_hand|gripper", re.IGNORECASE)
_HEAD = re.compile("head|high|top|front|main|base|ego", re.IGNORECASE)

Derive = Callable[[Numbers], NDArray[Any]]


def mapped(dataset: Dataset, entry: Entry) -> Dataset:
    """The dataset as if its files had said what `entry` says."""
    try:
        dataset = select_episodes(_mapped(dataset, entry), entry.only, entry.skip)
        _require_components(dataset, entry)
    except UserError as error:
        raise UserError(f"The mapping of {dataset.path}: {error}") from error
    return dataset


def head_choices(dataset: Dataset) -> list[str]:
    if dataset.head:
        return [dataset.head]
    cameras = cameras_on_disk(dataset)
    # A wrist camera does not become the head's because that one was not copied.
    kinds = (cameras, dataset.cameras if cameras else ())
    heads = ([key for key in kind if not _WRIST.search(key)] for kind in kinds)
    return next(filter(None, heads), cameras)


def wrists(dataset: Dataset, entry: Entry) -> tuple[str, ...]:
    found = (key for key in cameras_on_disk(dataset) if key not in head_choices(dataset))
    return tuple(sorted(filter(_WRIST.search, found))) if entry.wrists is None else entry.wrists


def chosen_cameras(dataset: Dataset, entry: Entry) -> tuple[str, ...]:
    """The head's, and then the others. Where several may be the head's, all are taken."""
    heads, others = head_choices(dataset), wrists(dataset, entry)
    if len(heads) < 2:
        return (*heads, *others)
    filmed = {key: sum(key in each.cameras for each in dataset.stored) for key in heads}
    # Episodes that lack a camera are left out, so one that most of them lack is not taken.
    usual = [key for key in heads if 2 * filmed[key] > max(filmed.values()) and key not in others]
    return (*sorted(usual, key=lambda key: (not _HEAD.search(key), key)), *others)


def camera_column(dataset: Dataset, side: str) -> str | None:
    keys = named.camera_pose(side), named.CAMERA_POSE
    return next((key for key in keys if key in dataset.columns), None)


def is_calibrated(dataset: Dataset) -> bool:
    """Whether numbers describe one camera, so that it matters which is the head's."""
    posed = any(camera_column(dataset, side) for side in named.SIDES)
    return posed or named.INTRINSICS in dataset.columns


def cameras_on_disk(dataset: Dataset) -> list[str]:
    return [key for key in dataset.cameras if any(key in each.cameras for each in dataset.stored)]


def open_choices(dataset: Dataset) -> dict[str, list[str]]:
    """By the mapping's key that would settle each."""
    choices = {"head": heads} if len(heads := head_choices(dataset)) > 1 else {}
    columns = [key for key in dataset.columns if key not in (named.TIME, named.REWARD)]
    for key in ("action", "state"):
        if getattr(dataset, key) is None:
            likely = [each for each in columns if key in each]
            choices[key] = likely if len(likely) > 1 else columns
    return choices


def doubts(dataset: Dataset, *, needs_head: bool = True) -> list[str]:
    meanings = {"head": "head camera", "action": "action", "state": "proprioception"}
    return [
        f"{dataset.path} does not say which is its {meanings[key]}: {', '.join(choices)}. Set "
        f"`{key}` in a --mapping, which `crossmimic inspect --draft` begins for you."
        for key, choices in open_choices(dataset).items()
        if key != "head" or needs_head or is_calibrated(dataset)
    ]


def _mapped(dataset: Dataset, entry: Entry) -> Dataset:
    cameras = entry.head, entry.mask, *(entry.wrists or ())
    _require("camera", [*filter(None, cameras)], dataset.cameras)
    used = entry.tracks, *(entry.action or ()), *(entry.state or ()), *entry.names
    _require("column", [*filter(None, used)], dataset.columns)
    for key, names in entry.names.items():
        if not len(set(names)) == len(names) == (width := len(dataset.columns[key])):
            raise UserError(f"{key} has {width} components. Give it {width} different names.")
    columns = {**dataset.columns, **entry.names}

    derived: dict[str, Derive] = {}
    if entry.intrinsics:
        columns[named.INTRINSICS] = named.INTRINSIC_NAMES
        derived[named.INTRINSICS] = partial(_constant, np.array(entry.intrinsics))
    for side, arm in entry.arms.items():
        if arm.camera is not None:
            derived[named.camera_pose(side)] = _camera(f"{side}.camera", arm.camera, columns)
            columns[named.camera_pose(side)] = named.POSE

    robot = dataset.robot if entry.human is None else dataset.robot.removeprefix(named.HUMAN)
    return replace(
        dataset,
        stored=[
            replace(each, numbers=partial(_with, derived, each.numbers)) for each in dataset.stored
        ],
        fps=entry.fps or dataset.fps,
        fps_assumed=dataset.fps_assumed and not entry.fps,
        channels_reversed=dataset.channels_reversed != entry.channels_reversed,
        columns=columns,
        action=dataset.action if entry.action is None else entry.action,
        state=dataset.state if entry.state is None else entry.state,
        robot=named.HUMAN if entry.human else robot,
        head=entry.head or dataset.head,
    )


def _require_components(dataset: Dataset, entry: Entry) -> None:
    if dataset.action is not None:
        _require("action", entry.angles, dataset.body.action_names)
        for key in ("kind", "unit", "sign", "scale", "offset"):
            per_action(entry, key, dataset.body.action_names)
    if dataset.state is not None:
        per_action(entry, "state_unit", dataset.body.state_names)


def _require(kind: str, names: Collection[str], choices: Collection[str]) -> None:
    for name in names:
        if name not in choices:
            raise unknown_name(kind, name, choices)


def _camera(
    key: str, given: str | list[list[float]], columns: Mapping[str, tuple[str, ...]]
) -> Derive:
    if isinstance(given, str):
        _require("column", [given], columns)
        names = [name.rpartition(".")[2] for name in columns[given]]
        if len(names) == 16:
            return lambda numbers: poses_from_matrices(np.reshape(numbers[given], (-1, 4, 4)))
        if not set(named.POSE) <= set(names):
            raise UserError(
                f"{key} is {given}, which is no 4 by 4 matrix, and the order of a pose's numbers "
                f"cannot be guessed. Under `names`, call them {', '.join(named.POSE)} in any order."
            )
        return lambda numbers: numbers[given][:, [*map(names.index, named.POSE)]]
    if [*map(len, given)] != [4] * 4 or given[3] != [0, 0, 0, 1]:
        raise UserError(f"{key} must have 4 rows of 4 numbers, the last row 0, 0, 0, 1.")
    if np.isnan(pose := poses_from_matrices(np.array([given]))[0]).any():
        raise UserError(f"{key} does not begin with a rotation: it mirrors or stretches. Mend it.")
    return partial(_constant, pose)


def _constant(row: NDArray[Any], numbers: Numbers) -> NDArray[Any]:
    return np.tile(row, (min(map(len, numbers.values())), 1))


def _with(derived: Mapping[str, Derive], read: Callable[[], Numbers]) -> Numbers:
    numbers = read()
    return {**numbers, **{key: derive(numbers) for key, derive in derived.items()}}
