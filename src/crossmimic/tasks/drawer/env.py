"""The task, on MuJoCo."""

from typing import Any

import gymnasium
import mujoco
import numpy as np
from gymnasium.spaces import Box, Dict
from numpy.typing import NDArray

from crossmimic.core.errors import unknown_name
from crossmimic.core.types import Frames
from crossmimic.envs.renderer import Renderer
from crossmimic.tasks.drawer import scene
from crossmimic.tasks.drawer.bodies import ArmBody, HandBody

Observation = dict[str, NDArray[np.float64]]

STAGES = "grasp", "place", "shut"

_TOY_STARTS = (0.22, -0.12, -0.25), (0.30, 0.12, 0.25)
"""The least and the most x, y and yaw."""
_TIP_STARTS = (0.12, -0.16, 0.10), (0.20, -0.02, 0.18)
_LIFTED, _SHUT = 0.045, 0.015
# It shares no factor with a look's number of drawers, so seeds in a row go through them all.
_STRIDE = 7


class DrawerEnv(gymnasium.Env[Observation, NDArray[np.float32]]):
    """The action is where the servos are drawn to, and last the fingers' opening from 0 to 1.

    Each stage earns a point, once and in order: the toy is lifted, it lies in the drawer, and the
    drawer is shut on it. A learned policy reads the cameras and `agent_pos`; the rest of an
    observation is for the demonstrator and the recorder.
    """

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(self, task: str, look: str, size: int, render_mode: str | None) -> None:
        if look not in scene.LOOKS:
            raise unknown_name("look", look, scene.LOOKS)
        self._look, self._size, self.render_mode = scene.LOOKS[look], size, render_mode
        self._body = ArmBody() if task == scene.ARM else HandBody()
        self._model = mujoco.MjModel.from_xml_string(scene.model_xml(task, self._look))
        self._data = mujoco.MjData(self._model)
        self._renderer: Renderer | None = None
        self._ticks = round(1 / self._body.fps / self._model.opt.timestep)

        self.metadata = {
            **self.metadata,
            "render_fps": self._body.fps,
            "static_camera": task == scene.ARM,
            "body": self._body.names,
            "wrist_cameras": self._body.wrist_cameras,
        }
        self.action_space = Box(*self._model.actuator_ctrlrange.T.astype(np.float32))
        widths = {"agent_pos": self._model.nu, "drawer": 3, "head": 7, "tip": 7, "toy": 3}
        self.observation_space: Any = Dict(
            {key: Box(-100, 100, (width,), np.float64) for key, width in widths.items()}
        )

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
        joints = self._body.begin(random.uniform(*_TIP_STARTS), random)
        data.qpos[model.jnt_qposadr[model.actuator_trnid[:-1, 0]]] = joints
        data.joint("finger").qpos = data.joint("thumb").qpos = model.joint("finger").range[1]
        self._points = 0
        return self._observe(), {}

    def step(
        self, action: NDArray[np.float32]
    ) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        self._data.ctrl = action
        mujoco.mj_step(self._model, self._data, self._ticks)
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

    def render(self) -> Any:
        return self._view("head")

    def render_wrist(self, key: str) -> Frames:
        """`key` is one of `metadata["wrist_cameras"]`."""
        return self._view(key.rpartition(".")[2])

    def close(self) -> None:
        if self._renderer is not None:
            self._renderer.close()
            self._renderer = None

    def _view(self, camera: str) -> Frames:
        self._renderer = self._renderer or Renderer(self._model, self._size)
        return self._renderer.render(self._data, self._model.camera(camera).id)

    def _observe(self) -> Observation:
        model, data = self._model, self._data
        head, place = self._body.head(data.time), model.body("head").mocapid
        data.mocap_pos[place], data.mocap_quat[place] = head[:3], head[3:]
        mujoco.mj_fwdPosition(model, data)
        tip = data.body(scene.TIP)
        return {
            "agent_pos": data.actuator_length.copy(),
            "drawer": data.body("drawer").xpos.copy(),
            "head": head,
            "tip": np.concatenate([tip.xpos, tip.xquat]),
            "toy": data.body("toy").xpos.copy(),
        }
