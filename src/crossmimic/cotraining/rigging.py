"""Work out a dataset's rig, from its names, its mapping and a few of its episodes."""

import math

import numpy as np
import torch
from torch import Tensor

from crossmimic.bodies import rigid
from crossmimic.bodies.arms import ArmSpec
from crossmimic.bodies.rig import Rig, RigSpec
from crossmimic.core import columns as named
from crossmimic.core.errors import UserError, unknown_name
from crossmimic.cotraining.demonstrations import Demonstrations, Motion
from crossmimic.cotraining.parts import parts_of
from crossmimic.cotraining.settings import CotrainSettings
from crossmimic.data.actions import action_meanings
from crossmimic.data.mapping import ArmEntry
from crossmimic.nn.observations import Inputs

_EPISODES = 12
_MAX_URDF_BYTES = 2**22
# A command this far from the camera, in metres, or beyond a joint's limit, in radians, is in
# other units.
_FURTHEST, _BEYOND = 10, 1.0


def new_rig(
    source: Demonstrations, settings: CotrainSettings, target_fps: float, *, calibrated: bool
) -> Rig:
    """If `calibrated`, every arm must have a way into the head camera's frame."""
    dataset, entry = source.dataset, source.entry
    seconds = settings.seconds or settings.horizon / target_fps
    is_hand = dataset.robot == named.HUMAN and source.sides
    try:
        rig = Rig(
            RigSpec(
                body=dataset.body,
                fps=dataset.fps,
                horizon=settings.horizon,
                seconds=entry.seconds or seconds * (settings.hand_pace if is_hand else 1),
                meanings=action_meanings(dataset, entry),
                arms=_arms(source, calibrated),
                metres=0.001 if entry.millimetres else 1,
                radians=math.pi / 180 if entry.degrees else 1,
                shows_pose=settings.relative_actions,
            )
        )
    except UserError as error:
        raise UserError(f"{dataset.path}: {error}") from error
    return _fitted(source, rig)


def turned_like(rig: Rig, other: RigSpec) -> Rig:
    """Datasets of one body measure their angles from the same orientation."""
    pairs = zip(rig.spec.arms, other.arms, strict=True)
    arms = tuple(arm.model_copy(update={"usual_turn": like.usual_turn}) for arm, like in pairs)
    angles = {name: other.angles.get(name, usual) for name, usual in rig.spec.angles.items()}
    return Rig(rig.spec.model_copy(update={"arms": arms, "angles": angles}))


def inputs(source: Demonstrations, rig: Rig, settings: CotrainSettings) -> Inputs:
    dataset, poses = source.dataset, []
    cameras = torch.cat([motion.cameras for motion in sample_motions(source, rig)])
    for place, arm in enumerate(rig.arms):
        seen = cameras[:, place]
        fixed = tuple(seen[0].tolist()) if torch.allclose(seen, seen[0], atol=1e-5) else None
        poses.append((source.camera_column(arm.side) or named.camera_pose(arm.side), fixed))
    state = {key: len(dataset.columns[key]) for key in dataset.state or ()}
    head, *wrists = source.cameras
    mask = source.entry.mask if parts_of(settings).reads_mask else None
    return Inputs(head=head, wrists=tuple(wrists), mask=mask, state=state, poses=poses)


def _arms(source: Demonstrations, calibrated: bool) -> tuple[ArmSpec, ...]:
    arms = tuple(_arm(source, side, calibrated) for side in source.sides)
    if len(arms) == 2 and (shared := sorted({*arms[0].joints} & {*arms[1].joints})):
        raise UserError(f"Both arms have {shared[0]}. List each one's own `joints`, from its base.")
    return arms


def _arm(source: Demonstrations, side: str, calibrated: bool) -> ArmSpec:
    dataset, entry = source.dataset, source.entry.arms.get(side, ArmEntry())
    actions = dataset.body.action_names
    if entry.urdf is None and named.path(side) in dataset.columns:
        return ArmSpec(side=side, has_path=True)
    has_camera = source.camera_column(side) is not None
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
    from crossmimic.bodies.chain import Chain

    file = entry.urdf
    if file is None or not file.is_file() or file.stat().st_size > _MAX_URDF_BYTES:
        raise UserError(f"{side}.urdf is {file}, which is no file of at most 4 MiB. Check it.")
    urdf = file.read_text(encoding="utf-8-sig", errors="replace").strip()
    try:
        wanted = Chain(urdf, entry.link or "").joint_names
    except UserError as error:
        raise UserError(f"{side}.urdf and {side}.link, {file}: {error}") from error
    guesses = named.sided(side, wanted), wanted, tuple(f"{name}.pos" for name in wanted)
    joints = entry.joints or next((each for each in guesses if set(each) <= set(actions)), ())
    if not len(set(joints)) == len(joints) == len(wanted):
        raise UserError(
            f"{file} has the joints {', '.join(wanted)} up to {entry.link}. In `{side}.joints`, "
            f"list the {len(wanted)} actions that command them, from: {', '.join(actions)}."
        )
    for name in joints:
        if name not in actions:
            raise unknown_name("action", name, actions)
    return ArmSpec(side=side, urdf=urdf, link=entry.link or "", joints=joints)


def sample_motions(source: Demonstrations, rig: Rig) -> list[Motion]:
    count = len(source.dataset)
    spread = np.linspace(0, count - 1, min(count, _EPISODES)).round()
    return [Motion(source, int(index), rig) for index in spread]


def _fitted(source: Demonstrations, rig: Rig) -> Rig:
    motions, arms, path = sample_motions(source, rig), [*rig.spec.arms], source.dataset.path
    actions = torch.cat([motion.actions for motion in motions])
    for place, arm in enumerate(rig.arms):
        if arm.commanded is None:
            continue
        if arm.commanded.excess(actions) > _BEYOND:
            raise UserError(
                f"{path}: the {arm.side} arm's angles go far beyond what it could do. If they are "
                "in degrees, set `degrees = true` in the mapping; if not, check their names."
            )
        poses = [
            rigid.compose(rigid.inverse(m.cameras[:, place]), m.tracks[place]) for m in motions
        ]
        seen = torch.cat(poses)
        if len(seen := seen[seen.isfinite().all(1)]):
            if (distance := seen[:, :3].norm(dim=1).median()) > _FURTHEST:
                raise UserError(
                    f"{path}: the {arm.side} hand is {distance:.0f} m from the camera. For poses "
                    "in millimetres, set `millimetres = true`; the camera's is always in metres."
                )
            usual = tuple(rigid.mean(seen[:, 3:]).tolist())
            arms[place] = arms[place].model_copy(update={"usual_turn": usual})
    rest = tuple(actions[actions.isfinite().sum(1).argmax()].nan_to_num().tolist())
    fitted = {"arms": tuple(arms), "rest": rest, "angles": _usual_angles(source, rig.spec, actions)}
    return Rig(rig.spec.model_copy(update=fitted | {"lens": _lens(source, motions[0])}))


def _lens(source: Demonstrations, motion: Motion) -> tuple[float, ...] | None:
    if named.INTRINSICS not in motion.numbers:
        return None
    height, width = source.dataset.cameras[source.cameras[0]]
    lens = motion.numbers[named.INTRINSICS][0] / (width, height, width, height)
    return tuple(lens.tolist()) if np.isfinite(lens).all() and lens[:2].all() else None


def _usual_angles(source: Demonstrations, rig: RigSpec, actions: Tensor) -> dict[str, float]:
    names, usual = rig.body.action_names, {}
    for name in source.entry.angles:
        if name not in names:
            raise UserError(
                f"`angles` of {source.dataset.path}: {unknown_name('action', name, names)}"
            )
        angles = actions[:, names.index(name)] * rig.radians
        usual[name] = float(angles.sin().nansum().atan2(angles.cos().nansum())) / rig.radians
    return usual
