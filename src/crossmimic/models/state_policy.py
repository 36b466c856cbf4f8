"""The experts' policy, which reads the simulator's state."""

from typing import Any

import torch
from torch import Tensor

from crossmimic.models.layers import Standardizer
from crossmimic.models.policy import ActorPolicy, ActorSpec


class StateSpec(ActorSpec, frozen=True):
    state_dim: int


class StatePolicy(ActorPolicy):
    observes = "state"

    def __init__(self, spec: StateSpec) -> None:
        super().__init__(spec, spec.state_dim)
        self.state_dim = spec.state_dim
        self.standardize = Standardizer(spec.state_dim)

    def perceive(self, observation: Any) -> None:
        self._state = torch.tensor(observation, dtype=torch.float32, device=self.device)

    def features(self) -> Tensor:
        standard: Tensor = self.standardize(self._state[None])
        return standard
