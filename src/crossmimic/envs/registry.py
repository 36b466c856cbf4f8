"""From a name to a Gymnasium environment that renders and has continuous actions."""

import importlib
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np

from crossmimic.core.errors import UserError, unknown_name
from crossmimic.envs import BUILT_IN
from crossmimic.envs.guard import Guarded, located
from crossmimic.envs.headless import prefer_headless
from crossmimic.envs.rate import step_rate

Env = gymnasium.Env[Any, Any]


@dataclass(frozen=True)
class Scene:
    """What `make_env` needs."""

    name: str
    look: str = "default"
    size: int | None = None

    @property
    def is_importable(self) -> bool:
        """Whether a new process can make it too. A bare id may be registered in this one alone."""
        return self.name in BUILT_IN or self.name.partition(":")[0] not in (self.name, "__main__")

    def make(self) -> Env:
        return make_env(self.name, self.look, self.size)


def make_env(name: str, look: str = "default", size: int | None = None) -> Env:
    """Make a built-in environment, or a Gymnasium one by `Id` or `module:Id`.

    `size` sets that of a built-in environment's frames; others render as they please.
    Its `metadata["render_fps"]` is its steps per second.
    """
    if name in BUILT_IN:
        sized: dict[str, Any] = {} if size is None else {"size": size}
        return gymnasium.make(
            f"crossmimic/{name}-v0",
            look=look,
            render_mode="rgb_array",
            disable_env_checker=True,
            **sized,
        )
    env = _make_users(name, look)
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


def _make_users(name: str, look: str) -> Env:
    module, _, env_id = name.rpartition(":")
    prefer_headless()
    try:
        if module:
            importlib.import_module(module)
        # A user's environment has looks if its constructor takes one.
        options: dict[str, Any] = {} if look == "default" else {"look": look}
        env = Guarded(gymnasium.make(env_id, render_mode="rgb_array", **options), name)
        env.metadata = {**env.metadata, "render_fps": step_rate(env)}
        return env
    except ImportError as error:
        raise UserError(f"Cannot load {name}: {error}. Install it, or set PYTHONPATH.") from error
    except gymnasium.error.NameNotFound as error:
        others = [known for known in gymnasium.registry if not known.startswith("crossmimic/")]
        raise unknown_name("environment", name, [*BUILT_IN, *others]) from error
    except (Exception, SystemExit) as error:
        raise UserError(f"Cannot make {name} in the look {look!r}, {located(error)}") from error
