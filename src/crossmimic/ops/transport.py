"""Entropic optimal transport between uniform masses.

Sinkhorn's own iteration needs about 1 / epsilon rounds. We reach its fixed point by damped Newton
steps on the columns' potential, while epsilon falls from the spread of the costs to its value.
"""

import math
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

MAX_SIDE = 4096

_COOLING = 4.0
# The mass that may be misplaced in the end, in all.
_TOLERANCE = 1e-8
# Damping in proportion to the error bounds each step, so no line search is needed.
_DAMPING = 0.5
_MAX_STEPS = 200
# float64 cannot resolve a smaller epsilon beside the costs' spread.
_LEAST_RATIO = 1e-10


@dataclass(frozen=True)
class Transport:
    plan: Tensor
    """(N, M). Rows sum to 1 / N and, if it is balanced, columns to 1 / M."""
    cost: Tensor
    """The sum of plan times cost, with any price of imbalance, and without the entropy."""


def sinkhorn(cost: Tensor, epsilon: float, *, rho: float = math.inf) -> Transport:
    """The plan that minimises its cost less `epsilon` times its entropy.

    Args:
        cost: (N, M), finite, at most 4096 a side.
        epsilon: above 0. GeomLoss's `blur` is its square root.
        rho: if finite, the columns may take other masses than 1 / M, at the price of `rho` times
            their Kullback-Leibler divergence from those.

    Both results are differentiable once, exactly, with no memory spent on the iterations.
    """
    if cost.ndim != 2 or not 0 < min(cost.shape) <= max(cost.shape) <= MAX_SIDE:
        raise ValueError(f"cost must be (N, M), 1 to {MAX_SIDE} a side, not {tuple(cost.shape)}")
    if not 0 < epsilon < math.inf:
        raise ValueError(f"epsilon must be finite and above 0, not {epsilon}")
    if not rho > 0:
        raise ValueError(f"rho must be above 0, not {rho}")
    if not cost.isfinite().all():
        raise ValueError("cost must be finite")
    exact = cost.double()
    # Newton's system has a row per column of the cost.
    wide = cost.shape[1] > cost.shape[0] and rho == math.inf
    plan = _Plan.apply(exact.T if wide else exact, epsilon, rho)
    plan = plan.T if wide else plan
    total = (plan * exact).sum()
    if rho < math.inf:
        masses = plan.sum(0)
        total = total + rho * (masses * (len(masses) * masses + 1e-30).log()).sum()
    dtype = torch.promote_types(cost.dtype, torch.float32)
    return Transport(plan.to(dtype), total.to(dtype))


class _Plan(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, cost: Tensor, epsilon: float, rho: float) -> Tensor:
        cost = cost.detach() - cost.min()
        spread = float(cost.max())
        ctx.epsilon = epsilon = max(epsilon, spread * _LEAST_RATIO)
        stages = math.ceil(math.log(max(spread / epsilon, 1), _COOLING))
        # Rows and columns that trade only among themselves are out of balance by a multiple of
        # 1 / lcm. Each stage must remove that, for the next one's steps are too short to.
        rough = 0.5 / math.lcm(*cost.shape)
        epsilons = epsilon * _COOLING ** np.arange(stages, -1, -1)
        # Where masses may give, any imbalance asks for a step in proportion to rho.
        tolerances = np.where(
            rho < math.inf, np.minimum(rough, epsilons / rho / cost.shape[1]), rough
        )
        schedule = np.stack([epsilons, np.append(tolerances[:-1], _TOLERANCE)], 1)
        ctx.give = epsilon / rho
        if cost.device.type == "cpu":
            plan = torch.from_numpy(_solve_in_loops(cost.contiguous().numpy(), schedule, rho))
        else:
            plan = _solve_in_tensors(cost, schedule, rho)
        ctx.save_for_backward(plan)
        return plan

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        """The potentials absorb whatever part of a change would move the masses."""
        (plan,) = ctx.saved_tensors

        def centred(values: Tensor) -> Tensor:
            means: Tensor = len(plan) * (plan * values).sum(1, keepdim=True)
            return values - means

        absorbed = _newton(plan, (plan * centred(gradient)).sum(0), ctx.give * plan.sum(0) + 1e-14)
        return plan * centred(absorbed - gradient) / ctx.epsilon, None, None


def _newton(plan: Tensor, wanted: Tensor, damping: Tensor) -> Tensor:
    """The change of the potential, over epsilon, that changes the columns' masses by `wanted`."""
    curvature: Tensor = torch.diag(plan.sum(0) + damping) - len(plan) * plan.T @ plan
    change: Tensor = torch.linalg.solve(curvature, wanted)
    return change


def _solve_in_tensors(cost: Tensor, schedule: NDArray[np.float64], rho: float) -> Tensor:
    rows, columns = cost.shape
    potential, plan = cost.new_zeros(columns), torch.empty_like(cost)
    for epsilon, tolerance in schedule.tolist():
        for _ in range(_MAX_STEPS):
            plan = ((potential - cost) / epsilon).softmax(1) / rows
            wanted = (-potential / rho).softmax(0)
            missing = wanted - plan.sum(0)
            if missing.abs().sum() < tolerance:
                break
            damping = _DAMPING * missing.abs().max() + epsilon / rho * wanted
            potential += epsilon * _newton(plan, missing, damping)
    return plan


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _solve_in_loops(
    cost: NDArray[np.float64], schedule: NDArray[np.float64], rho: float
) -> NDArray[np.float64]:
    rows, columns = cost.shape
    potential, plan = np.zeros(columns), np.empty_like(cost)
    for epsilon, tolerance in schedule:
        for _ in range(_MAX_STEPS):
            for i in range(rows):
                top, total = -np.inf, 0.0
                for j in range(columns):
                    top = max(top, potential[j] - cost[i, j])
                for j in range(columns):
                    exponent = (potential[j] - cost[i, j] - top) / epsilon
                    plan[i, j] = math.exp(exponent) if exponent > -100 else 0.0
                    total += plan[i, j]
                plan[i] /= total * rows
            masses, wanted = plan.sum(0), np.exp((potential.min() - potential) / rho)
            wanted /= wanted.sum()
            missing = wanted - masses
            if np.abs(missing).sum() < tolerance:
                break
            damping = _DAMPING * np.abs(missing).max() + epsilon / rho * wanted
            curvature = np.diag(masses + damping) - rows * (plan.T @ plan)
            potential += epsilon * np.linalg.solve(curvature, missing)
    return plan
