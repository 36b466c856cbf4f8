"""The policy as co-training sees it. A method that changes the network subclasses this."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from crossmimic.algorithms.egobridge.config import METHODS
from crossmimic.algorithms.egobridge.data.demonstrations import Demonstrations, Trajectory
from crossmimic.core.chunk_settings import PLAIN
from crossmimic.core.errors import UserError
from crossmimic.data.chunks import ChunkBatch, ChunkDataset
from crossmimic.kinematics.rig import Rig
from crossmimic.models.chunk_policy import ChunkPolicy

Annotator = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]
"""Rows of an episode, in order, and their head frames -> the frames to learn from, and labels."""


class CotrainPolicy(ChunkPolicy):
    """EgoBridge needs none of these hooks.

    Losses are by name and have a row per sample, so that several processes can share a batch.
    """

    reads_mask = False
    """Whether the policy needs the mapping's `mask` to act."""

    @staticmethod
    def check(source: Demonstrations, rig: Rig) -> None:
        """Refuse a dataset that lacks what the method needs, before any is decoded."""

    @staticmethod
    def annotator(source: Demonstrations, index: int, episode: Trajectory) -> Annotator:
        return lambda rows, frames: (frames, torch.zeros(len(rows), 0))

    def fit(self, target: ChunkDataset) -> None:
        """Set the normalisation of what the method adds."""

    def first_stage_losses(self, batches: Sequence[ChunkBatch]) -> dict[str, Tensor]:
        """On all bodies, for the share `first_stage`. Then the target alone is cloned."""
        return {}

    def auxiliary_losses(self, target: ChunkBatch, features: Tensor) -> dict[str, Tensor]:
        """Added to the cloning loss."""
        return {}


def policy_class(design: str) -> type[CotrainPolicy]:
    if design == PLAIN:
        return CotrainPolicy
    if design not in METHODS or (found := METHODS[design].policy) is None:
        raise UserError(
            f"This policy's network is that of the method {design}, which is not installed. "
            "Install the package that it was trained with."
        )
    return found


def sample_means(values: Tensor, known: Tensor) -> Tensor:
    return values.where(known, 0).flatten(1).sum(1) / known.flatten(1).sum(1).clamp(min=1)
