"""The components of a vector that can say one thing in several ways: angles and quaternions."""

from collections.abc import Sequence

import numpy as np

from crossmimic.core import columns as named
from crossmimic.core.types import Vector
from crossmimic.kinematics.rig import RigSpec


class Rotations:
    def __init__(self, names: Sequence[str], rig: RigSpec) -> None:
        eulers = (name for side in named.SIDES for name in named.sided(side, named.EULER))
        self.wraps = np.isin(names, [*rig.angles, *eulers])
        self.turn = np.array([*map(rig.turn, names)])
        sided = (named.sided(side, named.QUATERNION) for side in named.SIDES)
        self.quaternions = [[*map(names.index, each)] for each in sided if {*each} <= {*names}]

    def near(self, vectors: Vector, others: Vector) -> Vector:
        """The same `vectors`, with the whole turns and the signs that are nearest to `others`."""
        turns = np.where(self.wraps, np.round((vectors - others) / self.turn), 0)
        near: Vector = (vectors - self.turn * turns).astype(np.float32)
        for columns in self.quaternions:
            is_opposed = (vectors * others)[..., columns].sum(-1, keepdims=True) < 0
            near[..., columns] *= np.where(is_opposed, -1, 1)
        return near

    def normalised(self, vectors: Vector) -> Vector:
        unit = vectors.copy()
        for columns in self.quaternions:
            unit[..., columns] /= np.linalg.norm(unit[..., columns], axis=-1, keepdims=True)
        return unit
