"""The robot's own episodes, which the hands' attempts are modelled on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial.transform import Rotation

from crossmimic.algorithms.egobridge.data.demonstrations import Demonstrations
from crossmimic.algorithms.egobridge.from_hands.arm import Arm, Array
from crossmimic.algorithms.egobridge.from_hands.pictures import shrunk
from crossmimic.core.errors import UserError
from crossmimic.core.types import Frames
from crossmimic.data.dataset import Numbers
from crossmimic.data.selection import spread

_MODELS, _SIDE, _LONGEST_SECONDS, _LEAST_WAY = 8, 160, 120, 0.05


@dataclass(frozen=True)
class Teleoperation:
    index: int
    numbers: Numbers
    state: Array
    actions: Array
    frames: Frames
    places: Array
    turns: Rotation
    grip: Array

    @classmethod
    def read(cls, robot: Demonstrations, index: int, arm: Arm) -> Self:
        dataset, name = robot.dataset, robot.dataset.stored[index].name
        if dataset.lengths[index] > _LONGEST_SECONDS * dataset.fps:
            raise UserError(
                f"{name} lasts over {_LONGEST_SECONDS} s. Record one attempt an episode."
            )
        state, actions = dataset.vectors(index, numbers := dataset.numbers(index))
        places, turns = arm.poses(state)
        if np.ptp(places, axis=0).max() < _LEAST_WAY:
            raise UserError(f"The gripper hardly moves in {name}. Leave it out, with --skip.")
        frames = np.stack([shrunk(each, _SIDE) for each in dataset.frames(index, robot.cameras[0])])
        return cls(index, numbers, state, actions, frames, places, turns, arm.grips(state))

    @property
    def way(self) -> Array:
        """How far the gripper has gone at each step."""
        return np.append(0, np.linalg.norm(np.diff(self.places, axis=0), axis=1).cumsum())

    def spread(self, count: int) -> Array:
        """Steps that are evenly apart along its way, so that a pause counts once."""
        return np.searchsorted(self.way, np.linspace(0, self.way[-1], count, endpoint=False))


def read_models(robot: Demonstrations, arm: Arm) -> list[Teleoperation]:
    return [Teleoperation.read(robot, index, arm) for index in spread(robot.dataset, _MODELS)]


def background(episodes: Sequence[Teleoperation]) -> Frames:
    """What the camera sees most of the time."""
    frames = np.concatenate([each.frames[each.spread(20)] for each in episodes])
    return np.asarray(np.median(frames, 0), np.uint8)
