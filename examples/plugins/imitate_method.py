"""A method for `crossmimic imitate`, with a setting, a reward, an encoder loss and an update.

Each of the four is optional. In your package's pyproject.toml:

    [project.entry-points."crossmimic.imitate_methods"]
    nearest = "imitate_method:METHOD"

Then: crossmimic imitate --method nearest ... Its own settings go in a --config file.
"""

import torch
from pydantic import Field

from crossmimic.algorithms.eb_laifo.auxiliary import RepresentationLoss
from crossmimic.algorithms.eb_laifo.config import ImitationSettings, Method
from crossmimic.algorithms.eb_laifo.learner import ImitationLearner


class NearestSettings(ImitationSettings):
    """The method `nearest`."""

    slowness_weight: float = Field(0.1, ge=0)
    """Weight with which the two latents of a transition are drawn together."""


class NearestReward(torch.nn.Module):
    """Closeness to the nearest of a few centres, which move to the expert's transitions."""

    def __init__(self, dim, settings):
        super().__init__()
        self.centres = torch.nn.Parameter(torch.randn(16, dim))

    def forward(self, transitions):
        return -(transitions[:, None] - self.centres).square().mean(2).amin(1)

    def loss(self, learner, expert):
        error = -self(expert).mean()
        return error, {"centre_error": error}


class Slowness(RepresentationLoss):
    def __init__(self, count, settings):
        super().__init__(count, settings)
        self.weight = settings.slowness_weight

    def terms(self, policy, batch, latents):
        now, later = latents["agent"]
        return {"slowness_loss": (self.weight, (now - later).square().mean())}


class CalmLearner(ImitationLearner):
    """The policy also pays for large actions."""

    def losses(self, batch, noise):
        total, metrics = super().losses(batch, noise)
        latents = self.encode(batch)["agent"][0].detach()
        sensors = batch.states[0, : len(latents), self.explorer.sensed]
        effort = self.policy(torch.cat([latents, sensors], 1)).square().mean()
        return total + 0.01 * effort, metrics | {"effort": effort}


METHOD = Method(
    defaults={
        "reward_model": f"{__name__}:NearestReward",
        "representation_loss": f"{__name__}:Slowness",
    },
    settings=NearestSettings,
    learner=f"{__name__}:CalmLearner",
)
