"""The tasks as Gymnasium environments."""

from typing import Any

import gymnasium
import mujoco
import numpy as np
from gymnasium.spaces import Box, Dict
from numpy.typing import NDArray

from crossmimic.envs.renderer import Renderer
from crossmimic.tasks.adroit import scene
from crossmimic.tasks.adroit.goals import GOALS

Observation = dict[str, NDArray[np.float64]]

_TICKS, _HAND_JOINTS = 5, 24
_STEPS_TO_HOLD = 25


class AdroitEnv(gymnasium.Env[Observation, NDArray[np.float32]]):
    """An action from -1 to 1 spans each servo's range.

    `agent_pos` holds the angles of the wrist and the fingers, which are the robot's sensors.
    `scene` holds the other joints with their speeds, and the task's landmarks.
    """

    metadata = {  # noqa: RUF012
        "render_modes": ["rgb_array"],
        "render_fps": 100,
        "static_camera": True,
        "sensors": ("agent_pos",),
    }

    def __init__(self, task: str, look: str, size: int, render_mode: str | None) -> None:
        self._goal, self._size, self.render_mode = GOALS[task], size, render_mode
        self.metadata = {**self.metadata, "task_weight": self._goal.weight}
        self._model = scene.build(self._goal, look)
        self._data = mujoco.MjData(self._model)
        self._renderer: Renderer | None = None
        first = self._model.joint("WRJ1").id
        self._in_hand = np.isin(range(self._model.nq), range(first, first + _HAND_JOINTS))

        self.action_space = Box(-1, 1, (self._model.nu,), np.float32)
        self.observation_space: Any = Dict(
            {key: Box(-1e3, 1e3, each.shape, np.float64) for key, each in self._observe().items()}
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self._model.body(self._goal.placed).pos = self.np_random.uniform(*self._goal.places)
        mujoco.mj_resetData(self._model, self._data)
        mujoco.mj_forward(self._model, self._data)
        self._held = 0
        return self._observe(), {}

    def step(
        self, action: NDArray[np.float32]
    ) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        low, high = self._model.actuator_ctrlrange.T
        self._data.ctrl = low + (np.clip(action, -1, 1) + 1.0) / 2 * (high - low)
        mujoco.mj_step(self._model, self._data, _TICKS)
        self._held += self._goal.is_at_goal(self._data)
        info = {"is_success": self._held > _STEPS_TO_HOLD}
        return self._observe(), self._goal.reward(self._data), False, False, info

    def render(self) -> Any:
        self._renderer = self._renderer or Renderer(self._model, self._size)
        return self._renderer.render(self._data, self._model.camera(scene.CAMERA).id)

    def close(self) -> None:
        if self._renderer is not None:
            self._renderer.close()
            self._renderer = None

    def _observe(self) -> Observation:
        data, others = self._data, ~self._in_hand
        rest = data.qpos[others], data.qvel[others], *self._goal.landmarks(data)
        return {"agent_pos": data.qpos[self._in_hand], "scene": np.concatenate(rest)}
