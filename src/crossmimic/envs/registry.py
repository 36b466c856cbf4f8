"""From a name to a Gymnasium environment that renders and has continuous actions."""

import pkgutil
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np

from crossmimic.core.errors import UserError, unknown_name
from crossmimic.core.registry import Registry
from crossmimic.envs.guard import Guarded, located
from crossmimic.envs.headless import prepare_simulators
from crossmimic.envs.rate import step_rate
from crossmimic.envs.task import Task

Env = gymnasium.Env[Any, Any]

# Our own tasks lie in a layer above this one, and are found by name as other packages' are.
_BUILT_IN: Mapping[str, str] = pkgutil.resolve_name("crossmimic.tasks:BUILT_IN")
TASKS = Registry[Task]("task", "crossmimic.tasks", _BUILT_IN, extra="sim")


@dataclass(frozen=True)
class Scene:
    """What `make_env` needs."""

    name: str
    look: str = "default"
    size: int | None = None

    @property
    def is_importable(self) -> bool:
        """Whether a new process can make it too. A bare id may be registered in this one alone."""
        return self.name in TASKS or self.name.partition(":")[0] not in (self.name, "__main__")

    def make(self) -> Env:
        return make_env(self.name, self.look, self.size)


def find_task(name: str) -> Task:
    """The task of this name. A plain Gymnasium environment has one with every default."""
    prepare_simulators()
    return TASKS[name] if name in TASKS else Task(lambda task, **_: make_env(task))


def imitate_defaults(name: str) -> Mapping[str, Any]:
    return find_task(name).imitate_defaults


def register_tasks() -> None:
    for name in TASKS:
        gymnasium.register(f"crossmimic/{name}-v0", f"{__name__}:_build", kwargs={"task": name})


def _build(
    task: str, look: str = "default", size: int | None = None, render_mode: str | None = None
) -> Env:
    found = find_task(task)
    env = found.env(task=task, look=look, size=size or found.size, render_mode=render_mode)
    return gymnasium.wrappers.TimeLimit(env, found.max_steps) if found.max_steps else env


# Gymnasium reads this off an entry point, and builds its other render modes on it.
vars(_build)["metadata"] = {"render_modes": ["rgb_array"]}


def make_env(name: str, look: str = "default", size: int | None = None) -> Env:
    """Make a task's environment, or a Gymnasium one by `Id` or `module:Id`.

    `size` sets that of a task's frames; others render as they please.
    Its `metadata["render_fps"]` is its steps per second.
    """
    if name in _BUILT_IN:
        return _make(name, look, size)
    env = _make_guarded(name, look, size)
    actions = env.action_space
    if not (
        isinstance(actions, gymnasium.spaces.Box)
        and np.issubdtype(actions.dtype, np.floating)
        and actions.is_bounded()
    ):
        raise UserError(f"{name} has the actions {actions}. Give it a bounded Box of floats.")
    if "rgb_array" not in env.metadata.get("render_modes", ()):
        raise UserError(f"{name} does not render. Add 'rgb_array' to its metadata's render_modes.")
    if not env.metadata["render_fps"]:
        raise UserError(f"{name} states no rate. Put its steps per second in metadata.render_fps.")
    return env


def _make(name: str, look: str, size: int | None) -> Env:
    prepare_simulators()
    # A Gymnasium environment has looks if its constructor takes one.
    options: dict[str, Any] = {} if look == "default" else {"look": look}
    if name in TASKS:
        name, options["size"] = f"crossmimic/{name}-v0", size
    with warnings.catch_warnings():
        # These are for the environment's author: that it has a newer version, or wide bounds.
        warnings.filterwarnings("ignore", module=r"gymnasium\.")
        return gymnasium.make(name, render_mode="rgb_array", disable_env_checker=True, **options)


def _make_guarded(name: str, look: str, size: int | None) -> Env:
    try:
        env = Guarded(_make(name, look, size), name)
        env.metadata = {**env.metadata, "render_fps": step_rate(env)}
        return env
    except UserError:
        raise
    except ImportError as error:
        raise UserError(f"Cannot load {name}: {error}. Install it, or set PYTHONPATH.") from error
    except gymnasium.error.NameNotFound as error:
        others = [known for known in gymnasium.registry if not known.startswith("crossmimic/")]
        raise unknown_name("environment", name, [*TASKS, *others]) from error
    except (Exception, SystemExit) as error:
        raise UserError(f"Cannot make {name} in the look {look!r}, {located(error)}") from error
