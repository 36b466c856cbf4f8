"""Between some of a body's numbers and the pose of one gripper or hand, in its own base frame."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from pydantic import BaseModel
from torch import Tensor

from crossmimic.bodies import rigid
from crossmimic.core import columns as named
from crossmimic.core.errors import UserError

_NO_TURN = (1.0, 0.0, 0.0, 0.0)
_ROTATIONS = (named.QUATERNION, named.EULER, named.ROTATION_VECTOR)

Quaternion = tuple[float, float, float, float]


class ArmSpec(BaseModel, frozen=True):
    side: str
    urdf: str | None = None
    """The file's text, so that a policy does not need the file."""
    link: str = ""
    joints: tuple[str, ...] = ()
    has_path: bool = False
    """The dataset stores this hand's chunks whole."""
    calibrated: bool = True
    """Otherwise its base frame stands in for the camera's."""
    usual_turn: Quaternion = _NO_TURN
    """The mean orientation in the camera's frame. Angles are measured from it, to stay small."""


class Part(ABC):
    """The columns of a vector that hold a pose."""

    columns: list[int]
    turns = True

    @abstractmethod
    def read(self, vectors: Tensor) -> Tensor:
        """(N, components) -> (N, 7)."""

    @abstractmethod
    def write(self, poses: Tensor, near: Tensor) -> Tensor:
        """(N, 7) -> (N, columns), written as much like the columns' values `near` as can be."""

    @abstractmethod
    def excess(self, vectors: Tensor) -> float:
        """How far `vectors` go beyond what the arm could do, in radians."""

    def skeleton(self, vectors: Tensor) -> Tensor:
        """(N, components) -> (N, points, 3): those that are known along the arm, to its end."""
        return self.read(vectors)[:, None, :3]


class PosePart(Part):
    def __init__(self, side: str, names: Sequence[str], metres: float, radians: float) -> None:
        started = [kind for kind in _ROTATIONS if set(named.sided(side, kind)) & set(names)]
        self._kind: tuple[str, ...] = started[0] if started else ()
        wanted = named.sided(side, (*named.POSITION, *self._kind))
        if lacking := [name for name in wanted if name not in names]:
            raise UserError(f"A pose lacks {', '.join(lacking)}. Name all of its components.")
        self.columns, self.turns = [names.index(name) for name in wanted], bool(self._kind)
        angles = 1 if self._kind == named.QUATERNION else radians
        self._units = torch.tensor([metres] * 3 + [angles] * len(self._kind))

    def read(self, vectors: Tensor) -> Tensor:
        values = vectors[:, self.columns] * self._units
        return torch.cat([values[:, :3], self._turn(values[:, 3:])], 1)

    def write(self, poses: Tensor, near: Tensor) -> Tensor:
        near = (near * self._units)[None, 3:]
        turn = rigid.aligned(poses[:, 3:], self._turn(near))
        match self._kind:
            case named.EULER:
                turn = near + rigid.wrapped(rigid.to_euler(turn) - near)
            case named.ROTATION_VECTOR:
                turn = rigid.to_rotation_vector(turn)
        return torch.cat([poses[:, :3], turn[:, : len(self._kind)]], 1) / self._units

    def excess(self, vectors: Tensor) -> float:
        angles = (vectors[:, self.columns] * self._units)[:, 3:].nan_to_num()
        return float(angles.abs().max()) - 2 * torch.pi if self.turns else 0

    def _turn(self, values: Tensor) -> Tensor:
        match self._kind:
            case named.QUATERNION:
                return rigid.unit(values)
            case named.EULER:
                return rigid.from_euler(values)
            case named.ROTATION_VECTOR:
                return rigid.from_rotation_vector(values)
        return torch.tensor(_NO_TURN).expand(len(values), 4)


class JointPart(Part):
    def __init__(self, arm: ArmSpec, names: Sequence[str], metres: float, radians: float) -> None:
        # Imported here, since it takes a second and most bodies do without it.
        from crossmimic.bodies.chain import Chain
        from crossmimic.bodies.reach import Reach

        self.chain = Chain(arm.urdf or "", arm.link)
        self._reach = Reach(self.chain)
        self.columns = [names.index(name) for name in arm.joints]
        self.units = torch.where(self.chain.turns, radians, metres)

    def read(self, vectors: Tensor) -> Tensor:
        return self.chain.pose(vectors[:, self.columns] * self.units)

    def skeleton(self, vectors: Tensor) -> Tensor:
        return self.chain.places(vectors[:, self.columns] * self.units)

    def write(self, poses: Tensor, near: Tensor) -> Tensor:
        return self._reach(poses, near * self.units) / self.units

    def excess(self, vectors: Tensor) -> float:
        joints = vectors[:, self.columns] * self.units
        return float((joints - joints.clamp(self.chain.low, self.chain.high)).abs().max())


def find_part(arm: ArmSpec, names: Sequence[str], metres: float, radians: float) -> Part | None:
    """The arm's joints if `names` has them all, or else its pose, if they have that."""
    if arm.urdf and set(arm.joints) <= set(names):
        return JointPart(arm, names, metres, radians)
    return PosePart(arm.side, names, metres, radians) if f"{arm.side}.x" in names else None
