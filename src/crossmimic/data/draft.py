"""Begin a dataset's table of a mapping: what is settled stands, and the rest is a comment."""

import json
from collections.abc import Iterator

from crossmimic.core import columns as named
from crossmimic.core.types import unnamed
from crossmimic.data import meaning
from crossmimic.data.dataset import Dataset
from crossmimic.data.mapping import Entry

_IDENTITY = [[int(row == column) for column in range(4)] for row in range(4)]


def draft_mapping(dataset: Dataset) -> str:
    return "\n".join(
        [f"[{_toml(dataset.path.as_posix())}]", *_choices(dataset), *_arms(dataset), ""]
    )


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
    yield f"fps = {dataset.fps:g}"
    for key in dict.fromkeys((*(dataset.action or ()), *(dataset.state or ()))):
        if (names := dataset.columns[key]) == unnamed(len(names)):
            yield f"# names.{_toml(key)} = {_toml(names)}"
    if named.INTRINSICS not in dataset.columns:
        yield "# For overlays, in pixels:"
        yield "# intrinsics = [fx, fy, cx, cy]"


def _arms(dataset: Dataset) -> Iterator[str]:
    actions, columns = dataset.body.action_names, dataset.columns
    sides = [side for side in named.SIDES if f"{side}.x" in actions or named.path(side) in columns]
    if not sides:
        yield "# To learn from a person, say where the gripper goes; for two arms, add `left`."
        yield "# If the action holds its pose, name those components right.x, right.y and so on."
        yield "# If it holds joints, list them from the base on, and keep these three lines:"
        yield '# right.urdf = "robot.urdf"'
        yield '# right.link = "gripper_link"'
        yield f"# right.joints = {_toml(actions)}"
    for side in sides or ["right"]:
        if not {named.CAMERA_POSE, named.camera_pose(side), named.path(side)} & columns.keys():
            yield "# The head camera's pose in the arm's base frame: metres, x right, y down."
            yield f"# {side}.camera = {_toml(_IDENTITY)}"


def _toml(value: object) -> str:
    """JSON's strings and lists are TOML's too."""
    return json.dumps(value, ensure_ascii=False)
