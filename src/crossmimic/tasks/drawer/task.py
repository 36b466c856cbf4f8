"""The hand is quicker than the arm, and takes fewer steps a second."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from crossmimic.envs.task import Task
from crossmimic.tasks.drawer import scene
from crossmimic.tasks.drawer.env import DrawerEnv
from crossmimic.tasks.drawer.expert import DrawerExpert
from crossmimic.tasks.egocentric.bodies import Array
from crossmimic.tasks.egocentric.logs import write_logs
from crossmimic.training.rollout import Rollout

DRAWER = "next.drawer"
"""A dataset's label of the open drawer's row and column."""


def _write(task: str, folder: Path, rollouts: Iterable[Rollout], size: int) -> None:
    prompt = "Put the toy into the open drawer, and shut it."
    write_logs(scene.STANCE.body(task), folder, rollouts, size, prompt, _label)


def _label(played: Rollout) -> dict[str, Array]:
    front = played.observations[0]["drawer"]
    cell = min(scene.CELLS, key=lambda each: abs(scene.centre(each) - front)[1:].sum())
    return {DRAWER: np.tile(cell, (len(played.rewards), 1))}


ARM = Task(
    DrawerEnv, max_steps=750, size=96, expert=DrawerExpert, format="lerobot", write_dataset=_write
)
HAND = replace(ARM, max_steps=240)
