"""A body in a scene, on MuJoCo. A task adds its objects and its stages."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium
import jinja2
import mujoco
import numpy as np
from gymnasium.spaces import Box, Dict
from numpy.typing import NDArray

from crossmimic.core.types import Frames
from crossmimic.envs.renderer import Renderer
from crossmimic.tasks.egocentric.bodies import BASES, FIELD_OF_VIEW, JOINTS, TIP, Arms, Array, Hands

Observation = dict[str, Array]


def model_xml(template: Path, body: Arms | Hands, **values: Any) -> str:
    """The template extends `bodies.xml.jinja`."""
    loader = jinja2.FileSystemLoader([template.parent, Path(__file__).parent])
    templates = jinja2.Environment(loader=loader, undefined=jinja2.StrictUndefined)
    shared = {"bases": BASES, "joints": JOINTS, "field_of_view": FIELD_OF_VIEW}
    return templates.get_template(template.name).render(
        is_arm=isinstance(body, Arms), stance=body.stance, **shared, **values
    )


class EgocentricEnv(gymnasium.Env[Observation, NDArray[np.float32]]):
    """The action is, for each side, where its servos are drawn to and its opening from 0 to 1.

    A learned policy reads the cameras and `agent_pos`. The rest of an observation is for the
    demonstrator and the recorder.
    """

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(
        self,
        body: Arms | Hands,
        xml: str,
        objects: Mapping[str, int],
        size: int,
        render_mode: str | None,
    ) -> None:
        """`objects` has the widths of what the task adds to an observation."""
        self._body, self._size, self.render_mode = body, size, render_mode
        self._prefixes = body.stance.prefixes
        self._model = mujoco.MjModel.from_xml_string(xml)
        self._data = mujoco.MjData(self._model)
        self._renderer: Renderer | None = None
        self._ticks = round(1 / body.fps / self._model.opt.timestep)

        self.metadata = {
            **self.metadata,
            "render_fps": body.fps,
            "static_camera": isinstance(body, Arms),
            "body": body.names,
            "wrist_cameras": body.wrist_cameras,
        }
        self.action_space = Box(*self._model.actuator_ctrlrange.T.astype(np.float32))
        widths = body.widths(objects)
        self.observation_space: Any = Dict(
            {key: Box(-100, 100, (width,), np.float64) for key, width in widths.items()}
        )

    def render(self) -> Any:
        return self._view("head")

    def render_wrist(self, key: str) -> Frames:
        """`key` is one of `metadata["wrist_cameras"]`."""
        return self._view(key.rpartition(".")[2])

    def close(self) -> None:
        if self._renderer is not None:
            self._renderer.close()
            self._renderer = None

    def _place_body(self, tips: Mapping[str, Array]) -> None:
        """With its fingers open."""
        model, data = self._model, self._data
        self._body.begin(self.np_random)
        driven = model.actuator_trnid[:, 0].reshape(len(self._prefixes), -1)[:, :-1]
        for (side, prefix), joints in zip(self._prefixes.items(), driven, strict=True):
            data.qpos[model.jnt_qposadr[joints]] = self._body.servos(side, tips[side][None])[0]
            for finger in ("finger", "thumb"):
                data.joint(prefix + finger).qpos = model.joint(prefix + finger).range[1]

    def _move_body(self, action: NDArray[np.float32]) -> None:
        self._data.ctrl = action
        mujoco.mj_step(self._model, self._data, self._ticks)

    def _observe_body(self) -> Observation:
        model, data = self._model, self._data
        head, place = self._body.head(data.time), model.body("head").mocapid
        data.mocap_pos[place], data.mocap_quat[place] = head[:3], head[3:]
        mujoco.mj_fwdPosition(model, data)
        tips = (data.body(prefix + TIP) for prefix in self._prefixes.values())
        return {
            "agent_pos": data.actuator_length.copy(),
            "head": head,
            "tip": np.concatenate([part for tip in tips for part in (tip.xpos, tip.xquat)]),
        }

    def _view(self, camera: str) -> Frames:
        self._renderer = self._renderer or Renderer(self._model, self._size)
        return self._renderer.render(self._data, self._model.camera(camera).id)
