"""What all learned policies share: action repeat, real units and one self-contained file."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from crossmimic.core.commands import Commands
from crossmimic.core.types import Vector
from crossmimic.models.layers import mlp
from crossmimic.models.weights import write_tensors


class ActorSpec(Commands, frozen=True):
    """All that it takes to rebuild a policy around its weights."""

    action_repeat: int
    width: int
    layer_norm: bool


class ActorPolicy(nn.Module, ABC):
    """A deterministic actor on features that a subclass makes from observations."""

    observes: str
    """Names the subclass in the stored file."""
    state_dim = 0

    def __init__(self, spec: ActorSpec, feature_dim: int) -> None:
        super().__init__()
        self.spec = spec
        self.action_dim, self.action_repeat = spec.bounds[0].size, spec.action_repeat
        self.actor = mlp(feature_dim, spec.width, self.action_dim, layer_norm=spec.layer_norm)
        self._steps = 0

    @abstractmethod
    def perceive(self, observation: Any) -> Any:
        """Take in the observation of a new decision."""

    @abstractmethod
    def features(self) -> Tensor:
        """The actor's input after the last `perceive`, (1, feature_dim)."""

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def forward(self, features: Tensor) -> Tensor:
        actions: Tensor = self.actor(features).float().tanh()
        return actions

    def decide(self) -> Vector:
        """The action in [-1, 1] after the last `perceive`."""
        with torch.inference_mode():
            action: Vector = self(self.features())[0].cpu().numpy()
        return action

    def reset(self) -> None:
        """Forget the episode so far."""
        self._steps = 0

    def act(self, observation: Any) -> Vector:
        """The action in the environment's units. Call once per control step."""
        if self._steps % self.action_repeat == 0:
            self.perceive(observation)
            self._held: Vector = self.spec.command(self.decide())
        self._steps += 1
        return self._held.copy()

    def save(self, path: Path) -> None:
        metadata = {"observes": self.observes, "spec": self.spec.model_dump_json()}
        write_tensors(path, self.state_dict(), metadata)
