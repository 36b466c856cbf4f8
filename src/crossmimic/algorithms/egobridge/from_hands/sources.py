"""Which plain videos show a hand that this robot can follow."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from crossmimic.algorithms.egobridge.data.demonstrations import Demonstrations
from crossmimic.algorithms.egobridge.data.domains import held_out_episodes
from crossmimic.algorithms.egobridge.data.prompts import known_tasks
from crossmimic.algorithms.egobridge.from_hands.arm import Arm, Array
from crossmimic.algorithms.egobridge.from_hands.attempts import Attempt, find_attempts
from crossmimic.algorithms.egobridge.from_hands.episodes import made_episodes, with_waypoints
from crossmimic.algorithms.egobridge.from_hands.retargeting import Retargeting
from crossmimic.algorithms.egobridge.from_video.footage import VideoSource
from crossmimic.core.errors import UserError
from crossmimic.data.conversion import complete
from crossmimic.data.dataset import Dataset
from crossmimic.data.selection import spread
from crossmimic.hands.tracking import could_show_hands
from crossmimic.training import console

Sources = list[Demonstrations | VideoSource]

MAX_ATTEMPTS = 1000
_GLANCED_AT, _MOST_NAMED = 5, 5
_UNKNOWN_ARM = (
    "To follow a hand, the target must be one arm whose gripper's place is known: an SO-100 or "
    "SO-101, one with x, y and z in its state, or one whose `urdf` is in a --mapping."
)


def with_hands(
    targets: list[Demonstrations], sources: Sources, held_out: float
) -> tuple[list[Demonstrations], Sources]:
    """Videos of a hand become the robot's episodes. Others stay, with a remark on why."""
    recorded = [each for each in sources if not isinstance(each, VideoSource)]
    videos = [
        replace(each, remark=_why_not(targets[0], each))
        for each in sources
        if isinstance(each, VideoSource)
    ]
    if all(each.remark for each in videos):
        return targets, [*recorded, *videos]
    for each in (each for each in videos if each.remark):
        raise UserError(f"{each.remark}The other videos show one. Leave these out.")
    datasets = [complete(each.dataset, each.cameras[:1]) for each in targets]
    if known_tasks(datasets):
        raise UserError(
            "The target has several tasks, and a hand's videos teach one. Choose its episodes, "
            "with --only."
        )
    # An episode that the policy is scored on must not reach it by way of a replay.
    held = held_out_episodes(datasets, held_out, ())
    kept = [each for number, each in enumerate(datasets[0].stored) if number not in held]
    models = replace(datasets[0], stored=kept)
    made = [retarget(targets[0], each.path, each.files, models) for each in videos]
    labelled = [with_waypoints(each, made[0]) for each in targets]
    return labelled, [*recorded, *map(made_episodes, made)]


def retarget(
    robot: Demonstrations, path: Path, files: Sequence[Path], models: Dataset | None = None
) -> Retargeting:
    """`models` are those of the robot's episodes that may be replayed. By default, all."""
    if (arm := Arm.of(robot)) is None:
        raise UserError(f"{robot.dataset.path}: {_UNKNOWN_ARM}")
    clicks, attempts = _clicks(robot, arm), _attempts(path, files)
    models = models or complete(robot.dataset, robot.cameras[:1])
    hands = Retargeting(replace(robot, dataset=models), arm, path, attempts, clicks)
    used = {id(each.attempt) for each in hands.matches}
    _name("the hand does not do as the robot does", [it for it in attempts if id(it) not in used])
    console.say(
        f"{path}: {len(used)} attempts of a hand become episodes of the robot. Its camera is "
        f"recovered to {hands.residual:.1%} of the picture's width."
    )
    return hands


def _why_not(robot: Demonstrations, source: VideoSource) -> str:
    files = [source.files[index] for index in spread(source.files, _GLANCED_AT)]
    files = [*filter(could_show_hands, files)]
    if files and Arm.of(robot) is None:
        return f"No hand is looked for in {source.path}. {_UNKNOWN_ARM} "
    return "" if any(map(find_attempts, files)) else f"No hand is found at work in {source.path}. "


def _attempts(path: Path, files: Sequence[Path]) -> list[Attempt]:
    attempts: list[Attempt] = []
    idle = []
    with console.progress_bar("Tracking hands", len(files), in_logs=True) as show:
        for done, file in enumerate(files, 1):
            attempts += (found := find_attempts(file))
            idle += [file] * (not found)
            if len(attempts) > MAX_ATTEMPTS:
                raise UserError(f"{path} has more than {MAX_ATTEMPTS} attempts. Give fewer.")
            if found and found[0].scenes.shape != attempts[0].scenes.shape:
                raise UserError(
                    f"{file} has another shape than {attempts[0].file}. Give each place of the "
                    "phone a folder of its own, as one more --source."
                )
            show(done)
    _name("no hand is seen at work", idle)
    return attempts


def _clicks(robot: Demonstrations, arm: Arm) -> tuple[Array, Array] | None:
    dataset, places, pixels = robot.dataset, [], []
    indices = {n if it.number is None else it.number: n for n, it in enumerate(dataset.stored)}
    for episode, step, *pixel in robot.entry.gripper_pixels:
        if (index := indices.get(episode)) is None or step >= dataset.lengths[index]:
            raise UserError(
                f"`gripper_pixels` has step {step} of episode {episode}, which is not among those "
                f"used of {dataset.path}. Count both from 0."
            )
        state, _ = dataset.vectors(index, dataset.numbers(index))
        places.append(arm.poses(state[[step]])[0][0])
        pixels.append(np.divide(pixel, dataset.cameras[robot.cameras[0]][1]))
    return (np.array(places), np.array(pixels)) if places else None


def _name(cause: str, left_out: Sequence[object]) -> None:
    if left_out:
        named = "; ".join(map(str, left_out[:_MOST_NAMED]))
        more = f"; and {len(left_out) - _MOST_NAMED} more" * (len(left_out) > _MOST_NAMED)
        console.warn(f"Left out, since {cause}: {named}{more}.")
