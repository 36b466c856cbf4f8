"""From "MimicPlay: Long-Horizon Imitation Learning by Watching Human Play": a planner first.

MimicPlay's policy takes advice from a planner, which sees only the head camera.
"""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from crossmimic.algorithms.egobridge.baselines import ON_THE_TRANSFORMER
from crossmimic.algorithms.egobridge.config import Method
from crossmimic.algorithms.egobridge.policy import CotrainPolicy
from crossmimic.core.chunk_settings import ChunkSettings
from crossmimic.data.chunks import ChunkBatch
from crossmimic.models.attention import learned_tokens
from crossmimic.models.chunk_policy import ChunkSpec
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

    def negative_log_likelihood(self, plans: Tensor, paths: Tensor, known: Tensor) -> Tensor:
        """Of each path, over its `known` numbers."""
        hidden = self.mixture(plans.flatten(1))
        means, spreads = torch.stack([mode(hidden) for mode in self.modes]).float().chunk(2, -1)
        spreads = nn.functional.softplus(spreads) + _LEAST_SPREAD
        normal = torch.distributions.Normal(means, spreads, validate_args=False)
        fits = normal.log_prob(paths.flatten(1)).where(known.flatten(1), 0).sum(-1)
        nll: Tensor = -(fits.T + self.weights(hidden).float().log_softmax(1)).logsumexp(1)
        return nll


class MimicPlayPolicy(CotrainPolicy):
    def __init__(self, spec: ChunkSpec) -> None:
        super().__init__(spec)
        self.planned = [
            column
            for column, name in enumerate(self.bodies[0].action_names)
            if all(name in body.action_names for body in self.bodies)
        ]
        self.planner = Planner(len(self.planned), spec.network)

    def features(self, frames: Tensor, wrists: Tensor, states: Mapping[int, Tensor]) -> Tensor:
        with torch.no_grad():
            plans = self.planner(frames)
        features: Tensor = self.encoder(frames, wrists, self.normal_states(states), plans)
        return features

    def first_stage_losses(self, batches: Sequence[ChunkBatch]) -> dict[str, Tensor]:
        # Absolute, since the planner is not told where the body is.
        paths = torch.cat(
            [
                normalizer.for_pairing(batch.actions)
                for normalizer, batch in zip(self.normalizers, batches, strict=True)
            ]
        )
        known = torch.cat([each.actions.isfinite() & each.mask[..., None] for each in batches])
        plans, columns = self.planner(torch.cat([b.frames for b in batches])), self.planned
        losses = {
            "plan": self.planner.negative_log_likelihood(
                plans, paths[..., columns], known[..., columns]
            )
        }
        target, *sources = plans.flatten(1).log_softmax(1).chunk(len(batches))
        if sources:
            losses["link"] = torch.cat([(each.exp() * (each - target)).sum(1) for each in sources])
        return losses


METHOD = Method({"alignment": "none", "first_stage": 0.5}, ON_THE_TRANSFORMER, MimicPlayPolicy)
