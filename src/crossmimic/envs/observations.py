"""The sensors and the rewards that an environment offers a learner, by name."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from crossmimic.core.errors import UserError
from crossmimic.core.types import Vector
from crossmimic.envs.scene import Env

REWARD = "reward"
"""What `step` returns. Other rewards are entries of its `info`."""
_WHOLE = "observation"


def sensors(env: Env, observation: Any) -> dict[str, Vector]:
    """A dictionary's entries, or else the whole observation, flat and without pictures."""
    space = env.observation_space
    if not isinstance(space, spaces.Dict):
        space, observation = spaces.Dict({_WHOLE: space}), {_WHOLE: observation}
    flat = {key: _numbers(space[key], observation[key]) for key in space}
    return {key: each for key, each in flat.items() if each.size}


def sensor_columns(env: Env, names: Sequence[str]) -> dict[str, range]:
    """Where each of these sensors lies in the state, which is all of them in a row."""
    columns, start = {}, 0
    for key, each in sensors(env, env.observation_space.sample()).items():
        columns[key], start = range(start, start + each.size), start + each.size
    for name in names:
        _require("sensor", name, [*columns])
    return {name: columns[name] for name in names}


def read_reward(name: str, reward: Any, info: dict[str, Any]) -> float:
    offered = {key: each for key, each in info.items() if isinstance(each, numbers.Real | np.bool_)}
    offered[REWARD] = reward
    _require("reward", name, [*offered])
    return float(offered[name])


def _require(kind: str, name: str, offered: list[str]) -> None:
    if name not in offered:
        listed = ", ".join(map(str, offered)) or "none"
        raise UserError(f"The environment has no {kind} {name!r}. It offers: {listed}.")


def _numbers(space: spaces.Space[Any], observation: Any) -> Vector:
    if isinstance(space, spaces.Dict):
        return np.concatenate([_numbers(space[key], observation[key]) for key in space])
    if isinstance(space, spaces.Tuple):
        return np.concatenate(list(map(_numbers, space, observation)))
    is_picture = isinstance(space, spaces.Box) and space.dtype == np.uint8 and len(space.shape) > 1
    return np.asarray([] if is_picture else spaces.flatten(space, observation), np.float32)
