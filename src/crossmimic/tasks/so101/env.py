"""The task, on MuJoCo."""

from pathlib import Path
from typing import Any

import gymnasium
import jinja2
import mujoco
import numpy as np
from gymnasium.spaces import Box, Dict

from crossmimic.core.errors import unknown_name
from crossmimic.core.types import Body, Vector
from crossmimic.envs.renderer import Renderer
from crossmimic.tasks.hand.stage import CORNER, Stage, View
from crossmimic.tasks.so101 import arm

Observation = dict[str, arm.Array]

FPS, HALF_CUBE, HALF_TRAY, TRAY = 30, 0.0125, 0.04, (0.19, 0.15)
OPEN = 45.0

# The least and the most x, y, and height or yaw from facing the arm.
_CUBE_STARTS = (0.18, -0.1, -0.3), (0.26, 0.06, 0.3)
_JAW_STARTS = (0.16, -0.02, 0.06), (0.2, 0.06, 0.075)
_VIEW = View((0.2126, 0.011, 0.0381), 0.4743, azimuth=123.69, elevation=-37.98, fovy=36)
"""The scene's camera."""
_NAMES = tuple(f"{joint}.pos" for joint in arm.JOINTS)


class PickEnv(gymnasium.Env[Observation, Vector]):
    """Actions are the joints' goals. A learned policy reads the camera and `agent_pos`.

    The episode earns 1, and ends, when the cube is let go in the tray. In the `corner`, the
    cube starts near the base and far from the tray.
    """

    metadata = {  # noqa: RUF012
        "render_modes": ["rgb_array"],
        "render_fps": FPS,
        "static_camera": True,
        "camera": "observation.images.front",
        "task": "Put the cube in the tray",
        "body": Body("so101_follower", _NAMES, _NAMES),
    }

    def __init__(
        self, task: str, look: str, size: int, render_mode: str | None, corner: bool = False
    ) -> None:
        if look != "default":
            raise unknown_name("look", look, ["default"])
        scene = jinja2.Template(Path(__file__).with_name("scene.xml.jinja").read_text("utf-8"))
        self._xml = scene.render(
            joints=arm.JOINTS, tray=TRAY, half_tray=HALF_TRAY, half_cube=HALF_CUBE
        )
        self._model, self._corner = mujoco.MjModel.from_xml_string(self._xml), corner
        self._data, self._size, self.render_mode = mujoco.MjData(self._model), size, render_mode
        self._renderer: Renderer | None = None
        self.action_space = Box(*arm.from_radians(self._model.actuator_ctrlrange.T).astype("f"))
        self.observation_space: Any = Dict(
            agent_pos=Box(-180, 180, (6,), np.float64), cube=Box(-9, 9, (3,), np.float64)
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        mujoco.mj_resetData(self._model, data := self._data)
        low, high = np.array(_CUBE_STARTS)
        if self._corner:
            high[:2] = low[:2] + CORNER * (high - low)[:2]
        x, y, yaw = self.np_random.uniform(low, high, 3)
        yaw += np.arctan2(y, x - arm.PAN_AXIS[0])
        data.joint("cube").qpos = x, y, HALF_CUBE, np.cos(yaw / 2), 0, 0, np.sin(yaw / 2)
        data.qpos[:6] = arm.to_radians(arm.reaching(self.np_random.uniform(*_JAW_STARTS), OPEN))
        return self._observe(), {}

    def step(self, action: Vector) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        self._data.ctrl = arm.to_radians(np.asarray(action, np.float64))
        mujoco.mj_step(self._model, self._data, round(1 / FPS / self._model.opt.timestep))
        seen = self._observe()
        is_inside = np.abs(seen["cube"][:2] - TRAY).max() < HALF_TRAY and seen["cube"][2] < 0.016
        done = bool(is_inside and seen["agent_pos"][-1] > 0.8 * OPEN)
        return seen, float(done), done, False, {"is_success": done}

    def render(self) -> Any:
        self._renderer = self._renderer or Renderer(self._model, self._size)
        return self._renderer.render(self._data)

    def close(self) -> None:
        if self._renderer is not None:
            self._renderer.close()
            self._renderer = None

    @property
    def stage(self) -> Stage:
        data = self._data
        return Stage(
            mujoco.MjSpec.from_string(self._xml),
            data,
            _VIEW,
            arm="shoulder",
            pinch=lambda: data.site("pinch").xpos.copy(),
            opening=lambda: 0.015 + 0.07 * data.qpos[5],
            wobble=np.array([0.4, 0.4, 0.4, 0.4, 0, 0]),
        )

    def _observe(self) -> Observation:
        mujoco.mj_fwdPosition(self._model, data := self._data)
        return {"agent_pos": arm.from_radians(data.qpos[:6]), "cube": data.body("cube").xpos.copy()}
