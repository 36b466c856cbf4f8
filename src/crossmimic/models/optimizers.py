"""An optimiser's state as plain tensors, so that a checkpoint needs no pickle."""

import torch
from torch import Tensor

from crossmimic.core.types import Tree


def snapshot_optimizer(optimizer: torch.optim.Optimizer) -> Tree:
    return {str(index): state for index, state in optimizer.state_dict()["state"].items()}


def restore_optimizer(optimizer: torch.optim.Optimizer, snapshot: Tree) -> None:
    weights = [weight for group in optimizer.param_groups for weight in group["params"]]

    def laid_out(moment: Tensor, weight: Tensor) -> Tensor:
        # Fused optimisers walk raw memory, and files keep no layout such as channels-last.
        # The others are copied too, or they would keep the old checkpoint's file on disk.
        return torch.empty_like(weight if moment.shape == weight.shape else moment).copy_(moment)

    state = {
        int(index): {name: laid_out(each, weights[int(index)]) for name, each in moments.items()}
        for index, moments in snapshot.items()
    }
    optimizer.load_state_dict({**optimizer.state_dict(), "state": state})
