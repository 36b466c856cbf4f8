"""From a name, a factory or an object to a Gymnasium environment that a learner can use."""

import inspect
import json
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec

from crossmimic.core.errors import UserError, unknown_name
from crossmimic.envs.guard import Guarded, located
from crossmimic.envs.headless import prepare_simulators
from crossmimic.envs.looks import LOOKS, Filtered, find_look
from crossmimic.envs.rate import step_rate
from crossmimic.envs.registry import BUILT_IN, TASKS

Env = gymnasium.Env[Any, Any]
EnvLike = str | Env | Callable[..., Env]
"""A task's name, Gymnasium's `[module:]Id`, an environment, or a function that makes one."""

_FROM_PYTHON = "given in Python"
_MOST_CHOICES = 256


@dataclass(frozen=True)
class Scene:
    env: EnvLike
    look: str = "default"
    size: int | None = None
    """Of the frames of a task or a stock MuJoCo environment. Others render as they please."""
    kwargs: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """For the constructor or the factory."""
    spec: EnvSpec | None = field(default=None, compare=False)
    """What the id stands for, where the registry may not have it."""

    def __post_init__(self) -> None:
        if self.kwargs and isinstance(self.env, gymnasium.Env):
            raise UserError("env is made already, so env_kwargs would do nothing. Leave them out.")
        try:
            json.dumps(self.kwargs, allow_nan=False)
        except (TypeError, ValueError) as error:
            raise UserError(
                f"A run stores env_kwargs as JSON, and cannot ({error}). "
                "Give a function that makes the environment as env."
            ) from error

    @property
    def name(self) -> str:
        """What a run stores. An object cannot be made again from it."""
        if isinstance(self.env, str):
            return self.env
        made = self.env.unwrapped if isinstance(self.env, gymnasium.Env) else self.env
        return f"{getattr(made, '__name__', type(made).__name__)}, {_FROM_PYTHON}"

    def portable(self) -> Self | None:
        """This scene as a new process can make it too, if one can."""
        name = self.name
        if name in TASKS or name.partition(":")[0] not in (name, "__main__"):
            return self
        # A bare id may be registered in this process alone, and its class defined here.
        spec = gymnasium.registry.get(name)
        is_stock = spec and str(spec.entry_point).startswith("gymnasium.envs.")
        return replace(self, spec=spec) if is_stock else None

    def make(self) -> Env:
        """Its `metadata["render_fps"]` is its steps per second."""
        prepare_simulators()
        if isinstance(self.env, str) and self.env.endswith(_FROM_PYTHON):
            raise UserError(
                f"This run's environment was {self.env}. Pass it again as env= to "
                "crossmimic.evaluate or crossmimic.resume."
            )
        try:
            env = self._dressed()
            if self.name in BUILT_IN:
                return env
            env = Guarded(env, self.name)
            env.metadata = {**env.metadata, "render_fps": step_rate(env)}
        except UserError:
            raise
        except ImportError as error:
            raise UserError(
                f"Cannot load {self.name}: {error}. Install it, or set PYTHONPATH."
            ) from error
        except gymnasium.error.NameNotFound as error:
            others = [known for known in gymnasium.registry if not known.startswith("crossmimic/")]
            raise unknown_name("environment", self.name, [*TASKS, *others]) from error
        except (Exception, SystemExit) as error:
            given = f" with {dict(self.kwargs)}" if self.kwargs else ""
            raise UserError(
                f"Cannot make {self.name}{given} in the look {self.look!r}, {located(error)}"
            ) from error
        _require_usable(env, self.name)
        return env

    def _dressed(self) -> Env:
        if self.name in TASKS:
            return self._made(look=self.look, size=self.size)
        if self.look not in LOOKS:
            return self._made(look=self.look)
        env = self._made()
        kind = type(env.unwrapped)
        if kind.__module__.startswith("gymnasium.envs.mujoco.") and env.render_mode == "rgb_array":
            from crossmimic.envs.stock_mujoco import Redrawn

            return Redrawn(env, find_look(self.look), self.size)
        if self.look == "default":
            return env
        if "look" in inspect.signature(kind).parameters:
            env.close()
            return self._made(look=self.look)
        return Filtered(env, self.look)

    def _made(self, **options: Any) -> Env:
        if isinstance(self.env, gymnasium.Env):
            if options:
                raise UserError(f"env is made already, and cannot take the look {self.look!r}.")
            return _Borrowed(self.env)
        if not isinstance(self.env, str):
            return self.env(**self.kwargs, **options)
        name = f"crossmimic/{self.env}-v0" if self.env in TASKS else self.env
        options |= {"render_mode": "rgb_array", "disable_env_checker": True}
        with warnings.catch_warnings():
            # These are for the environment's author: that it has a newer version, or wide bounds.
            warnings.filterwarnings("ignore", module=r"gymnasium\.")
            return gymnasium.make(self.spec or name, **{**self.kwargs, **options})


def make_env(env: EnvLike, look: str = "default", size: int | None = None) -> Env:
    return Scene(env, look, size).make()


class _Borrowed(gymnasium.Wrapper[Any, Any, Any, Any]):
    def close(self) -> None:
        """It is its owner's to close."""


def _require_usable(env: Env, name: str) -> None:
    actions = env.action_space
    is_box = isinstance(actions, spaces.Box) and np.issubdtype(actions.dtype, np.floating)
    is_choice = isinstance(actions, spaces.Discrete) and 2 <= actions.n <= _MOST_CHOICES
    if not (is_choice or (is_box and actions.is_bounded())):  # type: ignore[attr-defined]
        raise UserError(
            f"{name} has the actions {actions}. Give it a bounded Box of floats, or a Discrete "
            f"of 2 to {_MOST_CHOICES}."
        )
    if "rgb_array" not in env.metadata.get("render_modes", ()):
        raise UserError(f"{name} does not render. Add 'rgb_array' to its metadata's render_modes.")
    if name.endswith(_FROM_PYTHON) and env.spec and env.render_mode != "rgb_array":
        raise UserError(f"{name}, draws no frames. Make it with render_mode='rgb_array'.")
    if not env.metadata["render_fps"]:
        raise UserError(f"{name} states no rate. Put its steps per second in metadata.render_fps.")
