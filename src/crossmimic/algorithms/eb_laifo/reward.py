"""Eq. 4 and its reward: how much a transition looks like the expert's to a discriminator."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from crossmimic.algorithms.eb_laifo.buffers import (
    ImitationBatch,
    Latents,
    Requests,
    StackRequest,
    varied,
)
from crossmimic.algorithms.eb_laifo.config import ImitationSettings
from crossmimic.models.layers import orthogonal


class RewardUpdate(NamedTuple):
    loss: Tensor
    """What trains the reward model."""
    metrics: dict[str, Tensor]
    rewards: Tensor
    """One for each of the agent's `settings.batch` transitions."""


@dataclass(frozen=True)
class LatentReward:
    """The paper's: a reward model reads (z, z'), and does not train the encoder."""

    model: Any
    """Has `forward` and `loss`, as `AdversarialReward` does."""

    @staticmethod
    def requests(count: int, settings: ImitationSettings) -> Requests:
        requests = expert_request(settings)
        if settings.augment_reward != settings.augment_control:
            view = varied(settings.augment_reward)
            requests["agent_for_reward"] = StackRequest("agent", count, view, encoded=True)
        return requests

    def __call__(self, batch: ImitationBatch, latents: Latents) -> RewardUpdate:
        own = latents.get("agent_for_reward", latents["agent"].detach())
        both = side_by_side(self.describe(torch.cat([own, latents["expert"]], 1)))
        agent, expert = both.tensor_split([own.shape[1]])
        loss, metrics = self.model.loss(agent, expert)
        with torch.no_grad():
            return RewardUpdate(loss, metrics, self.model(self.rewarded(agent, batch)))

    def describe(self, latents: Tensor) -> Tensor:
        """What the model is shown of each observation."""
        return latents

    def rewarded(self, agent: Tensor, batch: ImitationBatch) -> Tensor:
        """The agent's transitions, as rewards are read off them."""
        return agent


class AdversarialReward(nn.Module):
    """D. A transition is the features of two observations, side by side: (B, dim)."""

    def __init__(self, dim: int, settings: ImitationSettings) -> None:
        super().__init__()
        self._settings, width = settings, settings.discriminator_width
        self.first, self.second = nn.Linear(dim, width), nn.Linear(width, width)
        self.last = nn.Linear(width, 1)
        orthogonal(self)

    def forward(self, transitions: Tensor) -> Tensor:
        logits, *_ = self._layers(transitions)
        # r = -log(1 - D) = softplus(logit). Ours: the logit keeps a slope far from the expert.
        return functional.softplus(logits) if self._settings.reward == "paper" else logits

    def loss(self, learner: Tensor, expert: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        logits, *_ = self._layers(torch.cat([learner, expert]))
        error, metrics = discrimination(*logits.split([len(learner), len(expert)]))

        # The authors' gradient penalty, at mixtures of both sides. Ours: towards a slope of 0.
        count = min(len(learner), len(expert))
        share = torch.rand(count, 1, device=learner.device)
        slopes = self.slopes(torch.lerp(learner[:count], expert[:count], share))
        wanted = 1 if self._settings.penalty == "paper" else 0
        penalty = (slopes.norm(dim=1) - wanted).square().mean()
        return error + self._settings.penalty_weight * penalty, metrics

    def slopes(self, transitions: Tensor) -> Tensor:
        """The gradient of the logit or, for the paper's penalty, of the probability.

        It is written out, since the compiler cannot differentiate a backward pass.
        """
        logits, first, second = self._layers(transitions)
        slopes = (
            (self.last.weight * (second > 0)) @ self.second.weight * (first > 0)
        ) @ self.first.weight
        if self._settings.penalty == "paper":
            chance = logits.sigmoid()[:, None]
            slopes = chance * (1 - chance) * slopes
        return slopes.float()

    def _layers(self, transitions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The logits, and the two hidden layers."""
        first = self.first(transitions).relu_()
        second = self.second(first).relu_()
        return self.last(second).squeeze(1).float(), first, second


class PixelReward(nn.Module, ABC):
    """A reward model that sees the frames for itself, and not through the policy's encoder."""

    requests: Requests

    def __init__(self, state_dim: int, settings: ImitationSettings) -> None:
        super().__init__()
        self._settings = settings

    @abstractmethod
    def forward(self, batch: ImitationBatch, latents: Latents) -> RewardUpdate: ...


def discrimination(own: Tensor, shown: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
    """Eq. 4 as a loss on the agent's logits and the expert's, and numbers for the curve."""
    # -log(1 - D) = softplus(logit), and -log D = softplus(-logit).
    error = (functional.softplus(own).mean() + functional.softplus(-shown).mean()) / 2
    accuracy = ((own < 0).float().mean() + (shown > 0).float().mean()) / 2
    return error, {"discriminator_loss": error, "discriminator_accuracy": accuracy}


def expert_request(settings: ImitationSettings) -> dict[str, StackRequest]:
    view = varied(settings.augment_reward)
    return {"expert": StackRequest("expert", settings.expert_batch, view, encoded=True)}


def side_by_side(pair: Tensor) -> Tensor:
    """(2, batch, dim) -> (batch, 2 * dim)."""
    return torch.cat(pair.unbind(), 1)
