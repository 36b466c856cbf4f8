"""Align the domains' features by their maximum mean discrepancy, whatever the actions."""

from torch import Tensor, nn

from crossmimic import ops
from crossmimic.algorithms.egobridge.alignment import flattened
from crossmimic.algorithms.egobridge.config import Method


class DiscrepancyLoss(nn.Module):
    """It is called like `AlignmentLoss`. The paper gives no bandwidth, and ours is 1."""

    def __init__(self, *, normalize: bool) -> None:
        super().__init__()
        self.normalize = normalize

    def forward(self, source_features: Tensor, target_features: Tensor, *_: Tensor) -> Tensor:
        return ops.mmd(*flattened(source_features, target_features, self.normalize))


METHOD = Method({"alignment": "mmd"})
