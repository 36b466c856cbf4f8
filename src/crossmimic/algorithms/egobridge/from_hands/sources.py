"""Which plain videos show a hand that this robot can follow."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from crossmimic.algorithms.egobridge.data.demonstrations import Demonstrations
from crossmimic.algorithms.egobridge.from_hands.arm import Arm
from crossmimic.algorithms.egobridge.from_hands.attempts import Attempt, find_attempts
from crossmimic.algorithms.egobridge.from_hands.retargeting import Retargeting
from crossmimic.algorithms.egobridge.from_video.footage import VideoSource
from crossmimic.core.errors import UserError
from crossmimic.data.selection import spread
from crossmimic.hands.tracking import could_show_hands
from crossmimic.training import console

Sources = list[Demonstrations | VideoSource]

MAX_ATTEMPTS = 1000
_GLANCED_AT, _MOST_NAMED = 5, 5
UNKNOWN_ARM = (
    "To follow a hand, the target must be one arm whose gripper's place is known: an SO-100 or "
    "SO-101, one with x, y and z in its state, or one whose `urdf` is in a --mapping."
)


def with_hands(
    targets: list[Demonstrations], sources: Sources
) -> tuple[list[Demonstrations], Sources]:
    """Videos of a hand become the robot's episodes. Others stay, with a remark on why."""
    videos = [each for each in sources if isinstance(each, VideoSource)]
    recorded = [each for each in sources if not isinstance(each, VideoSource)]
    videos = [replace(each, remark=_why_not(targets[0], each)) for each in videos]
    if all(each.remark for each in videos):
        return targets, [*recorded, *videos]
    for each in (each for each in videos if each.remark):
        raise UserError(f"{each.remark}The other videos show one. Leave these out.")
    made = [retarget(targets[0], each.path, each.files) for each in videos]
    return [*map(made[0].labelled, targets)], [*recorded, *(each.demonstrations() for each in made)]


def _why_not(robot: Demonstrations, source: VideoSource) -> str:
    files = [source.files[index] for index in spread(source.files, _GLANCED_AT)]
    files = [*filter(could_show_hands, files)]
    if files and Arm.of(robot) is None:
        return f"No hand is looked for in {source.path}. {UNKNOWN_ARM} "
    return "" if any(map(find_attempts, files)) else f"No hand is found at work in {source.path}. "


def retarget(robot: Demonstrations, path: Path, files: Sequence[Path]) -> Retargeting:
    if (arm := Arm.of(robot)) is None:
        raise UserError(f"{robot.dataset.path}: {UNKNOWN_ARM}")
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
    retargeting = Retargeting(robot, arm, path, attempts)
    _name("no hand is seen at work", idle)
    _name("the hand does not move as the robot does", retargeting.left_out)
    return retargeting


def _name(cause: str, left_out: Sequence[object]) -> None:
    if left_out:
        more = f"; and {len(left_out) - _MOST_NAMED} more" * (len(left_out) > _MOST_NAMED)
        console.warn(
            f"Left out, since {cause}: {'; '.join(map(str, left_out[:_MOST_NAMED]))}{more}."
        )
