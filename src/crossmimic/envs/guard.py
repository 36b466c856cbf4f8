"""What a user's environment raises, as a message that says where."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium

from crossmimic.core.errors import Setback, first_line


class Guarded(gymnasium.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: gymnasium.Env[Any, Any], name: str) -> None:
        super().__init__(env)
        self._name = name
        # Read now, so that a missing one is reported where the environment is made.
        self.action_space, self.observation_space = env.action_space, env.observation_space

    def reset(self, **options: Any) -> Any:
        with self._reporting("reset"):
            observation, info = self.env.reset(**options)
        return observation, info

    def step(self, action: Any) -> Any:
        with self._reporting("step"):
            observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward, terminated, truncated, info

    def render(self) -> Any:
        with self._reporting("render"):
            return self.env.render()

    @contextmanager
    def _reporting(self, method: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise Setback(f"{self._name} failed in {method}(), {located(error)}") from error


def located(error: BaseException) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"at {place.filename}, line {place.lineno}: {type(error).__name__}: {first_line(error)}"
