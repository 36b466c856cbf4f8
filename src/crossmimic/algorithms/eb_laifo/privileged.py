"""Ours: parts that learn from the agent's own simulator state. The paper uses none.

The videos have no state, and the trained policy reads none but its sensors.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from crossmimic.algorithms.eb_laifo.buffers import ImitationBatch, Latents
from crossmimic.algorithms.eb_laifo.config import ImitationSettings
from crossmimic.algorithms.eb_laifo.learner import Terms
from crossmimic.algorithms.eb_laifo.reward import LatentReward, side_by_side
from crossmimic.models.layers import mlp
from crossmimic.models.pixel_policy import PixelPolicy

_TANH_FLAT_FROM = 2


class StatePredictor(nn.Module):
    """Reads the standardised state from a latent. That teaches the encoder sooner than Eq. 3."""

    def __init__(self, state_dim: int, settings: ImitationSettings) -> None:
        super().__init__()
        self._weight = settings.state_weight
        self.head = mlp(settings.latent_dim, 128, state_dim, layer_norm=False)

    def forward(self, latents: Tensor) -> Tensor:
        states: Tensor = self.head(latents).float()
        return states

    def loss(self, latents: Tensor, states: Tensor) -> Tensor:
        return functional.smooth_l1_loss(self(latents), states[:, : latents.shape[1]])

    def terms(self, policy: PixelPolicy, batch: ImitationBatch, latents: Latents) -> Terms:
        return {"state_loss": (self._weight, self.loss(latents["agent"], batch.states))}


@dataclass(frozen=True)
class PredictedStateReward(LatentReward):
    """D judges poses and speeds, and not what is left of the look."""

    predictor: StatePredictor

    @torch.no_grad()
    def describe(self, latents: Tensor) -> Tensor:
        # Both sides pass through the predictor, so its errors do not give the videos away.
        states: Tensor = self.predictor(latents)
        return states


class TrueStateReward(PredictedStateReward):
    """Rewards are read off the true state, so fooling its own encoder earns the agent none."""

    def rewarded(self, agent: Tensor, batch: ImitationBatch) -> Tensor:
        return side_by_side(batch.states)


@dataclass(frozen=True)
class AsymmetricControl:
    """Q(s, a) and pi(z): the critics need not wait for the encoder, and do not train it."""

    policy: PixelPolicy

    def __call__(self, features: Tensor, batch: ImitationBatch) -> tuple[Tensor, Tensor, Terms]:
        return batch.states, self.policy(features.detach()), {}


@dataclass(frozen=True)
class TeacherControl:
    """Q(s, a) and a teacher pi(s). The policy, with its encoder, copies the teacher."""

    policy: PixelPolicy
    teacher: nn.Module
    settings: ImitationSettings

    def __call__(self, features: Tensor, batch: ImitationBatch) -> tuple[Tensor, Tensor, Terms]:
        # On exact states, it would learn reflexes that are too fine to copy from pixels.
        blur = self.settings.teacher_noise * torch.randn_like(batch.states)
        reach = self.teacher(batch.states + blur).float()
        terms: Terms = {}
        if weight := self.settings.saturation_weight:
            # The flat ends of a tanh pass no gradient.
            excess = (reach[0].abs() - _TANH_FLAT_FROM).relu()
            terms["saturation_loss"] = weight, excess.square().mean()
        with torch.no_grad():
            taught = self.teacher(batch.states[:, : features.shape[1]]).float()
        own = self.policy.actor(features).float()
        terms["teacher_loss"] = self.settings.teacher_weight, divergence(own, taught)
        if weight := self.settings.student_weight:
            # Or it would go by what no picture shows, such as which end of a spinner is which.
            terms["student_loss"] = weight, divergence(reach[:, : own.shape[1]], own.detach())
        return batch.states, reach.tanh(), terms


def divergence(own: Tensor, taught: Tensor) -> Tensor:
    """The KL divergence of coins whose chances are (1 + a) / 2, from actions before their tanh.

    Its gradient is the actions' difference, even where a squared error's has vanished.
    """
    chance, entropy = (2 * taught).sigmoid(), functional.binary_cross_entropy_with_logits
    return entropy(2 * own, chance) - entropy(2 * taught, chance)
