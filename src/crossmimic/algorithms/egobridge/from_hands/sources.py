"""Which plain videos show a hand that this robot can follow."""

import itertools
from collections import defaultdict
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
from crossmimic.algorithms.egobridge.from_hands.recognition import shown_task
from crossmimic.algorithms.egobridge.from_hands.retargeting import Retargeting
from crossmimic.algorithms.egobridge.from_hands.teleoperation import read_models
from crossmimic.algorithms.egobridge.from_video.footage import VideoSource
from crossmimic.core.errors import UserError, unknown_name
from crossmimic.data.conversion import complete
from crossmimic.data.dataset import Dataset
from crossmimic.data.selection import spread
from crossmimic.hands.tracking import could_show_hands
from crossmimic.training import console

Sources = list[Demonstrations | VideoSource]
_Models = dict[str | None, tuple[Demonstrations, Dataset]]
"""By task, or under None without prompts: a target, and its episodes that may be replayed."""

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
    made = retarget_by_task(targets, videos, held_out)
    labelled = [with_waypoints(each, dict(reversed(made))) for each in targets]
    return labelled, [*recorded, *(made_episodes(hands) for _, hands in made)]


def retarget_by_task(
    targets: Sequence[Demonstrations], videos: Sequence[VideoSource], held_out: float = 0
) -> list[tuple[str | None, Retargeting]]:
    """Each source is modelled on the robot's episodes of the task that it shows."""
    _arm(targets[0])
    models, made = _models(targets, held_out), []
    for each in videos:
        attempts = _attempts(each.path, each.files)
        task = _task_of(each, attempts, models)
        made.append((task, retarget(*models[task], each.path, attempts)))
    return made


def retarget(
    robot: Demonstrations, models: Dataset, path: Path, attempts: Sequence[Attempt]
) -> Retargeting:
    """`models` are those of the robot's episodes that may be replayed."""
    arm = _arm(robot)
    hands = Retargeting(replace(robot, dataset=models), arm, path, attempts, _clicks(robot, arm))
    used = {id(each.attempt) for each in hands.matches}
    _name("the hand does not do as the robot does", [it for it in attempts if id(it) not in used])
    console.say(
        f"{path}: {len(used)} attempts of a hand become episodes of the robot. Its camera is "
        f"recovered to {hands.residual:.1%} of the picture's width."
    )
    return hands


def _models(targets: Sequence[Demonstrations], held_out: float) -> _Models:
    datasets = [complete(each.dataset, each.cameras[:1]) for each in targets]
    tasks, numbers = known_tasks(datasets), itertools.count()
    # An episode that the policy is scored on must not reach it by way of a replay.
    held, models = held_out_episodes(datasets, held_out, tasks), _Models()
    for robot, dataset in zip(targets, datasets, strict=True):
        by_task = defaultdict(list)
        for index, stored in enumerate(dataset.stored):
            if next(numbers) not in held:
                by_task[dataset.tasks(index)[0] if tasks else None].append(stored)
        for task, kept in by_task.items():
            models.setdefault(task, (robot, replace(dataset, stored=kept)))
    return models


def _task_of(source: VideoSource, attempts: Sequence[Attempt], models: _Models) -> str | None:
    if len(models) == 1:
        return next(iter(models))
    if source.task is not None:
        if source.task not in models:
            raise unknown_name("task", source.task, filter(None, models))
        return source.task
    episodes = {
        str(task): read_models(replace(robot, dataset=kept), _arm(robot))
        for task, (robot, kept) in models.items()
    }
    task = shown_task(source.path, attempts, episodes)
    console.say(f"{source.path} shows the task {task!r}. `task` in a --mapping overrides this.")
    return task


def _arm(robot: Demonstrations) -> Arm:
    if (arm := Arm.of(robot)) is None:
        raise UserError(f"{robot.dataset.path}: {_UNKNOWN_ARM}")
    return arm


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
