"""What the encoder learns from the learner's own experience, besides any value.

Latents, states and actions come in pairs, (2, batch, dim): a transition's two ends.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from crossmimic.models.layers import mlp


class StatePredictor(nn.Module):
    """Reads the simulator's standardised state from a latent, and so from the videos too."""

    def __init__(self, latent_dim: int, state_dim: int) -> None:
        super().__init__()
        self.head = mlp(latent_dim, 128, state_dim, layer_norm=False)

    def forward(self, latents: Tensor) -> Tensor:
        states: Tensor = self.head(latents).float()
        return states

    def loss(self, latents: Tensor, states: Tensor) -> Tensor:
        return functional.smooth_l1_loss(self(latents), states)


class InverseModel(nn.Module):
    """Tells the action that began a transition, and the action that led to a latent."""

    def __init__(self, latent_dim: int, action_dim: int) -> None:
        super().__init__()
        self.first = mlp(2 * latent_dim, 256, action_dim, layer_norm=False)
        self.previous = nn.Linear(latent_dim, action_dim)

    def forward(self, latents: Tensor) -> Tensor:
        actions: Tensor = self.first(side_by_side(latents)).float()
        return actions

    def loss(self, latents: Tensor, first: Tensor, previous: Tensor) -> Tensor:
        recalled = self.previous(latents).float()
        return functional.mse_loss(self(latents), first) + functional.mse_loss(recalled, previous)


def side_by_side(pair: Tensor) -> Tensor:
    """(2, batch, dim) -> (batch, 2 * dim)."""
    return torch.cat(pair.unbind(), 1)
