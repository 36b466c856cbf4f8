"""Where a body's actions fall in its head camera's picture."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crossmimic.core import columns as named
from crossmimic.core.types import Body
from crossmimic.kinematics.rig import Rig

Points = NDArray[Any]
"""(..., 2): across and down, as shares of the picture's width and height."""

# Nearer than this to the camera's plane, in metres, a point is not in front of it.
_NEAREST = 0.01


@dataclass(frozen=True)
class TopView:
    """The camera looks straight down on the plane of x and y, and sees both from 0 to `width`."""

    width: float

    @classmethod
    def of(cls, body: Body, names: Sequence[str]) -> "TopView | None":
        """None unless `body` is seen so, and a vector of `names` has a place in the plane."""
        return cls(body.view_width) if body.view_width and {"x", "y"} <= set(names) else None

    @staticmethod
    def columns(names: Sequence[str]) -> tuple[int, int]:
        """Those that run across the picture, and down it."""
        return names.index("x"), names.index("y")

    def paths(self, chunk: NDArray[Any], names: Sequence[str]) -> dict[str, Points]:
        return {"right": chunk[:, self.columns(names)] / self.width}


@dataclass(frozen=True)
class Pinhole:
    """The arms' positions are in the camera's frame."""

    lens: tuple[float, ...]
    """fx, fy, cx and cy, as shares of the picture's width and height."""
    sides: tuple[str, ...]

    def project(self, positions: NDArray[Any]) -> Points:
        """NaN behind the camera."""
        depth = np.where(positions[..., 2:] > _NEAREST, positions[..., 2:], np.nan)
        return np.asarray(positions[..., :2] / depth * self.lens[:2] + self.lens[2:])

    def paths(self, chunk: NDArray[Any], names: Sequence[str]) -> dict[str, Points]:
        return {
            side: self.project(chunk[:, [*map(names.index, named.sided(side, named.POSITION))]])
            for side in self.sides
        }


def projection(rig: Rig) -> TopView | Pinhole | None:
    """None where the data do not say. Either kind gives the `paths` of a chunk, by side."""
    if rig.arms and rig.spec.lens:
        return Pinhole(rig.spec.lens, tuple(arm.side for arm in rig.arms))
    return TopView.of(rig.body, rig.body.action_names)
