"""An actor on the learner's own simulator state, for the policy to copy.

It learns from the same learned reward, but need not wait for the encoder to see well.
"""

import torch
from torch import Tensor, nn

from crossmimic.core.types import Vector
from crossmimic.imitation.settings import ImitationSettings
from crossmimic.nn.layers import mlp


class Teacher(nn.Module):
    """States are standardised."""

    def __init__(self, state_dim: int, action_dim: int, settings: ImitationSettings) -> None:
        super().__init__()
        self._share = settings.teacher_share
        self.actor = mlp(state_dim, settings.width, action_dim, layer_norm=settings.layer_norm)
        self.has_the_turn = False

    def forward(self, states: Tensor) -> Tensor:
        actions: Tensor = self.actor(states).float().tanh()
        return actions

    def observe(self, state: Tensor, *, first: bool) -> None:
        self._state = state
        if first:
            # The policy plays some episodes too, and so learns to recover from its own errors.
            self.has_the_turn = bool(torch.rand(()) < self._share)

    def decide(self) -> Vector:
        with torch.inference_mode():
            action: Vector = self(self._state).cpu().numpy()
        return action
