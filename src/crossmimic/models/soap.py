"""The optimiser of "SOAP: Improving and Stabilizing Shampoo using Adam" (Vyas et al.)."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM, _MEMORY = 0.95, 0.99
# Steps between looks at the gradients' covariance, and between new axes.
_OBSERVE_EVERY, _TURN_EVERY = 2, 40


class Soap(torch.optim.Optimizer):
    """Adam along the principal axes of a matrix's gradients.

    Further dimensions join the second, unless each weight is `stacked` from several matrices.
    """

    def __init__(
        self, matrices: Iterable[Tensor], lr: float, weight_decay: float, *, stacked: bool = False
    ) -> None:
        self._stacked = stacked
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in (each for each in group["params"] if each.grad is not None):
                gradient = weight.grad.flatten(2 if self._stacked else 1)
                direction = _direction(gradient, self.state[weight])
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(direction.view(weight.shape), alpha=group["lr"])


def _direction(gradient: Tensor, state: dict[str, Tensor]) -> Tensor:
    if not state:
        state.update(step=torch.zeros(()), mean=0 * gradient, square=0 * gradient)
        for side, size in zip(("left", "right"), gradient.shape[-2:], strict=True):
            zeros = state[f"{side}_covariance"] = gradient.new_zeros(
                *gradient.shape[:-2], size, size
            )
            state[side] = zeros + torch.eye(size, device=gradient.device)
    step = int(state["step"].add_(1))
    left, right = state["left"], state["right"]
    turned = left.mT @ gradient @ right
    mean = state["mean"].lerp_(turned, 1 - _MOMENTUM)
    square = state["square"].lerp_(turned.square_(), 1 - _MEMORY)
    unbias = (1 - _MEMORY**step) ** 0.5 / (1 - _MOMENTUM**step)
    direction: Tensor = left @ (unbias * mean / square.sqrt().add_(1e-12)) @ right.mT

    if step % _OBSERVE_EVERY == 0:
        add = Tensor.addmm_ if gradient.ndim == 2 else Tensor.baddbmm_
        add(state["left_covariance"], gradient, gradient.mT, beta=_MEMORY)
        add(state["right_covariance"], gradient.mT, gradient, beta=_MEMORY)
    if step % _TURN_EVERY == 0:
        state["left"], state["right"] = (_axes(state[f"{s}_covariance"]) for s in ("left", "right"))
        rows, columns = state["left"].mT @ left, right.mT @ state["right"]
        state["mean"] = rows @ mean @ columns
        state["square"] = rows.square() @ square @ columns.square()
    return direction


def _axes(covariance: Tensor) -> Tensor:
    # In float32, the solver can fail on the many zeros that a dead unit leaves.
    # It also fails on NaN, which the loop reports by itself.
    axes: Tensor = torch.linalg.eigh(covariance.nan_to_num(0, 0, 0).double()).eigenvectors
    return axes.to(covariance.dtype).contiguous()
