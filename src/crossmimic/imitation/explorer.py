"""Who acts in training: the policy, or a teacher that reads the learner's own simulator state.

The teacher learns from the same learned reward, but need not wait for the encoder to see well.
"""

import torch
from torch import Tensor

from crossmimic.core.types import Step, Vector
from crossmimic.data import planes
from crossmimic.imitation.settings import ImitationSettings
from crossmimic.nn.layers import Standardizer, mlp
from crossmimic.nn.pixel_policy import PixelPolicy
from crossmimic.run.exploration import Columns, Explorer

_FLAT_FROM = 2


class PixelExplorer(Explorer):
    def __init__(self, policy: PixelPolicy, state_dim: int, settings: ImitationSettings) -> None:
        super().__init__()
        self.policy, self.size = policy, settings.size
        self.standardize = Standardizer(state_dim)
        self.has_teacher = bool(state_dim and settings.state_critics and settings.teacher_weight)
        self._teacher_share = settings.teacher_share * self.has_teacher
        if self.has_teacher:
            self.teacher = mlp(
                state_dim, settings.width, policy.action_dim, layer_norm=settings.layer_norm
            )

    def taught(self, states: Tensor) -> Tensor:
        """The teacher's actions in standardised states."""
        actions: Tensor = self.teacher(states).float().tanh()
        return actions

    def saturation(self, states: Tensor) -> Tensor:
        """How far the teacher reaches into the flat ends of its tanh, which pass no gradient."""
        reach: Tensor = self.teacher(states).float().abs()
        return (reach - _FLAT_FROM).relu().square().mean()

    def observe(self, step: Step, *, first: bool) -> Columns:
        if first:
            self.policy.reset()
            # The policy plays some episodes too, and so learns to recover from its own errors.
            self._teachers_turn = bool(torch.rand(()) < self._teacher_share)
        self._state = step.state
        seen = self.policy.perceive(step.frame).numpy()
        return {"planes": planes.pack(seen, self.policy.perception.bits), "state": step.state}

    def decide(self) -> Vector:
        if self._teachers_turn:
            return self.taught(self.standardize(torch.from_numpy(self._state))).numpy()
        return self.policy.decide()
