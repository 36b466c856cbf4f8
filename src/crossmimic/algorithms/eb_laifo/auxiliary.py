"""Losses beside the paper's that need no state: ours, and the kind that a method may bring."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from crossmimic.algorithms.eb_laifo.buffers import ImitationBatch, Latents, Requests
from crossmimic.algorithms.eb_laifo.config import ImitationSettings
from crossmimic.algorithms.eb_laifo.learner import Control, Terms
from crossmimic.algorithms.eb_laifo.reward import expert_request, side_by_side
from crossmimic.models.layers import mlp
from crossmimic.models.pixel_policy import PixelPolicy


class RepresentationLoss(nn.Module, ABC):
    """What the setting `representation_loss` names: one more loss on the policy's encoder."""

    def __init__(self, count: int, settings: ImitationSettings) -> None:
        """`count` of the agent's transitions pass the encoder in each update."""
        super().__init__()
        self.requests: Requests = {}

    @abstractmethod
    def terms(self, policy: PixelPolicy, batch: ImitationBatch, latents: Latents) -> Terms: ...


class InverseModel(nn.Module):
    """Tells the action that began a transition, and the action that led to a latent.

    Unless it copies a teacher, the policy clones the actions that it so reads from the videos.
    """

    def __init__(self, action_dim: int, settings: ImitationSettings, *, taught: bool) -> None:
        super().__init__()
        self.first = mlp(2 * settings.latent_dim, 256, action_dim, layer_norm=False)
        self.previous = nn.Linear(settings.latent_dim, action_dim)
        self._weight = settings.inverse_weight
        # The videos have no sensors for the policy to read.
        self._cloning_weight = 0 if settings.sensors or taught else settings.cloning_weight
        self.requests: Requests = expert_request(settings) if self._cloning_weight else {}

    def forward(self, latents: Tensor) -> Tensor:
        actions: Tensor = self.first(side_by_side(latents)).float()
        return actions

    def terms(self, policy: PixelPolicy, batch: ImitationBatch, latents: Latents) -> Terms:
        recalled, count = self.previous(latents["agent"]).float(), latents["agent"].shape[1]
        error = functional.mse_loss(self(latents["agent"]), batch.actions[:count])
        error = error + functional.mse_loss(recalled, batch.previous_actions[:, :count])
        terms: Terms = {"inverse_loss": (self._weight, error)}
        if self._cloning_weight:
            with torch.no_grad():
                labels = self(latents["expert"]).clamp(-1, 1)
            error = functional.mse_loss(policy(latents["expert"][0]), labels)
            terms["cloning_loss"] = self._cloning_weight, error
        return terms


@dataclass(frozen=True)
class SelfImitation:
    """The actor of `control` also clones the agent's best episodes."""

    control: Control

    def __call__(self, features: Tensor, batch: ImitationBatch) -> tuple[Tensor, Tensor, Terms]:
        inputs, actions, terms = self.control(features, batch)
        if batch.best is not None:
            errors = (actions[0] - batch.actions).square().mean(1)
            terms["best_loss"] = 1, (errors * batch.best).sum() / batch.best.sum().clamp(min=1)
        return inputs, actions, terms
