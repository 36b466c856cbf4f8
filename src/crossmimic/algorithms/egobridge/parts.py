"""Where a method may depart from plain co-training. These parts depart nowhere."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from crossmimic.algorithms.egobridge.data.demonstrations import Demonstrations, Motion
from crossmimic.core.chunk_settings import ChunkSettings
from crossmimic.data.chunks import ChunkBatch, ChunkDataset
from crossmimic.kinematics.rig import Rig
from crossmimic.models.chunk_policy import ChunkPolicy
from crossmimic.models.parts import design_in

Annotator = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]
"""Rows of an episode, in order, and their head frames -> the frames to learn from, and labels."""


class Parts:
    """Losses have a row per sample, so that several processes can share a batch."""

    reads_mask = False
    """Whether the policy needs the mapping's `mask` to act."""

    def check(self, source: Demonstrations, rig: Rig) -> None:
        """Refuse a dataset that lacks what the method needs, before any is decoded."""

    def annotator(self, source: Demonstrations, index: int, motion: Motion) -> Annotator:
        return lambda rows, frames: (frames, torch.zeros(len(rows), 0))

    def fit(self, policy: ChunkPolicy, target: ChunkDataset) -> None:
        """Set the normalisation of what the method adds."""

    def first_losses(self, policy: ChunkPolicy, batches: Sequence[ChunkBatch]) -> dict[str, Tensor]:
        """Of a first stage on all bodies. After it, the policy learns from the target alone."""
        return {}

    def target_losses(
        self, policy: ChunkPolicy, batch: ChunkBatch, features: Tensor
    ) -> dict[str, Tensor]:
        """Beside cloning."""
        return {}


def parts_of(network: ChunkSettings) -> Parts:
    return design_in("crossmimic.algorithms.egobridge.baselines", network.design, Parts)()


def sample_means(values: Tensor, known: Tensor) -> Tensor:
    return values.where(known, 0).flatten(1).sum(1) / known.flatten(1).sum(1).clamp(min=1)
