"""The reward of LAIfO: how much a transition looks like the expert's to a discriminator."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from crossmimic.algorithms.eb_laifo.config import ImitationSettings
from crossmimic.models.layers import orthogonal


class AdversarialReward(nn.Module):
    """A transition is the features of two observations, side by side: (B, dim)."""

    def __init__(self, dim: int, settings: ImitationSettings) -> None:
        super().__init__()
        self._settings, width = settings, settings.discriminator_width
        self.first, self.second = nn.Linear(dim, width), nn.Linear(width, width)
        self.last = nn.Linear(width, 1)
        orthogonal(self)

    def forward(self, transitions: Tensor) -> Tensor:
        logits, *_ = self._layers(transitions)
        # softplus(logit) = -log(1 - D)
        return functional.softplus(logits) if self._settings.reward == "paper" else logits

    def loss(self, learner: Tensor, expert: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        logits, *_ = self._layers(torch.cat([learner, expert]))
        error, metrics = discrimination(*logits.split([len(learner), len(expert)]))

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


def discrimination(own: Tensor, shown: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
    """The cross-entropy of the learner's logits and the expert's, and numbers for the curve."""
    error = (functional.softplus(own).mean() + functional.softplus(-shown).mean()) / 2
    accuracy = ((own < 0).float().mean() + (shown > 0).float().mean()) / 2
    return error, {"discriminator_loss": error, "discriminator_accuracy": accuracy}
