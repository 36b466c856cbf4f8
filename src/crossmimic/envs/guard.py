"""What a user's environment raises, as a message that says where."""

import traceback
from collections.abc import Callable
from typing import Any

import gymnasium

from crossmimic.core.errors import Setback, first_line


class Guarded(gymnasium.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: gymnasium.Env[Any, Any], name: str) -> None:
        super().__init__(env)
        self._name = name

    def reset(self, **options: Any) -> Any:
        return self._call(self.env.reset, **options)

    def step(self, action: Any) -> Any:
        return self._call(self.env.step, action)

    def render(self) -> Any:
        return self._call(self.env.render)

    def _call(self, method: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        try:
            return method(*arguments, **options)
        except Exception as error:
            raise Setback(
                f"{self._name} failed in {method.__name__}(), {located(error)}"
            ) from error


def located(error: BaseException) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"at {place.filename}, line {place.lineno}: {type(error).__name__}: {first_line(error)}"
