"""dm_control's tasks as Gymnasium environments, in any look."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from xml.etree import ElementTree

import gymnasium
import mujoco
import numpy as np
from numpy.typing import NDArray

from crossmimic.core.errors import unknown_name
from crossmimic.envs.headless import no_renderer
from crossmimic.envs.renderer import Renderer
from crossmimic.tasks.dm_control.looks import LOOKS, Look

try:
    from dm_control import suite
except ModuleNotFoundError:
    raise
except (ImportError, AttributeError, RuntimeError) as error:
    # dm_control opens EGL's display as it is imported.
    raise no_renderer(error) from error


class DmControlEnv(gymnasium.Env[NDArray[np.float64], NDArray[np.float32]]):
    """Observations are the task's state as one vector; `render` gives the first camera's view."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(self, task: str, look: str, size: int, render_mode: str | None) -> None:
        if look not in LOOKS:
            raise unknown_name("look", look, LOOKS)
        domain, name = task.split("-")
        self._random = np.random.RandomState()
        with _dressed(getattr(suite, domain).Physics, LOOKS[look]):
            self._env = suite.load(
                domain, name, {"random": self._random}, {"flat_observation": True}
            )
        self._size = size
        self._renderer: Renderer | None = None

        self.render_mode = render_mode
        self.metadata = {
            **self.metadata,
            "render_fps": 1 / self._env.control_timestep(),
            "static_camera": _camera_is_static(self._env.physics.model.ptr),
        }
        actions = self._env.action_spec()
        self.action_space = gymnasium.spaces.Box(
            actions.minimum.astype(np.float32), actions.maximum.astype(np.float32)
        )
        shape = self._env.observation_spec()["observations"].shape
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, shape, np.float64)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.float64], dict[str, Any]]:
        super().reset(seed=seed)
        self._random.seed(self.np_random.integers(2**32))
        return self._env.reset().observation["observations"], {}

    def step(
        self, action: NDArray[np.float32]
    ) -> tuple[NDArray[np.float64], float, bool, bool, dict[str, Any]]:
        step = self._env.step(action)
        terminated = bool(step.last() and step.discount == 0)
        truncated = step.last() and not terminated
        return step.observation["observations"], float(step.reward), terminated, truncated, {}

    def render(self) -> Any:
        if self._renderer is None:
            self._renderer = Renderer(self._env.physics.model.ptr, self._size)
        return self._renderer.render(self._env.physics.data.ptr)

    def close(self) -> None:
        if self._renderer is not None:
            self._renderer.close()
            self._renderer = None


def _camera_is_static(model: Any) -> bool:
    fixed = model.cam_mode[0] == mujoco.mjtCamLight.mjCAMLIGHT_FIXED
    return bool(fixed and model.cam_bodyid[0] == 0)


@contextmanager
def _dressed(physics_class: Any, look: Look) -> Iterator[None]:
    """Apply a look to the scene on its way to the compiler, for which dm_control has no hook."""
    compile_scene = physics_class.from_xml_string

    def compile_dressed(xml: str | bytes, assets: dict[str, bytes]) -> Any:
        includes = {name: _edit(file, look) for name, file in assets.items() if ".xml" in name}
        return compile_scene(_edit(xml, look), {**assets, **includes})

    physics_class.from_xml_string = compile_dressed
    try:
        yield
    finally:
        del physics_class.from_xml_string


def _edit(xml: str | bytes, look: Look) -> bytes:
    root = ElementTree.fromstring(xml)
    for path, attributes in look.items():
        for element in root.findall(path):
            element.attrib.update(attributes)
    edited: bytes = ElementTree.tostring(root)
    return edited
