"""Which observations a policy answers, and how fast its commands may change, in real units."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from crossmimic.core.errors import ImpossibleObservation
from crossmimic.core.pictures import blankness
from crossmimic.core.types import Frames, Vector


class ActionLimit(BaseModel, frozen=True):
    """Of one component."""

    step: float | None = None
    """The most that it changes from one command to the next."""
    measured: int | None = None
    """Of a position: the component of the state that follows it."""
    lead: float = 0
    """How far the command may be ahead of that."""
    bounds: tuple[float, float] | None = None
    """Of a change or a velocity, which starts from 0."""
    is_switch: bool = False
    """It crosses its range at once, as some grippers do, so no value between is wanted."""


class Limits(BaseModel, frozen=True):
    actions: list[ActionLimit]
    state: list[tuple[float, float] | None]
    """The range of each component in training, where it is known."""
    least_size: float = 0
    """The least `size_of` a state in training, where that stayed well above 0."""
    blanks: list[set[str]]
    """For each camera, the kinds of blank picture that training saw."""

    def check_pictures(self, frames: Frames, cameras: Sequence[str]) -> None:
        for frame, camera, seen in zip(frames, cameras, self.blanks, strict=False):
            if (kind := blankness(frame)) and kind not in seen:
                raise ImpossibleObservation(
                    f"The picture of {camera} is {kind}, and none was in training. Check that "
                    "camera's cable, cover and exposure."
                )

    def check_state(self, state: Vector, names: Sequence[str]) -> None:
        if not (known := [column for column, each in enumerate(self.state) if each]):
            return
        low, high = np.array([self.state[column] for column in known]).T
        state, names = state[known], [names[column] for column in known]
        outside = np.maximum(low - state, state - high) / _margins(low, high)
        # Zeros and radians lie well inside the wide margins of a state in degrees.
        is_shrunk = size_of(state) < self.least_size / 8
        is_unread = not state.any() and outside.max() > 0.05
        if outside.max() > 1 or is_shrunk or is_unread:
            worst = int(outside.argmax() if outside.max() > 0 else np.abs(low + high).argmax())
            raise ImpossibleObservation(
                f"The state is unlike any in training: {names[worst]} is {state[worst]:.4g}, and "
                f"was trained from {low[worst]:.4g} to {high[worst]:.4g}. Send measured values in "
                "the dataset's units and order, and start the robot where a demonstration starts."
            )


def size_of(states: NDArray[np.floating]) -> NDArray[np.floating]:
    """A typical component's magnitude. A gripper or two in other units do not change it."""
    return np.asarray(np.quantile(np.abs(states), 0.6, axis=-1, method="nearest"))


def _margins(low: NDArray[np.float64], high: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each component's own range or, since a resting joint may rest elsewhere, a moving one's."""
    ranges = high - low
    moving = ranges[ranges > 0] if ranges.any() else np.maximum(np.abs(high), 1)
    usual = max(np.quantile(moving, 0.75, method="lower"), moving.max() / 50)
    # A few short episodes show little of where a robot may be.
    usual = max(usual, np.median(np.abs(low + high)) / 4)
    return np.asarray(np.maximum(ranges, usual))
