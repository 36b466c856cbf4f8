"""The hands are quicker than the arms, and take fewer steps a second."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from crossmimic.envs.task import Task
from crossmimic.tasks.egocentric.logs import write_logs
from crossmimic.tasks.laundry.env import STANCE, LaundryEnv
from crossmimic.tasks.laundry.expert import LaundryExpert
from crossmimic.training.rollout import Rollout


def _write(task: str, folder: Path, rollouts: Iterable[Rollout], size: int) -> None:
    write_logs(STANCE.body(task), folder, rollouts, size, "Fold the shirt.")


ARMS = Task(
    LaundryEnv,
    max_steps=1100,
    size=96,
    expert=LaundryExpert,
    format="lerobot",
    write_dataset=_write,
)
HANDS = replace(ARMS, max_steps=360)
