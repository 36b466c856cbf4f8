"""What off-policy learners share: a replay, critics, and one step down all their losses."""

import functools
import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from crossmimic.core.online_settings import OnlineSettings
from crossmimic.core.types import Metrics, Tree
from crossmimic.data.replay import Replay
from crossmimic.envs.simulator import Simulator
from crossmimic.models.critics import Critics
from crossmimic.models.devices import compiled, precision
from crossmimic.models.optimizers import restore_optimizer, snapshot_optimizer
from crossmimic.models.policy import ActorPolicy
from crossmimic.training.exploration import Columns, Explorer, Start

Losses = tuple[Tensor, dict[str, Tensor]]
"""What to minimise, and numbers for the curve."""


class OffPolicyLearner(nn.Module, ABC):
    """A replay row holds an observation and the action that led to it."""

    explorer: Explorer
    critics: Critics

    def __init__(self, settings: OnlineSettings, history: int = 1) -> None:
        super().__init__()
        self._settings = settings
        self.replay = Replay(settings.replay_rows, history, settings.device)

    @property
    def policy(self) -> ActorPolicy:
        assert isinstance(self.explorer.policy, ActorPolicy)
        return self.explorer.policy

    @abstractmethod
    def sample(self, step: int, random: np.random.Generator) -> Any:
        """A batch on the device."""

    @abstractmethod
    def losses(self, batch: Any, noise: Tensor) -> Losses:
        """Each reaches only the weights that it trains. It reads no value on the host."""

    def remember(self, episode: Columns) -> None:
        self.replay.add(episode)

    def choose_start(self, step: int, random: np.random.Generator) -> Start | None:
        """For the next training episode, unless that is left to the environment."""
        return None

    def diagnose(self, metrics: Metrics) -> list[str]:
        return []

    def update(self, step: int) -> dict[str, Tensor]:
        settings = self._settings
        batch = self.sample(step, np.random.default_rng(int(torch.randint(2**62, ()))))
        # As a number, every new value would be compiled anew.
        noise = torch.full((), settings.noise_at(step), device=settings.device)
        with precision(settings):
            total, metrics = self._compiled_losses(batch, noise)
        self._adam.zero_grad()
        total.backward()
        for group in self._adam.param_groups:
            group["lr"] = group["peak"] * settings.learning_rate_factor(step)
        self._adam.step()
        self.critics.move_targets()
        return {name: value.detach() for name, value in metrics.items()}

    def snapshot(self) -> Tree:
        return {
            "weights": self.state_dict(),
            "replay": self.replay.snapshot(),
            "adam": snapshot_optimizer(self._adam),
        }

    def restore(self, snapshot: Tree) -> None:
        self.load_state_dict(snapshot["weights"])
        self.replay.restore(snapshot["replay"])
        # It has no state before the first update.
        restore_optimizer(self._adam, snapshot.get("adam", {}))

    def _learning_rates(self) -> Mapping[nn.Module, float]:
        """Of the parts that do not take the usual one."""
        return {}

    @functools.cached_property
    def _adam(self) -> torch.optim.Adam:
        rates = {
            weight: rate
            for part, rate in self._learning_rates().items()
            for weight in part.parameters()
        }
        # Checkpoints number the weights in this order.
        trained = (each for each in self.parameters() if each.requires_grad)
        runs = itertools.groupby(trained, lambda it: rates.get(it, self._settings.learning_rate))
        groups = [{"params": [*weights], "peak": rate} for rate, weights in runs]
        return torch.optim.Adam(groups, fused=True)

    @functools.cached_property
    def _compiled_losses(self) -> Callable[[Any, Tensor], Losses]:
        return compiled(self.losses, self._settings)


def actor_fields(simulator: Simulator, settings: OnlineSettings) -> dict[str, Any]:
    """The part of a policy's spec that does not depend on what it observes."""
    return {
        **simulator.commands.model_dump(),
        **settings.model_dump(include={"action_repeat", "width", "layer_norm"}),
    }
