"""The network for a hand's videos: from the picture a few waypoints, and from those the actions.

The head sees nothing else of the picture. So it cannot lean on how the arm looks, which retargeted
episodes have only roughly right.
"""

import math

import torch
from torch import Tensor, nn

from crossmimic.models.flow import Residual
from crossmimic.models.keypoints import CHANNELS, KeypointFinder

WAYPOINTS = 3
_GAIN, _SQUARED_BELOW = 3, 0.1
# On each waypoint, in quarters of the picture. The first contact must be the most exact.
_NOISE = 0.02, 0.15, 0.06


class WaypointEncoder(KeypointFinder):
    """The state ends in a number for each of `tasks`, since one scene may serve several."""

    def __init__(self, state_dim: int, tasks: int) -> None:
        super().__init__(WAYPOINTS)
        self.feature_dim = 2 * WAYPOINTS + state_dim
        self.cue = nn.Linear(tasks, CHANNELS, bias=False) if tasks else None

    def forward(self, frames: Tensor, state: Tensor) -> Tensor:
        cue = self.cue(state[:, -self.cue.in_features :]) if self.cue else None
        points = self.points(frames, cue)
        if self.training:
            # Or the encoder would nudge them to tell the head where the pasted arm is.
            points = points + points.new_tensor(_NOISE)[:, None] * torch.randn_like(points)
        # A head that several tasks share is slow to learn how each action turns on the state.
        return torch.cat([_GAIN * points.flatten(1), _GAIN * state if self.cue else state], 1)

    @staticmethod
    def misses(features: Tensor, waypoints: Tensor) -> Tensor:
        """In quarters of the picture. The true `waypoints` are shares of its width and height."""
        return (features[:, : 2 * WAYPOINTS] / _GAIN - (4 * waypoints - 2)).abs()


class RegressionHead(nn.Module):
    """It gives the one likeliest chunk. For episodes of one style, that is soonest learned."""

    mark: Tensor

    def __init__(self, features: int, chunk: tuple[int, int], width: int) -> None:
        super().__init__()
        self.stem = nn.Linear(features, width)
        self.layers = nn.Sequential(
            nn.SiLU(),
            Residual(width),
            Residual(width),
            nn.Linear(width, math.prod(chunk)),
        )
        self.register_buffer("mark", torch.linspace(-2, 2, width), persistent=False)
        self._chunk = chunk

    def errors(self, features: Tensor, chunks: Tensor, is_other: Tensor) -> Tensor:
        """Samples of another body are marked. Or the head would average its way and the robot's,
        since the features do not show the body.
        """
        guess = self._chunks(self.stem(features) + is_other[:, None] * self.mark)
        return nn.functional.smooth_l1_loss(guess, chunks, reduction="none", beta=_SQUARED_BELOW)

    def sample(self, features: Tensor, temperature: float) -> Tensor:
        return self._chunks(self.stem(features))

    def _chunks(self, hidden: Tensor) -> Tensor:
        chunks: Tensor = self.layers(hidden).float().view(-1, *self._chunk)
        return chunks
