"""A dataset's arms, from its names and its mapping. Every command checks a mapping by this."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from crossmimic.core import columns as named
from crossmimic.core.errors import UserError, unknown_name
from crossmimic.core.types import ActionMeaning
from crossmimic.data.action_kinds import hovers_at_zero
from crossmimic.data.actions import sides
from crossmimic.data.arm_units import with_units
from crossmimic.data.dataset import Dataset
from crossmimic.data.mapping import ArmEntry, Entry
from crossmimic.data.meaning import camera_column
from crossmimic.data.selection import spread
from crossmimic.kinematics.arms import ArmSpec, find_part

_MAX_URDF_BYTES = 2**22
# A joint's limits must cover every episode, but a few show a pose's units.
_EPISODES_FOR_POSES = 12
# A command this far from the camera, in metres, is in other units.
_FURTHEST = 10


def arm_specs(
    dataset: Dataset, entry: Entry, meanings: Sequence[ActionMeaning], *, calibrated: bool
) -> tuple[ArmSpec, ...]:
    """If `calibrated`, every arm must have a way into the head camera's frame."""
    try:
        arms = [_arm(dataset, entry, side, calibrated) for side in sides(dataset, entry, meanings)]
        if len(arms) == 2 and (shared := sorted({*arms[0].joints} & {*arms[1].joints})):
            raise UserError(
                f"Both arms have {shared[0]}. List each one's own `joints`, from its base."
            )
        return tuple(
            arm if arm.has_path else _fitted(arm, dataset, entry, meanings) for arm in arms
        )
    except UserError as error:
        raise UserError(f"{dataset.path}: {error}") from error


def _arm(dataset: Dataset, mapping: Entry, side: str, calibrated: bool) -> ArmSpec:
    entry, actions = mapping.arms.get(side, ArmEntry()), dataset.body.action_names
    if entry.urdf is None and named.path(side) in dataset.columns:
        return ArmSpec(side=side, has_path=True)
    has_camera = camera_column(dataset, side) is not None
    if calibrated and not has_camera:
        raise UserError(
            f"Nothing says where the head camera is, seen from the {side} arm's base. Set "
            f"`{side}.camera` in a --mapping, which `crossmimic inspect --draft` begins for you."
        )
    if entry.urdf is not None:
        return _jointed(side, entry, actions).model_copy(update={"calibrated": has_camera})
    if entry.link or entry.joints or f"{side}.x" not in actions:
        raise UserError(
            f"The {side} arm has no pose. Set `{side}.urdf` in the mapping or, under `names`, call "
            f"the action's position {side}.x, {side}.y and {side}.z."
        )
    return ArmSpec(side=side, calibrated=has_camera)


def _jointed(side: str, entry: ArmEntry, actions: tuple[str, ...]) -> ArmSpec:
    from crossmimic.kinematics.chain import Chain

    file = entry.urdf
    if file is None or not file.is_file() or file.stat().st_size > _MAX_URDF_BYTES:
        raise UserError(f"{side}.urdf is {file}, which is no file of at most 4 MiB. Check it.")
    urdf = file.read_text(encoding="utf-8-sig", errors="replace").strip()
    try:
        chain = Chain(urdf, entry.link or "")
    except UserError as error:
        raise UserError(f"{side}.urdf and {side}.link, {file}: {error}") from error
    wanted = chain.joint_names
    guesses = named.sided(side, wanted), wanted, tuple(f"{name}.pos" for name in wanted)
    joints = entry.joints or next((each for each in guesses if set(each) <= set(actions)), ())
    # A dataset may command even the joints that mimic others.
    if len(set(joints)) < len(joints) or len(joints) not in (len(wanted), len(chain.offsets)):
        raise UserError(
            f"{file} has the joints {', '.join(wanted)} up to {entry.link}. In `{side}.joints`, "
            f"list the {len(wanted)} actions that command them, from: {', '.join(actions)}."
        )
    for name in joints:
        if name not in actions:
            raise unknown_name("action", name, actions)
    return ArmSpec(side=side, urdf=urdf, link=entry.link or "", joints=joints)


def _fitted(
    arm: ArmSpec, dataset: Dataset, entry: Entry, meanings: Sequence[ActionMeaning]
) -> ArmSpec:
    body, key = dataset.body, camera_column(dataset, arm.side)
    episodes = []
    for index in spread(dataset, len(dataset) if arm.urdf else _EPISODES_FOR_POSES):
        state, actions = dataset.vectors(index, numbers := dataset.numbers(index))
        episodes.append((state, actions, numbers[key][:, :3] if key else np.zeros((len(state), 3))))
    measured, commands, cameras = (
        torch.tensor(np.concatenate(each), dtype=torch.float32)
        for each in zip(*episodes, strict=True)
    )
    names = arm.joints or named.sided(arm.side, named.POSITION)
    columns = [body.action_names.index(name) for name in names if name in body.action_names]
    _require_positions(arm, {meanings[each].kind for each in columns}, commands[:, columns])
    # A person's poses are in a world frame, whose size says nothing about its unit.
    if dataset.robot == named.HUMAN and not (entry.unit or entry.millimetres):
        entry = entry.model_copy(update={"unit": "metres"})
    arm = with_units(arm, body, entry, measured, commands)
    if part := find_part(arm, body.action_names, arm.commanded):
        distance = (part.read(commands)[:, :3] - cameras).norm(dim=1).nanmedian()
        if distance > _FURTHEST:
            is_set = entry.millimetres or part.gains[0] != 1 or arm.urdf
            advice = "" if is_set else " For poses in millimetres, set `millimetres = true`."
            raise UserError(
                f"The {arm.side} hand is {distance:.0f} m from the camera, whose pose must be in "
                f"metres, as a URDF must.{advice}"
            )
    return arm


def _require_positions(arm: ArmSpec, kinds: set[str | None], commands: Tensor) -> None:
    if rates := sorted(kinds & {"change", "velocity"}, key=str):
        raise UserError(
            f"The {arm.side} arm's actions are of the kind {rates[0]}, and only positions tell "
            f"where a gripper goes. Remove the `{arm.side}.` lines from the mapping to learn them "
            "as they are, choose another `action` or, if they are positions, add "
            '`kind = "position"`.'
        )
    if kinds == {None} and (not arm.urdf or hovers_at_zero(commands.numpy())):
        raise UserError(
            f"Nothing shows whether the {arm.side} arm's actions are positions: they stay around "
            'zero, and no state follows them. Add `kind = "position"`, `kind = "change"` or '
            '`kind = "velocity"` to a --mapping.'
        )
