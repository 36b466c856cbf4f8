"""What simulators, policies, learners and loops pass to one another."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from torch import Tensor

Frames = NDArray[np.uint8]
"""RGB pictures, (..., height, width, 3)."""

Vector = NDArray[np.float32]

Metrics = dict[str, float]

Tree = dict[str, Any]
"""Tensors in nested dictionaries with string keys."""


@dataclass(frozen=True)
class Episode:
    """Timestamped observations. A video is an episode without actions."""

    timestamps: NDArray[np.float64]
    """Seconds since the first observation, (T,)."""
    observations: Mapping[str, NDArray[Any]]
    """Arrays of length T by name. A video has `camera`, (T, height, width, 3)."""
    actions: Vector | None = None
    """(T, components). Action t follows observation t."""
    rewards: Vector | None = None
    action_names: tuple[str, ...] = ()
    task: str = ""

    def __len__(self) -> int:
        return len(self.timestamps)


@dataclass(frozen=True)
class Body:
    """Who acted. Datasets of one body share their normalisation."""

    name: str = ""
    action_names: tuple[str, ...] = ()
    state_names: tuple[str, ...] = ()
    """The components of the proprioception."""
    view_width: float | None = None
    """If its camera is a `kinematics.projection.TopView`, that view's width."""


ActionKind = Literal["position", "change", "velocity"]


@dataclass(frozen=True)
class ActionMeaning:
    """What one component of an action commands. None stands for what nothing decides."""

    kind: ActionKind | None = None
    unit: str | None = None
    measured: int | None = None
    """The component of the state that it moves. A position has the same unit and zero."""


def unnamed(count: int) -> tuple[str, ...]:
    """Names for columns that have none. They meet only those of a vector of the same length."""
    return tuple(f"{column + 1} of {count}" for column in range(count))


@dataclass(frozen=True)
class Step:
    """What a simulator shows after a reset or a decision."""

    frame: Frames | None
    state: Vector
    """Empty where the environment observes only pictures."""
    reward: float = 0.0
    terminated: bool = False
    truncated: bool = False
    control_steps: int = 0
    joints: Vector | None = None
    """Their positions and velocities, where MuJoCo simulates them."""


class Policy(Protocol):
    """Raw observations in, actions in the environment's own units out."""

    action_dim: int
    state_dim: int
    """The length of the state that it reads, which may be 0."""

    @property
    def observes(self) -> str:
        """`pixels` is a frame and `state` a vector. Names with a `+` are dictionaries."""

    def reset(self) -> None:
        """Forget the episode so far."""

    def act(self, observation: Any) -> Vector:
        """Call once per control step."""

    def save(self, path: Path) -> None: ...


class Learner(Protocol):
    """What a training loop drives."""

    @property
    def policy(self) -> Policy: ...

    def update(self, step: int) -> Mapping[str, Tensor]:
        """Returns numbers for the curve, still on the device."""

    def diagnose(self, metrics: Metrics) -> list[str]:
        """Warnings in plain words, from the mean of recent metrics."""

    def snapshot(self) -> Tree: ...

    def restore(self, snapshot: Tree) -> None: ...
