"""Demonstrators that crossmimic has not trained."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
import torch

from crossmimic.core.errors import UserError
from crossmimic.envs.guard import located
from crossmimic.envs.scene import Env
from crossmimic.envs.simulator import commands_of

OBSERVATION = "observation"
"""What a policy `observes` that takes the environment's own, as it is."""
# Control steps that a random action is held for: as long as a `fast` learner holds its own.
_HELD = 2


@runtime_checkable
class Model(Protocol):
    """One of Stable-Baselines3's."""

    def predict(self, observation: Any, *args: Any, **kwargs: Any) -> tuple[Any, Any]: ...


class _Demonstrator:
    observes, state_dim = OBSERVATION, 0

    def __init__(self, env: Env) -> None:
        self._commands = commands_of(env)
        self.action_dim = self._commands.bounds[0].size

    def save(self, path: Path) -> None:
        raise TypeError("This demonstrator has no weights of ours.")


class RandomActions(_Demonstrator):
    def reset(self) -> None:
        self._steps = 0

    def act(self, observation: Any) -> Any:
        if self._steps % _HELD == 0:
            # A rollout seeds PyTorch's generator.
            self._action = 2 * torch.rand(self.action_dim).numpy() - 1
        self._steps += 1
        return self._commands.command(self._action)


class UsersExpert(_Demonstrator):
    """A function from observations to actions, or a model that may have a memory."""

    def __init__(self, env: Env, expert: Callable[[Any], Any] | Model) -> None:
        super().__init__(env)
        self._expert, self._space = expert, env.action_space

    def reset(self) -> None:
        self._memory: Any = None

    def act(self, observation: Any) -> Any:
        try:
            if isinstance(self._expert, Model):
                action, self._memory = self._expert.predict(
                    observation, self._memory, deterministic=True
                )
            else:
                action = self._expert(observation)
        except Exception as error:
            raise UserError(f"The expert failed {located(error)}") from error
        try:
            return self._checked(np.asarray(action, np.float64).reshape(self._space.shape or ()))
        except (TypeError, ValueError) as error:
            raise UserError(
                f"The expert gave {action!r}, and the environment takes {self._space}."
            ) from error

    def _checked(self, action: Any) -> Any:
        if not np.isfinite(action).all():
            raise ValueError
        if self._commands.first_choice is None:
            return action.clip(*self._commands.bounds).astype(np.float32)
        if action % 1 or not self._space.contains(choice := np.int64(action)):
            raise ValueError
        return choice
