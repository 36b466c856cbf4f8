"""Work out a dataset's rig, from its names, its mapping and a few of its episodes."""

import itertools
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from crossmimic.algorithms.egobridge.config import CotrainSettings
from crossmimic.algorithms.egobridge.data.demonstrations import Demonstrations, Trajectory
from crossmimic.algorithms.egobridge.policy import policy_class
from crossmimic.core import columns as named
from crossmimic.core.errors import UserError
from crossmimic.core.types import ActionMeaning
from crossmimic.data.action_units import role
from crossmimic.data.arm_specs import arm_specs
from crossmimic.data.selection import spread
from crossmimic.kinematics import rigid
from crossmimic.kinematics.rig import Rig, RigSpec
from crossmimic.models.observations import Inputs

_EPISODES = 12


def new_rig(
    source: Demonstrations, settings: CotrainSettings, target_fps: float, *, calibrated: bool
) -> Rig:
    """If `calibrated`, every arm must have a way into the head camera's frame."""
    dataset, entry = source.dataset, source.entry
    arms = arm_specs(dataset, entry, source.meanings, calibrated=calibrated)
    # Retargeted episodes are in the robot's own joints already, so they need no shared frame.
    in_own_units = settings.policy == "waypoints" and not calibrated
    seconds = settings.seconds or settings.horizon / target_fps
    is_hand = dataset.robot == named.HUMAN and source.sides
    spec = RigSpec(
        body=dataset.body,
        fps=dataset.fps,
        horizon=settings.horizon,
        seconds=entry.seconds or seconds * (settings.hand_pace if is_hand else 1),
        meanings=source.meanings,
        arms=() if in_own_units else arms,
        metres=0.001 if entry.millimetres else 1,
        radians=math.pi / 180 if entry.degrees else 1,
        shows_pose=settings.relative_actions,
    )
    return _fitted(source, Rig(spec))


def require_same_meanings(rigs: Mapping[Path, Rig]) -> None:
    """Actions meet by name, so those of one name must command the same thing in each dataset."""
    for (path, rig), (other_path, other) in itertools.combinations(rigs.items(), 2):
        for name in (each for each in rig.body.action_names if each in other.body.action_names):
            ours, theirs = _shared_meaning(rig, name), _shared_meaning(other, name)
            for key in ("kind", "unit"):
                if len({getattr(ours, key), getattr(theirs, key)} - {None}) > 1:
                    raise UserError(
                        f"The {key} of {name} is {getattr(ours, key)} in {path}, but "
                        f"{getattr(theirs, key)} in {other_path}. Leave one out or, if that is "
                        f"wrong, set its `{key}` in a --mapping."
                    )


def _shared_meaning(rig: Rig, name: str) -> ActionMeaning:
    is_pose = any(name in arm.names(arm.turns) for arm in rig.arms)
    return ActionMeaning("position") if is_pose else rig.spec.meaning(name)


def turned_like(rig: Rig, other: RigSpec) -> Rig:
    """Datasets of one body measure their angles from the same orientation."""
    pairs = zip(rig.spec.arms, other.arms, strict=True)
    arms = tuple(arm.model_copy(update={"usual_turn": like.usual_turn}) for arm, like in pairs)
    angles = {name: other.angles.get(name, usual) for name, usual in rig.spec.angles.items()}
    return Rig(rig.spec.model_copy(update={"arms": arms, "angles": angles}))


def inputs(source: Demonstrations, rig: Rig, settings: CotrainSettings) -> Inputs:
    dataset, poses = source.dataset, []
    cameras = torch.cat([trajectory.cameras for trajectory in sample_trajectories(source, rig)])
    for place, arm in enumerate(rig.arms):
        seen = cameras[:, place]
        fixed = tuple(seen[0].tolist()) if torch.allclose(seen, seen[0], atol=1e-5) else None
        poses.append((source.camera_column(arm.side) or named.camera_pose(arm.side), fixed))
    state = {key: len(dataset.columns[key]) for key in dataset.state or ()}
    head, *wrists = source.cameras
    mask = source.entry.mask if policy_class(settings.design).reads_mask else None
    pictures = {key: dataset.cameras[key] for key in (*source.cameras, mask) if key}
    return Inputs(
        head=head, wrists=tuple(wrists), mask=mask, state=state, poses=poses, pictures=pictures
    )


def find_origins(rigs: Sequence[RigSpec], settings: CotrainSettings) -> dict[str, str]:
    """Action -> state: the positions that every body that commands them also measures."""
    if not settings.relative_actions:
        return {}
    built = [*map(Rig, rigs)]
    origins = [*map(_origins, built)]
    return {
        action: state
        for action, state in origins[0].items()
        # The mean of staying open and of closing would close a gripper little by little.
        if not (settings.policy == "waypoints" and role(action) == "gripper")
        and all(
            own.get(action) == state
            for own, rig in zip(origins, built, strict=True)
            if action in rig.body.action_names
        )
    }


def _origins(rig: Rig) -> dict[str, str]:
    """Of an arm, only the position: an orientation or a grip that builds on its error drifts."""
    if rig.arms:
        places = (name for arm in rig.arms for name in arm.names(turns=False))
        return {name: name for name in places if name in rig.body.state_names}
    return {
        name: rig.body.state_names[meaning.measured]
        for name, meaning in zip(rig.body.action_names, rig.spec.meanings, strict=True)
        if meaning.kind == "position" and meaning.measured is not None
    }


def sample_trajectories(source: Demonstrations, rig: Rig) -> list[Trajectory]:
    return [Trajectory(source, index, rig) for index in spread(source.dataset, _EPISODES)]


def _fitted(source: Demonstrations, rig: Rig) -> Rig:
    trajectories, arms = sample_trajectories(source, rig), [*rig.spec.arms]
    actions = torch.cat([trajectory.actions for trajectory in trajectories])
    for place, arm in enumerate(rig.arms):
        if arm.commanded is None:
            continue
        poses = [
            rigid.compose(rigid.inverse(m.cameras[:, place]), m.tracks[place]) for m in trajectories
        ]
        seen = torch.cat(poses)
        if len(seen := seen[seen.isfinite().all(1)]):
            usual = tuple(rigid.mean(seen[:, 3:]).tolist())
            arms[place] = arms[place].model_copy(update={"usual_turn": usual})
    rest = tuple(actions[actions.isfinite().sum(1).argmax()].nan_to_num().tolist())
    fitted = {"arms": tuple(arms), "rest": rest, "angles": _usual_angles(source, rig.spec, actions)}
    return Rig(rig.spec.model_copy(update=fitted | {"lens": _lens(source, trajectories[0])}))


def _lens(source: Demonstrations, trajectory: Trajectory) -> tuple[float, ...] | None:
    if named.INTRINSICS not in trajectory.numbers:
        return None
    height, width = source.dataset.cameras[source.cameras[0]]
    lens = trajectory.numbers[named.INTRINSICS][0] / (width, height, width, height)
    return tuple(lens.tolist()) if np.isfinite(lens).all() and lens[:2].all() else None


def _usual_angles(source: Demonstrations, rig: RigSpec, actions: Tensor) -> dict[str, float]:
    names, usual = rig.body.action_names, {}
    for name in source.entry.angles:
        if rig.meaning(name).kind in ("position", None):
            radians = 2 * math.pi / rig.turn(name)
            angles = actions[:, names.index(name)] * radians
            usual[name] = float(angles.sin().nansum().atan2(angles.cos().nansum())) / radians
    return usual
