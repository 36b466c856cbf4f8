"""The task, on MuJoCo."""

from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from crossmimic.core.errors import unknown_name
from crossmimic.tasks.drawer import scene
from crossmimic.tasks.egocentric.env import EgocentricEnv, Observation

STAGES = "grasp", "place", "shut"

_TOY_STARTS = (0.22, -0.12, -0.25), (0.30, 0.12, 0.25)
"""The least and the most x, y and yaw."""
_TIP_STARTS = (0.12, -0.16, 0.10), (0.20, -0.02, 0.18)
_LIFTED, _SHUT = 0.045, 0.015
# It shares no factor with a look's number of drawers, so seeds in a row go through them all.
_STRIDE = 7


class DrawerEnv(EgocentricEnv):
    """Each stage earns a point, once and in order: the toy is lifted, it lies in the drawer, and
    the drawer is shut on it.
    """

    def __init__(self, task: str, look: str, size: int, render_mode: str | None) -> None:
        if look not in scene.LOOKS:
            raise unknown_name("look", look, scene.LOOKS)
        self._look, body = scene.LOOKS[look], scene.STANCE.body(task)
        super().__init__(body, scene.xml(body, self._look), scene.OBJECTS, size, render_mode)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        model, data, random, cells = self._model, self._data, self.np_random, self._look.cells
        mujoco.mj_resetData(model, data)
        cell = cells[(random.integers(len(cells)) if seed is None else _STRIDE * seed) % len(cells)]
        for index, each in enumerate(scene.CELLS):
            model.geom(f"front{index}").rgba[3] = each != cell
        data.mocap_pos[model.body("opening").mocapid] = scene.centre(cell)
        data.joint("drawer").qpos = scene.PULLED + random.uniform(-0.005, 0.005)

        x, y, yaw = random.uniform(*_TOY_STARTS)
        data.joint("toy").qpos = x, y, scene.HALF_TOY, np.cos(yaw / 2), 0, 0, np.sin(yaw / 2)
        self._place_body({"right": random.uniform(*_TIP_STARTS)})
        self._points = 0
        return self._observe(), {}

    def step(
        self, action: NDArray[np.float32]
    ) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        self._move_body(action)
        observation, before = self._observe(), self._points
        depth, across, height = observation["toy"] - observation["drawer"]
        inside = 0 < depth < 0.14 and abs(across) < scene.HALF_WIDTH and -0.02 < height < 0.005
        shut = bool(self._data.joint("drawer").qpos[0] < _SHUT)
        reached = observation["toy"][2] > _LIFTED, inside, inside and shut, False
        while reached[self._points]:
            self._points += 1
        # Nothing opens a drawer again, so shutting it ends the episode either way.
        info = {"is_success": self._points == len(STAGES)}
        return observation, float(self._points - before), shut, False, info

    def _observe(self) -> Observation:
        observation = self._observe_body()
        return observation | {name: self._data.body(name).xpos.copy() for name in scene.OBJECTS}
