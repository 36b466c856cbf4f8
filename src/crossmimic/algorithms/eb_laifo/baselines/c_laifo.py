"""C-LAIfO: the encoder must know a stack again under other colours."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from crossmimic.algorithms.eb_laifo.config import ImitationSettings
from crossmimic.algorithms.eb_laifo.parts import RepresentationLoss, Stacks
from crossmimic.algorithms.eb_laifo.streams import Stream


class ContrastiveLoss(RepresentationLoss):
    """The first of its two views is the one that the actor and the critics have."""

    def __init__(self, count: int, settings: ImitationSettings) -> None:
        super().__init__(count, settings)
        self.streams = {"second_view": Stream("learner", count, "augmented", ends=1)}
        self.bilinear = nn.Parameter(torch.rand(settings.latent_dim, settings.latent_dim))

    def forward(
        self, encode: Callable[[Tensor], Tensor], stacks: Stacks, latents: Tensor
    ) -> Tensor:
        with torch.no_grad():
            keys = encode(stacks["second_view"][0])
        scores = (latents[0] @ self.bilinear @ keys.T).float()
        return functional.cross_entropy(scores, torch.arange(len(keys), device=keys.device))
