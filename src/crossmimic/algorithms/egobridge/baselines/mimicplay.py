"""From "MimicPlay: Long-Horizon Imitation Learning by Watching Human Play": a planner first."""

from collections.abc import Sequence

import torch
from torch import Tensor

from crossmimic.algorithms.egobridge.parts import Parts
from crossmimic.data.chunks import ChunkBatch
from crossmimic.models.chunk_policy import ChunkPolicy
from crossmimic.models.designs.mimicplay import PlannedPolicy


class MimicPlay(Parts):
    def first_losses(self, policy: ChunkPolicy, batches: Sequence[ChunkBatch]) -> dict[str, Tensor]:
        assert isinstance(policy, PlannedPolicy)
        # Absolute, since the planner is not told where the body is.
        paths = torch.cat(
            [
                units.for_pairing(batch.actions)
                for units, batch in zip(policy.units, batches, strict=True)
            ]
        )
        known = torch.cat([each.actions.isfinite() & each.mask[..., None] for each in batches])
        plans, columns = policy.planner(torch.cat([b.frames for b in batches])), policy.planned
        losses = {"plan": policy.planner.surprise(plans, paths[..., columns], known[..., columns])}
        target, *sources = plans.flatten(1).log_softmax(1).chunk(len(batches))
        if sources:
            losses["link"] = torch.cat([(each.exp() * (each - target)).sum(1) for each in sources])
        return losses
