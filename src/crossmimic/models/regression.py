"""A small head that gives the one likeliest chunk. It suits demonstrations of a single style."""

import math

from torch import Tensor, nn

from crossmimic.models.flow import Residual

_SQUARED_BELOW = 0.1


class RegressionHead(nn.Module):
    def __init__(self, features: int, chunk: tuple[int, int], width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(features, width),
            nn.SiLU(),
            Residual(width),
            Residual(width),
            nn.Linear(width, math.prod(chunk)),
            nn.Unflatten(-1, chunk),
        )

    def errors(self, features: Tensor, chunks: Tensor) -> Tensor:
        guess = self.sample(features, 0)
        return nn.functional.smooth_l1_loss(guess, chunks, reduction="none", beta=_SQUARED_BELOW)

    def sample(self, features: Tensor, temperature: float) -> Tensor:
        chunks: Tensor = self.layers(features).float()
        return chunks
