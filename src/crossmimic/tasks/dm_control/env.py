"""dm_control's tasks as Gymnasium environments, in any look."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from xml.etree import ElementTree

import gymnasium
import numpy as np
from numpy.typing import NDArray

from crossmimic.envs.headless import no_renderer
from crossmimic.envs.looks import Look, find_look
from crossmimic.envs.renderer import Renderer, is_static

try:
    from dm_control import suite
except ModuleNotFoundError:
    raise
except (ImportError, AttributeError, RuntimeError) as error:
    # dm_control opens EGL's display as it is imported.
    raise no_renderer(error) from error

# As in the experiments of EB-LAIfO's authors with other light.
_MOVED_LAMP = -0.03, -1.96, 1.33


class DmControlEnv(gymnasium.Env[NDArray[np.float64], NDArray[np.float32]]):
    """Observations are the task's state as one vector; `render` gives the first camera's view."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(
        self, task: str, look: str, size: int, render_mode: str | None, **task_kwargs: Any
    ) -> None:
        domain, name = task.split("-")
        self._random = np.random.RandomState()
        with _dressed(getattr(suite, domain).Physics, find_look(look)):
            self._env = suite.load(
                domain, name, {**task_kwargs, "random": self._random}, {"flat_observation": True}
            )
        self.model, self.data = self._env.physics.model.ptr, self._env.physics.data.ptr
        self._size = size
        self._renderer: Renderer | None = None

        self.render_mode = render_mode
        self.metadata = {
            **self.metadata,
            "render_fps": 1 / self._env.control_timestep(),
            "static_camera": is_static(self.model),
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
            self._renderer = Renderer(self.model, self._size)
        return self._renderer.render(self.data)

    def close(self) -> None:
        if self._renderer is not None:
            self._renderer.close()
            self._renderer = None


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
    for path, attribute, values in _changes(look):
        for element in root.findall(path):
            element.set(attribute, " ".join(map(str, values)))
    edited: bytes = ElementTree.tostring(root)
    return edited


def _changes(look: Look) -> Iterator[tuple[str, str, tuple[float, ...]]]:
    """Every task has the same sky, floor, body material and headlight."""
    for name, colours in (("skybox", look.sky), ("grid", look.floor)):
        for number, colour in enumerate(colours or (), 1):
            yield f".//texture[@name='{name}']", f"rgb{number}", colour
    if look.body:
        yield ".//material[@name='self']", "rgba", look.body
    if look.headlight:
        for name, level in zip(("ambient", "diffuse", "specular"), look.headlight, strict=True):
            yield ".//headlight", name, (level,) * 3
        yield ".//light[@mode='trackcom']", "pos", _MOVED_LAMP
