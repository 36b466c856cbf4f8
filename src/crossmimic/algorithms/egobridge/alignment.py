"""The joint optimal transport loss, L_OT: the paper's section 4.2 and Algorithm 1, lines 7-20."""

import math
from functools import partial
from typing import Literal

import torch
from torch import Tensor, nn

from crossmimic import ops
from crossmimic.ops.discrepancy import pairwise_mse, squared_distances

Pairing = Literal["dtw", "mse", "none"]


class AlignmentLoss(nn.Module):
    """The loss of "EgoBridge", Algorithm 1: optimal transport, made cheap between like motions.

    Each target (robot) sample is paired with the source (human) sample whose actions are nearest.
    Moving mass costs half the squared distance of the features, times `discount` for a pair.
    Gradients reach the features alone, and so train only what made them.

    Args:
        discount: lambda, from 0 to 1.
        blur: the square root of the transport's epsilon.
        pairing: `dtw`, `mse` (step by step), or `none` for plain optimal transport.
        gamma: above 0, pair by soft-DTW with this smoothing.
        normalize: measure distances in units of the features' spread, so that the loss cannot
            fall by shrinking them.
        debias: subtract half of each domain's cost to itself, as GeomLoss does.
        reach: if given, the transport is unbalanced. Source samples that are much further than
            this from the target's lose their mass. Its square is the `rho` of `ops.sinkhorn`.
    """

    def __init__(
        self,
        *,
        discount: float = 0.1,
        blur: float = 0.01,
        pairing: Pairing = "dtw",
        gamma: float = 0.0,
        normalize: bool = False,
        debias: bool = False,
        reach: float | None = None,
    ) -> None:
        super().__init__()
        if not (0 <= discount <= 1 and 0 < blur < math.inf):
            raise ValueError("discount must be from 0 to 1, and blur above 0")
        if pairing not in ("dtw", "mse", "none"):
            raise ValueError(f"pairing must be dtw, mse or none, not {pairing!r}")
        if reach is not None and not reach > 0:
            raise ValueError(f"reach must be above 0, not {reach}")
        self.discount, self.blur, self.pairing, self.gamma = discount, blur, pairing, gamma
        self.normalize, self.debias, self.reach = normalize, debias, reach

    def forward(
        self,
        source_features: Tensor,
        target_features: Tensor,
        source_actions: Tensor,
        target_actions: Tensor,
        source_mask: Tensor | None = None,
        target_mask: Tensor | None = None,
    ) -> Tensor:
        """Features are (N, ...) and (M, ...). Actions are (N, T, D) and (M, U, D), normalised, in
        the components that both domains have. Masks, (N, T) and (M, U), are false on padding.
        """
        source, target = flattened(source_features, target_features, self.normalize)
        if (len(source), len(target)) != (len(source_actions), len(target_actions)):
            raise ValueError("each domain must have as many action chunks as features")
        # D_ij = |f(o_i) - f(o_j)|^2. Halved as in GeomLoss, whose blur the paper's tables give.
        cost = squared_distances(source, target) / 2
        if self.pairing != "none":
            pairs = self._pairs(source_actions, target_actions, source_mask, target_mask)
            # The shaped cost: lambda D_ij where i = i*(j), and D_ij elsewhere.
            cost = torch.where(pairs, self.discount * cost, cost)
        loss = self._transport(cost)
        if self.debias:
            for own in (source, target):
                loss = loss - self._transport(squared_distances(own, own) / 2) / 2
        return loss

    def _pairs(self, source: Tensor, target: Tensor, *masks: Tensor | None) -> Tensor:
        """(N, M), true where i = i*(j) = argmin_i DTW(a_i, a_j)."""
        by_dtw = partial(ops.pairwise_dtw, gamma=self.gamma)
        measure = by_dtw if self.pairing == "dtw" else pairwise_mse
        distances = measure(source.detach(), target.detach(), *masks)
        # Ours: all of the nearest, since choosing among equals would depend on the batch's order.
        return distances == distances.amin(0)

    def _transport(self, cost: Tensor) -> Tensor:
        """sum_ij T_ij C_ij, where T is Sinkhorn's plan between uniform masses (section 3.1)."""
        # Like any other loss, this one passes a NaN on, for the training loop to deal with.
        if not cost.isfinite().all():
            return cost.sum()
        return ops.sinkhorn(cost.T, self.blur**2, rho=(self.reach or math.inf) ** 2).cost


def flattened(source: Tensor, target: Tensor, normalize: bool) -> tuple[Tensor, Tensor]:
    """A row per sample. Ours: to `normalize` divides by the spread of both domains together."""
    source, target = source.flatten(1), target.flatten(1)
    if not normalize:
        return source, target
    scale = (torch.cat([source, target]).float().var(0, correction=0).sum() + 1e-12).rsqrt()
    return source * scale, target * scale
