"""How far guessed actions are from recorded ones. All are (chunks, steps, components)."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from crossmimic.core.types import Vector
from crossmimic.kinematics.rig import Arm, Rig
from crossmimic.kinematics.rotations import Rotations


def misses(guess: Vector, true: Vector, rig: Rig) -> Vector:
    """Absolute errors. An angle that wraps is measured the short way round."""
    guess, true = np.broadcast_arrays(guess, true)
    miss: Vector = Rotations(rig.spec.body.action_names, rig.spec).near(guess, true) - true
    return abs(miss)


def real_errors(guess: Vector, true: Vector, rig: Rig) -> Iterator[tuple[str, float | None]]:
    """Means, for each arm's pose and then for each component."""
    rows = [torch.tensor(each).flatten(0, 1) for each in np.broadcast_arrays(guess, true)]
    for arm in rig.arms:
        if arm.commanded:
            yield from pose_errors(arm, *map(arm.commanded.read, rows))
    yield from zip(labels(rig), map(mean, misses(guess, true, rig).T), strict=True)


def pose_errors(arm: Arm, guess: Tensor, true: Tensor) -> Iterator[tuple[str, float | None]]:
    """Means over poses, (..., 7), of which those that are NaN do not count."""
    yield f"{arm.side} position, mm", mean(1000 * (guess - true)[..., :3].norm(dim=-1))
    if arm.turns:
        angle = 2 * (guess * true)[..., 3:].sum(-1).abs().clamp(max=1).acos()
        yield f"{arm.side} orientation, degrees", mean(angle.rad2deg())


def labels(rig: Rig) -> list[str]:
    names = rig.spec.body.action_names
    units = [each.unit for each in rig.spec.meanings] or [None] * len(names)
    return [f"{name}, {unit}" if unit else name for name, unit in zip(names, units, strict=True)]


def mean(values: Vector | Tensor) -> float | None:
    """Of those that are known."""
    known = np.ma.masked_invalid(np.asarray(values))
    return float(known.mean()) if known.count() else None
