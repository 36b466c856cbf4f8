"""The reward of LAIfO: how much a transition looks like the expert's to a discriminator."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from crossmimic.core.types import Metrics
from crossmimic.imitation.settings import ImitationSettings
from crossmimic.nn.layers import mlp


class AdversarialReward(nn.Module):
    """A transition is the features of two observations, side by side: (B, dim)."""

    def __init__(self, dim: int, settings: ImitationSettings) -> None:
        super().__init__()
        self._settings = settings
        self.discriminator = mlp(dim, settings.discriminator_width, 1, layer_norm=False)

    def forward(self, transitions: Tensor) -> Tensor:
        logits = self._logits(transitions)
        # softplus(logit) = -log(1 - D)
        return functional.softplus(logits) if self._settings.reward == "paper" else logits

    def loss(self, learner: Tensor, expert: Tensor) -> tuple[Tensor, Metrics]:
        own, shown = self._logits(torch.cat([learner, expert])).split([len(learner), len(expert)])
        error = (functional.softplus(own).mean() + functional.softplus(-shown).mean()) / 2
        accuracy = ((own < 0).float().mean() + (shown > 0).float().mean()) / 2
        penalty = self._settings.penalty_weight * self._slope_penalty(learner, expert)
        return error + penalty, {
            "discriminator_loss": error.item(),
            "discriminator_accuracy": accuracy.item(),
        }

    def _slope_penalty(self, learner: Tensor, expert: Tensor) -> Tensor:
        count = min(len(learner), len(expert))
        share = torch.rand(count, 1, device=learner.device)
        mixes = torch.lerp(learner[:count], expert[:count], share).requires_grad_()
        logits = self._logits(mixes)
        outputs, wanted = (
            (logits.sigmoid(), 1) if self._settings.penalty == "paper" else (logits, 0)
        )
        (slopes,) = torch.autograd.grad(outputs.sum(), mixes, create_graph=True)
        penalty: Tensor = (slopes.norm(dim=1) - wanted).square().mean()
        return penalty

    def _logits(self, transitions: Tensor) -> Tensor:
        logits: Tensor = self.discriminator(transitions).squeeze(1).float()
        return logits
