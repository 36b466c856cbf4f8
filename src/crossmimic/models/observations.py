"""From the dictionary that a robot's program gives a policy, to checked arrays."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel

from crossmimic.core.chunk_settings import ChunkSettings
from crossmimic.core.errors import UserError
from crossmimic.core.pictures import checked_frame, fit, without_padding
from crossmimic.core.types import Frames, Vector
from crossmimic.models.clients import PROMPT, STATE, prompt_of, renamed


class Inputs(BaseModel, frozen=True):
    """Keys as the target's dataset has them."""

    head: str
    wrists: tuple[str, ...] = ()
    mask: str | None = None
    """A picture that is bright where the head camera sees the arms."""
    state: dict[str, int] = {}
    """The width of each column."""
    poses: list[tuple[str, tuple[float, ...] | None]] = []
    """For each arm, the head camera's pose: its key, and its value unless the camera moves."""
    tasks: tuple[str, ...] = ()
    """What `prompt` chooses among. The state that is read ends in a number for each."""
    pictures: dict[str, tuple[int, int]] = {}
    """Each camera's height and width in training."""

    @property
    def cameras(self) -> tuple[str, ...]:
        return self.head, *self.wrists, *filter(None, [self.mask])

    @property
    def vectors(self) -> dict[str, int]:
        """The widths of those that must be given."""
        return self.state | {key: 7 for key, fixed in self.poses if fixed is None}

    def read(
        self, observation: Any, network: ChunkSettings, components: Sequence[str] = ()
    ) -> tuple[Frames, Vector, Vector]:
        """`components` name the state's, which LeRobot's robots report one by one."""
        given = renamed(observation, [*self.cameras, *self.vectors])
        if components and all(name in given for name in components):
            given.setdefault(STATE, [given[name] for name in components])
        if STATE in given and not self.state.keys() <= given.keys():
            state = checked_vector(given, STATE, sum(self.state.values()))
            ends = np.cumsum([*self.state.values()])
            given |= dict(zip(self.state, np.split(state, ends), strict=False))
        require_keys(given, [*self.cameras, *self.vectors])

        frames = [
            without_padding(checked_frame(given[key], key), self.pictures.get(key))
            for key in self.cameras
        ]
        parts = [checked_vector(given, key, width) for key, width in self.state.items()]
        poses = [_pose(given, key) if key in given else fixed for key, fixed in self.poses]
        return (
            np.stack([fit(frame, network.size, whole=network.sees_whole) for frame in frames]),
            np.concatenate([*parts, self._task(prompt_of(given))], dtype=np.float32),
            np.array(poses, np.float32).reshape(-1, 7),
        )

    def _task(self, prompt: Any) -> Vector:
        """One-hot, or NaN without a prompt. Case, spacing and a full stop do not matter."""
        if not self.tasks or prompt is None or not str(prompt):
            return np.full(len(self.tasks), np.nan, np.float32)
        for spelling in (str, _plain):
            matches = [spelling(task) == spelling(prompt) for task in self.tasks]
            if sum(matches) == 1:
                return np.array(matches, np.float32)
        known = ", ".join(map(repr, self.tasks))
        raise UserError(f"The {PROMPT} is {prompt!r}. This policy knows the tasks {known}.")


def _plain(text: object) -> str:
    return " ".join(str(text).casefold().split()).rstrip(".")


def require_keys(given: Any, keys: list[str]) -> None:
    if lacking := [key for key in keys if not isinstance(given, Mapping) or key not in given]:
        wanted = ", ".join(keys)
        raise UserError(f"The observation lacks {lacking[0]}. Give a dictionary with {wanted}.")


def checked_vector(given: Mapping[str, Any], key: str, width: int) -> Vector:
    try:
        values = np.asarray(given[key], np.float32).ravel()
    except (TypeError, ValueError, OverflowError) as error:
        raise UserError(f"{key} is not an array of numbers. Give {width} of them.") from error
    if len(values) != width or not np.isfinite(values).all():
        raise UserError(f"{key} is {values[:32]}. Give {width} finite numbers.")
    return values


def _pose(given: Mapping[str, Any], key: str) -> Vector:
    pose = checked_vector(given, key, 7)
    if abs(np.linalg.norm(pose[3:]) - 1) > 0.01:
        raise UserError(f"{key} is {pose}. Give x, y, z and a unit quaternion, scalar first.")
    return pose
