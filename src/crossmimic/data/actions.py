"""What each of a dataset's actions commands: as its mapping says, or else as its numbers show."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from crossmimic.core import columns as named
from crossmimic.core.errors import UserError, unknown_name
from crossmimic.core.types import ActionKind, ActionMeaning
from crossmimic.data.action_kinds import Stretch, infer_kinds
from crossmimic.data.action_units import infer_units, role
from crossmimic.data.dataset import Dataset
from crossmimic.data.mapping import Entry
from crossmimic.data.selection import spread

_EPISODES, _STEPS = 12, 3000


def action_meanings(dataset: Dataset, entry: Entry) -> tuple[ActionMeaning, ...]:
    """One for each action of a dataset to which `entry` has been applied."""
    names = dataset.body.action_names
    kinds, units = (per_action(entry, key, names) for key in ("kind", "unit"))
    return tuple(
        _overruled(shown, kinds.get(name), units.get(name) or _flagged_unit(name, entry))
        for name, shown in zip(names, _inferred(dataset, entry), strict=True)
    )


def arm_kind(meanings: Sequence[ActionMeaning], names: Sequence[str]) -> ActionKind | None:
    """The kind of most actions, leaving out the grippers."""
    arm = [each for each, name in zip(meanings, names, strict=True) if role(name) != "gripper"]
    # A gripper with no name is a position that the state does not measure.
    moving = [each for each in arm if each.measured is not None] or arm or meanings
    return next((kind for kind, _ in Counter(each.kind for each in moving).most_common()), None)


def sides(dataset: Dataset, entry: Entry, meanings: Sequence[ActionMeaning]) -> list[str]:
    """Those with a hand or a gripper whose position can be told. Its changes do not tell it."""
    kinds = dict(zip(dataset.body.action_names, (each.kind for each in meanings), strict=True))
    return [
        side
        for side in named.SIDES
        if kinds.get(f"{side}.x", "absent") in ("position", None)
        or named.path(side) in dataset.columns
        or side in entry.arms
    ]


def per_action(entry: Entry, key: str, names: Sequence[str]) -> dict[str, Any]:
    """A key of the mapping that is set for all the actions but the grippers, or by name."""
    given = getattr(entry, key)
    if isinstance(given, dict):
        for name in given.keys() - set(names):
            raise UserError(f"`{key}`: {unknown_name('component', name, names)}")
        return given
    joints = _joints(entry)
    arm = [name for name in names if name in joints or role(name) != "gripper"]
    if key == "unit":
        is_length = given in ("metres", "millimetres")
        others = ("quaternion", "angle" if is_length else "length")
        arm = [name for name in arm if role(name) not in others]
    return {} if given is None else dict.fromkeys(arm, given)


def sample_stretches(dataset: Dataset) -> list[Stretch]:
    """Of a few episodes from all over the dataset. Damage is left for its reader to report."""
    stretches = []
    for index in spread(dataset, _EPISODES):
        try:
            state, actions = dataset.vectors(index, dataset.numbers(index))
            times, parts = dataset.times(index), dataset.stretches(index)
        except UserError:
            continue
        stretches += [
            Stretch(*(each[rows][:_STEPS] for each in (times, state, actions))) for rows in parts
        ]
    return stretches


def _inferred(dataset: Dataset, entry: Entry) -> list[ActionMeaning]:
    names, states = dataset.body.action_names, dataset.body.state_names
    if dataset.robot == named.HUMAN:
        return [
            ActionMeaning(
                "position",
                "metres" if role(name) == "length" else None,
                states.index(name) if name in states else None,
            )
            for name in names
        ]
    if not names or not (stretches := sample_stretches(dataset)):
        return [ActionMeaning()] * len(names)
    meanings = infer_kinds(stretches, dataset.body)
    actions = np.concatenate([each.actions for each in stretches])
    state = np.concatenate([each.state for each in stretches])
    positions = {}
    for action, each in enumerate(meanings):
        if each.kind == "position":
            positions[names[action]] = actions[:, action]
        elif each.measured is not None:
            positions[names[action]] = state[:, each.measured]
    if not positions:
        return meanings
    found = infer_units(
        [*positions], np.stack([*positions.values()], 1), [*_joints(entry), *entry.angles]
    )
    units = dict(zip(positions, found, strict=True))
    if not _share_units(meanings, stretches):
        units = {n: units[n] for n, m in zip(names, meanings, strict=True) if m.kind == "position"}
    return [replace(each, unit=units.get(name)) for name, each in zip(names, meanings, strict=True)]


def _share_units(meanings: Sequence[ActionMeaning], stretches: Sequence[Stretch]) -> bool:
    """Whether the changes and velocities add up to the distance that the state travels."""
    commanded = travelled = 0.0
    for action, each in enumerate(meanings):
        for stretch in stretches if each.kind != "position" and each.measured is not None else ():
            periods = np.diff(stretch.times) if each.kind == "velocity" else 1
            commanded += np.abs(stretch.actions[:-1, action] * periods).sum()
            travelled += np.abs(np.diff(stretch.state[:, each.measured])).sum()
    return travelled / 1.5 <= commanded <= travelled * 1.5


def _overruled(shown: ActionMeaning, kind: ActionKind | None, unit: str | None) -> ActionMeaning:
    # The state that a change moves need not have a position's unit and zero.
    measured = None if kind == "position" != shown.kind else shown.measured
    return ActionMeaning(kind or shown.kind, unit or shown.unit, measured)


def _flagged_unit(name: str, entry: Entry) -> str | None:
    if entry.millimetres and role(name) == "length":
        return "millimetres"
    is_angle = role(name) == "angle" or name in (*_joints(entry), *entry.angles)
    return "degrees" if entry.degrees and is_angle else None


def _joints(entry: Entry) -> list[str]:
    return [name for arm in entry.arms.values() for name in arm.joints or ()]
