"""From a policy's plans to commands that may be sent to a robot."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crossmimic.core.errors import UserError
from crossmimic.core.types import Vector
from crossmimic.kinematics.rotations import Rotations
from crossmimic.models.limits import Limits

EXECUTED = "executed"
"""In an observation: how many steps of the last chunk were carried out, if not the usual number."""


@dataclass(frozen=True)
class Chunk:
    actions: Vector
    """(steps, components)."""
    limited: NDArray[np.bool_]
    """Where a limit changed the plan."""


class Controller:
    """Each chunk fades in over the rest of the last, and then passes the limits step by step.

    `plan` gives an observation's chunk and its state.
    """

    def __init__(
        self,
        plan: Callable[[Any], tuple[Vector, Vector]],
        limits: Limits,
        rotations: Rotations,
        executed: int,
    ) -> None:
        self._plan, self._rotations, self._executed = plan, rotations, executed
        actions = limits.actions
        self._steps = np.array(
            [np.inf if each.step is None else each.step for each in actions], "f"
        )
        self._leads = np.array([each.lead for each in actions], "f")
        self._measured = [-1 if each.measured is None else each.measured for each in actions]
        self._is_rate = np.array([each.bounds is not None for each in actions])
        self._low, self._high = np.array([it.bounds or (-np.inf, np.inf) for it in actions], "f").T
        self._is_switch = np.array([each.is_switch for each in actions])
        self.reset()

    def reset(self) -> None:
        """The next chunk starts from the measured state."""
        self._last: Vector | None = None

    def chunk(self, observation: Any) -> Chunk:
        plan, state = self._plan(observation)
        measured = self._rotations.near(
            np.append(state, np.float32("nan"))[self._measured], plan[0]
        )
        if self._last is None:
            start = np.where(self._is_rate, 0, np.where(np.isnan(measured), plan[0], measured))
        else:
            done = self._steps_done(observation, len(self._last))
            last = self._rotations.near(self._last[done - 1 :], plan[0])
            # A robot that is blocked, or was moved, must not be snapped to an old command.
            slack = (self._leads - self._steps).clip(0)
            is_behind = np.abs(last[0] - measured) > self._leads
            start = np.where(is_behind, last[0].clip(measured - slack, measured + slack), last[0])
            plan = self._blended(plan, last[1:], fades=~(is_behind | self._is_switch))
        commands = np.empty_like(plan)
        for step, wanted in enumerate(plan.clip(self._low, self._high)):
            commands[step] = start = wanted.clip(start - self._steps, start + self._steps)
        self._last = self._rotations.normalised(commands)
        return Chunk(self._last.copy(), commands != plan)

    def _steps_done(self, observation: Any, most: int) -> int:
        done = observation.get(EXECUTED, min(self._executed, most))
        if not isinstance(done, int | np.integer) or not 1 <= done <= most:
            raise UserError(f"{EXECUTED} is {done!r}. Give a number of steps from 1 to {most}.")
        return int(done)

    def _blended(self, plan: Vector, rest: Vector, fades: NDArray[np.bool_]) -> Vector:
        count = min(len(rest), self._executed // 4)
        old_share = np.arange(count, 0, -1, dtype=np.float32)[:, None] / (count + 1) * fades
        faded = plan[:count] + old_share * (rest[:count] - plan[:count])
        return np.concatenate([faded, plan[count:]])
