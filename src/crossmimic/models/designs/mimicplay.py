"""MimicPlay's policy takes advice from a planner, which sees only the head camera."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from crossmimic.core.chunk_settings import ChunkSettings
from crossmimic.models.attention import learned_tokens
from crossmimic.models.chunk_policy import ChunkPolicy, ChunkSpec
from crossmimic.models.transformer import CameraStem, trunk

_BLOCKS, _TOKENS, _MODES, _HIDDEN, _LEAST_SPREAD = 2, 2, 5, 400, 1e-4


class Planner(nn.Module):
    """Its tokens give a Gaussian mixture over whole paths."""

    def __init__(self, components: int, network: ChunkSettings) -> None:
        super().__init__()
        self.stem, self.context = CameraStem(network), learned_tokens(_TOKENS, network.width)
        self.trunk, self.norm = trunk(_BLOCKS, network), nn.LayerNorm(network.width)
        self.mixture = nn.Sequential(
            nn.Linear(_TOKENS * network.width, _HIDDEN),
            nn.ReLU(),
            nn.Linear(_HIDDEN, _HIDDEN),
            nn.ReLU(),
        )
        self.weights = nn.Linear(_HIDDEN, _MODES)
        # One exit for every mode would be too wide a matrix for SOAP.
        self.modes = nn.ModuleList(
            nn.Linear(_HIDDEN, 2 * network.horizon * components) for _ in range(_MODES)
        )

    def forward(self, frames: Tensor) -> Tensor:
        tokens = torch.cat([self.context.expand(len(frames), -1, -1), self.stem(frames)], 1)
        plan: Tensor = self.norm(self.trunk(tokens)[:, :_TOKENS])
        return plan.float()

    def surprise(self, plans: Tensor, paths: Tensor, known: Tensor) -> Tensor:
        """Each path's negative log-likelihood, over its `known` numbers."""
        hidden = self.mixture(plans.flatten(1))
        means, spreads = torch.stack([mode(hidden) for mode in self.modes]).float().chunk(2, -1)
        spreads = nn.functional.softplus(spreads) + _LEAST_SPREAD
        normal = torch.distributions.Normal(means, spreads, validate_args=False)
        fits = normal.log_prob(paths.flatten(1)).where(known.flatten(1), 0).sum(-1)
        surprise: Tensor = -(fits.T + self.weights(hidden).float().log_softmax(1)).logsumexp(1)
        return surprise


class PlannedPolicy(ChunkPolicy):
    def __init__(self, spec: ChunkSpec, device: str = "cpu") -> None:
        super().__init__(spec, device)
        self.planned = [
            column
            for column, name in enumerate(self.bodies[0].action_names)
            if all(name in body.action_names for body in self.bodies)
        ]
        with torch.device(device):
            self.planner = Planner(len(self.planned), spec.network)
        self.to(device).eval()

    def features(self, frames: Tensor, wrists: Tensor, states: Mapping[int, Tensor]) -> Tensor:
        with torch.no_grad():
            plans = self.planner(frames)
        features: Tensor = self.encoder(frames, wrists, self.normal_states(states), plans)
        return features
