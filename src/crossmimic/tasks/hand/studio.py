"""Film a hand that does what the hidden robot does, at its own pace and by its own way."""

from collections.abc import Iterator
from typing import Any

import mujoco
import numpy as np
import torch
from scipy import ndimage
from scipy.interpolate import make_interp_spline
from scipy.spatial.transform import Rotation

from crossmimic.core.errors import UserError
from crossmimic.core.types import Frames, Policy
from crossmimic.envs.scene import Env
from crossmimic.tasks.hand.phone import Phone
from crossmimic.tasks.hand.puppet import Puppet
from crossmimic.tasks.hand.stage import Array, Stage, hide, within

_TRIES, _MOST_STEPS = 20, 1000
# In seconds: how long an attempt may take, and the stillness at each end.
_DURATIONS, _IDLE = (1.8, 2.8), 0.15
# In metres: the spread of its starts, the most that it arcs, and its tremor.
_START, _ARC, _TREMOR = 0.025, 0.03, 0.0015
# Roll, pitch and yaw in degrees. It comes from the camera's right, with the thumb towards it.
_POSTURE, _SWAY = np.array([-25, 25, 70]), 6
_SHOWN = "geom_xpos", "geom_xmat", "site_xpos"


class Studio:
    fps = 30

    def __init__(self, env: Env, expert: Policy, size: int, seed: int) -> None:
        self._env, self._expert = env, expert
        self._stage: Stage = env.get_wrapper_attr("stage")
        self._puppet = Puppet(self._stage.spec)
        self._model = model = self._stage.spec.compile()
        self._data = mujoco.MjData(model)
        hide(model, within(model, self._stage.arm))
        self._phone = Phone(model, self._stage.view, size, np.random.default_rng(seed))
        self.close = self._phone.close

    def film(self, seed: int) -> Iterator[Frames]:
        random = np.random.default_rng(seed)
        take = self._take(seed, random)
        count = round(random.uniform(*_DURATIONS) * self.fps)
        steps = np.pad(_pace(take, count, random), round(_IDLE * self.fps), "edge")
        at = {key: make_interp_spline(range(len(it)), it, 1)(steps) for key, it in take.items()}
        pinch = at["pinch"] + _detour(take["pinch"], steps, random)
        pinch += _TREMOR * _noise(len(steps), 3, 1.5, random)
        angles = _POSTURE + _SWAY * _noise(len(steps), 3, self.fps, random)
        angles[:, 2] += self._stage.view.azimuth
        self._phone.begin(random)
        for row, turn in enumerate(Rotation.from_euler("xyz", angles, degrees=True)):
            self._puppet.pose(self._model, self._data, pinch[row], at["opening"][row], turn)
            for key in _SHOWN:
                getattr(self._data, key)[: at[key].shape[1]] = at[key][row]
            mujoco.mj_camlight(self._model, self._data)
            yield self._phone.frame(self._data)

    def _take(self, seed: int, random: np.random.Generator) -> dict[str, Array]:
        """The scene at each step of an episode. A person does not keep a failed one."""
        env, stage = self._env, self._stage
        for _ in range(_TRIES):
            observation, _ = env.reset(seed=int(random.integers(2**32, 2**33)))
            self._expert.reset()
            moments: list[dict[str, Any]] = []
            with torch.random.fork_rng([]):
                torch.default_generator.manual_seed(seed)
                for stray in stage.wobble * _noise(_MOST_STEPS, len(stage.wobble), 8, random):
                    shown = {key: getattr(stage.data, key).copy() for key in _SHOWN}
                    moments.append({**shown, "pinch": stage.pinch(), "opening": stage.opening()})
                    action = self._expert.act(observation) + stray.astype(np.float32)
                    observation, _, terminated, truncated, info = env.step(action)
                    if terminated or truncated:
                        break
            if info["is_success"]:
                return {key: np.array([each[key] for each in moments]) for key in moments[0]}
        raise UserError(
            f"The expert failed {_TRIES} times in a row. Give a better one as --expert."
        )


def _pace(take: dict[str, Array], count: int, random: np.random.Generator) -> Array:
    """The robot's step at each frame. A hand crosses quickly, and slows where its way bends."""
    moves = np.diff(ndimage.gaussian_filter1d(take["pinch"], 2, 0, mode="nearest"), axis=0)
    lengths = np.linalg.norm(moves, axis=1)
    bends = np.linalg.norm(np.gradient(moves, axis=0), axis=1)
    effort = 1 + lengths / lengths.mean() + bends / bends.mean() / 2
    effort *= np.exp(0.3 * _noise(len(effort), 1, len(effort) / 8, random)[:, 0])
    time = np.linspace(0, 1, count)
    eased = (time + time**2 * (3 - 2 * time)) / 2
    spent = np.append(0, effort.cumsum())
    return np.asarray(np.interp(eased * effort.sum(), spent, np.arange(len(spent))))


def _detour(path: Array, steps: Array, random: np.random.Generator) -> Array:
    """It starts elsewhere, and arcs to where the gripper first comes low."""
    fallen = np.maximum.accumulate(path[:, 2]) - path[:, 2]
    arrival = max(int(np.argmax(fallen >= 0.9 * fallen.max())), len(path) // 4)
    left = (1 - steps[:, None] / min(arrival, len(path) // 2)).clip(0)
    arc = random.uniform((-_ARC / 2, -_ARC / 2, 0), (_ARC / 2, _ARC / 2, _ARC))
    return np.asarray(left * _START * random.standard_normal(3) + np.sin(np.pi * left) ** 2 * arc)


def _noise(count: int, columns: int, smoothness: float, random: np.random.Generator) -> Array:
    """Of unit spread."""
    margin = int(4 * smoothness) + 1
    white = random.standard_normal((count + 2 * margin, columns))
    smooth = ndimage.gaussian_filter1d(white, smoothness, 0)[margin:-margin]
    return np.asarray(smooth * np.sqrt(2 * np.sqrt(np.pi) * smoothness))
