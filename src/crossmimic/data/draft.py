"""Begin a dataset's table of a mapping: what is settled stands, and the rest is a comment."""

import json
import re
from collections.abc import Iterator, Sequence

from crossmimic.core import columns as named
from crossmimic.core.types import ActionKind, unnamed
from crossmimic.data import meaning
from crossmimic.data.action_units import role
from crossmimic.data.actions import action_meanings, arm_kind
from crossmimic.data.dataset import Dataset
from crossmimic.data.mapping import Entry

_IDENTITY = [[int(row == column) for column in range(4)] for row in range(4)]
_SIDES = {
    side: re.compile(rf"{side}|(^|[._ -]){side[0]}[._ -]|[._ -]{side[0]}$", re.IGNORECASE)
    for side in named.SIDES
}
_TWO_ARMS = 12


def draft_mapping(dataset: Dataset) -> str:
    kind = arm_kind(action_meanings(dataset, Entry()), dataset.body.action_names)
    lines = [f"[{_toml(dataset.path.as_posix())}]", *_choices(dataset), *_meanings(dataset, kind)]
    return "\n".join([*lines, *(_arms(dataset) if kind in ("position", None) else ()), ""])


def _meanings(dataset: Dataset, kind: ActionKind | None) -> Iterator[str]:
    if dataset.action and dataset.robot != named.HUMAN:
        yield "# Where `inspect` is wrong or unsure: position, change or velocity, and the unit."
        yield f"# kind = {_toml(kind or 'position')}"
        yield '# unit = "degrees"'


def _choices(dataset: Dataset) -> Iterator[str]:
    settled = {
        "head": next(iter(meaning.head_choices(dataset)), None),
        "wrists": meaning.wrists(dataset, Entry()),
        "action": dataset.action,
        "state": dataset.state,
    }
    undecided = meaning.open_choices(dataset)
    for key, value in settled.items():
        if key in undecided:
            yield f"# Choose{' one' if key == 'head' else ' one, or list several'}:"
            yield from (f"# {key} = {_toml(choice)}" for choice in undecided[key])
        elif value:
            yield f"{key} = {_toml(value)}"
    if dataset.fps_assumed:
        yield "# The files state no rate, and this one is assumed:"
    yield f"{'# ' * dataset.fps_assumed}fps = {dataset.fps:g}"
    for key in dict.fromkeys((*(dataset.action or ()), *(dataset.state or ()))):
        if (names := dataset.columns[key]) == unnamed(len(names)):
            yield f"# names.{_toml(key)} = {_toml(names)}"
    if named.INTRINSICS not in dataset.columns:
        yield "# For overlays, in pixels:"
        yield "# intrinsics = [fx, fy, cx, cy]"


def _arms(dataset: Dataset) -> Iterator[str]:
    actions, columns = dataset.body.action_names, dataset.columns
    sides = [side for side in named.SIDES if f"{side}.x" in actions or named.path(side) in columns]
    joints = {} if sides else _joints_by_side(actions)
    if joints:
        yield "# To learn from a person, say where each gripper goes."
        yield "# If the action holds its pose, name those components right.x, right.y and so on."
        yield "# If it holds joints, list them from the base on, and keep three lines an arm:"
    for side, names in joints.items():
        yield f'# {side}.urdf = "robot.urdf"'
        yield f'# {side}.link = "gripper_link"'
        yield f"# {side}.joints = {_toml(names)}"
    for side in sides or joints:
        if not {named.CAMERA_POSE, named.camera_pose(side), named.path(side)} & columns.keys():
            yield "# The head camera's pose in the arm's base frame: metres, x right, y down."
            yield f"# {side}.camera = {_toml(_IDENTITY)}"


def _joints_by_side(actions: Sequence[str]) -> dict[str, list[str]]:
    """By their names or, if there are too many for one arm, by halves. Grippers are left out."""
    sided = {side: [*filter(pattern.search, actions)] for side, pattern in _SIDES.items()}
    if not any(sided.values()):
        half = len(actions) // 2 if len(actions) >= _TWO_ARMS and len(actions) % 2 == 0 else 0
        sided = {"left": [*actions[:half]], "right": [*actions[half:]]}
    return {
        side: [name for name in names if role(name) != "gripper"]
        for side, names in sided.items()
        if names or (side == "right" and not actions)
    }


def _toml(value: object) -> str:
    """JSON's strings and lists are TOML's too."""
    return json.dumps(value, ensure_ascii=False)
