"""C-LAIfO: the encoder must know a stack again under other colours."""

import torch
from torch import nn
from torch.nn import functional

from crossmimic.algorithms.eb_laifo.auxiliary import RepresentationLoss
from crossmimic.algorithms.eb_laifo.buffers import ImitationBatch, Latents, StackRequest
from crossmimic.algorithms.eb_laifo.config import ImitationSettings, Method
from crossmimic.algorithms.eb_laifo.learner import Terms
from crossmimic.models.pixel_policy import PixelPolicy

C_LAIFO = Method(
    {
        "perception": "rgb",
        "augment_control": True,
        "representation_loss": f"{__name__}:ContrastiveLoss",
    }
)


class ContrastiveLoss(RepresentationLoss):
    """The first of its two views is the one that the actor and the critics have."""

    def __init__(self, count: int, settings: ImitationSettings) -> None:
        super().__init__(count, settings)
        self.requests = {"keys": StackRequest("agent", count, "augmented", ends=1, encoded=True)}
        self.bilinear = nn.Parameter(torch.rand(settings.latent_dim, settings.latent_dim))

    def terms(self, policy: PixelPolicy, batch: ImitationBatch, latents: Latents) -> Terms:
        scores = (latents["agent"][0] @ self.bilinear @ latents["keys"][0].T).float()
        matches = torch.arange(len(scores), device=scores.device)
        return {"representation_loss": (1, functional.cross_entropy(scores, matches))}
