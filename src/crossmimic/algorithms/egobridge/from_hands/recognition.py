"""Which of the robot's tasks a hand's videos show, by their scene and their motion."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from crossmimic.algorithms.egobridge.from_hands.attempts import Attempt
from crossmimic.algorithms.egobridge.from_hands.camera import Motion
from crossmimic.algorithms.egobridge.from_hands.matching import Moments
from crossmimic.algorithms.egobridge.from_hands.registration import Registration
from crossmimic.algorithms.egobridge.from_hands.teleoperation import Teleoperation, background
from crossmimic.core.errors import UserError
from crossmimic.data.selection import spread

_ATTEMPTS = 20
# Every other task must fit worse by this factor.
_CLEARLY = 1.2


def shown_task(
    path: Path, attempts: Sequence[Attempt], tasks: Mapping[str, Sequence[Teleoperation]]
) -> str:
    some = [attempts[index] for index in spread(attempts, _ATTEMPTS)]
    misfits = {task: _misfit(some, episodes) for task, episodes in tasks.items()}
    best, second, *_ = sorted(misfits, key=misfits.__getitem__)
    if misfits[second] < _CLEARLY * misfits[best]:
        raise UserError(
            f"{path} could show either of the target's tasks {best!r} and {second!r}. Give each "
            "task's videos a folder of their own, and name its `task` in a --mapping."
        )
    return best


def _misfit(attempts: Sequence[Attempt], episodes: Sequence[Teleoperation]) -> float:
    view, slopes = Registration.fit(attempts, background(episodes)), Motion(episodes).rough_slopes()
    matches = Moments(episodes, lambda places: places @ slopes.T).warp(attempts, view)
    return float(np.median([each.cost for each in matches])) / max(view.likeness, 1e-3)
