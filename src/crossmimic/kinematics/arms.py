"""Between some of a body's numbers and the pose of one gripper or hand, in its own base frame."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

import torch
from pydantic import BaseModel
from torch import Tensor

from crossmimic.core import columns as named
from crossmimic.core.errors import UserError
from crossmimic.kinematics import rigid

_NO_TURN = (1.0, 0.0, 0.0, 0.0)
_ROTATIONS = (named.QUATERNION, named.EULER, named.ROTATION_VECTOR)

Quaternion = tuple[float, float, float, float]
Conversions = Mapping[str, tuple[float, float]]
"""By a component's name, the gain and the offset that give metres or radians."""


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
    commanded: dict[str, tuple[float, float]] = {}
    measured: dict[str, tuple[float, float]] = {}
    """The conversions of the actions and of the state. Others are in the rig's units."""
    limits: tuple[tuple[float, float], ...] = ()
    """The joints' own, widened to all that was recorded. Without them, the URDF's hold."""


class Part(ABC):
    """The columns of a vector that hold a pose."""

    gains: Tensor
    offsets: Tensor
    turns = True

    def __init__(
        self, own: Mapping[str, float], names: Sequence[str], conversions: Conversions
    ) -> None:
        """`own` has the part's components, each with its gain unless `conversions` has one."""
        self.names, self.columns = tuple(own), [names.index(name) for name in own]
        pairs = [conversions.get(name, (gain, 0)) for name, gain in own.items()]
        self.gains, self.offsets = torch.tensor(pairs, dtype=torch.float32).T

    def values(self, vectors: Tensor) -> Tensor:
        """(N, components) -> (N, columns), in metres and radians."""
        return vectors[:, self.columns] * self.gains + self.offsets

    @abstractmethod
    def read(self, vectors: Tensor) -> Tensor:
        """(N, components) -> (N, 7)."""

    def write(self, poses: Tensor, near: Tensor) -> Tensor:
        """Successive poses -> (N, columns), which go on from the columns' values `near`."""
        return (self._solve(poses, near * self.gains + self.offsets) - self.offsets) / self.gains

    @abstractmethod
    def _solve(self, poses: Tensor, near: Tensor) -> Tensor:
        """`write`, in metres and radians."""

    def skeleton(self, vectors: Tensor) -> Tensor:
        """(N, components) -> (N, points, 3): those that are known along the arm, to its end."""
        return self.read(vectors)[:, None, :3]


class PosePart(Part):
    def __init__(
        self, side: str, names: Sequence[str], conversions: Conversions, units: tuple[float, float]
    ) -> None:
        started = [kind for kind in _ROTATIONS if set(named.sided(side, kind)) & set(names)]
        self._kind: tuple[str, ...] = started[0] if started else ()
        wanted = named.sided(side, (*named.POSITION, *self._kind))
        if lacking := [name for name in wanted if name not in names]:
            raise UserError(f"A pose lacks {', '.join(lacking)}. Name all of its components.")
        metres, radians = units
        gains = [metres] * 3 + [1 if self._kind == named.QUATERNION else radians] * len(self._kind)
        super().__init__(dict(zip(wanted, gains, strict=True)), names, conversions)
        self.turns = bool(self._kind)

    def read(self, vectors: Tensor) -> Tensor:
        values = self.values(vectors)
        return torch.cat([values[:, :3], self._turn(values[:, 3:])], 1)

    def _solve(self, poses: Tensor, near: Tensor) -> Tensor:
        near = near[None, 3:]
        turn = rigid.aligned(poses[:, 3:], self._turn(near))
        match self._kind:
            case named.EULER:
                turn = near + rigid.wrapped(rigid.to_euler(turn) - near)
            case named.ROTATION_VECTOR:
                turn = rigid.to_rotation_vector(turn)
        return torch.cat([poses[:, :3], turn[:, : len(self._kind)]], 1)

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
    def __init__(
        self,
        arm: ArmSpec,
        names: Sequence[str],
        conversions: Conversions,
        units: tuple[float, float],
    ) -> None:
        # Imported here, since it takes a second and most bodies do without it.
        from crossmimic.kinematics.chain import Chain
        from crossmimic.kinematics.reach import Reach

        self.chain = Chain(arm.urdf or "", arm.link)
        if len(arm.joints) > len(self.chain.joint_names):
            self.chain = Chain(arm.urdf or "", arm.link, mimics=False)
        self._reach = Reach(self.chain, torch.tensor(arm.limits).T if arm.limits else None)
        metres, radians = units
        gains = [radians if turns else metres for turns in self.chain.turns.tolist()]
        super().__init__(dict(zip(arm.joints, gains, strict=True)), names, conversions)

    def read(self, vectors: Tensor) -> Tensor:
        return self.chain.pose(self.values(vectors))

    def skeleton(self, vectors: Tensor) -> Tensor:
        return self.chain.places(self.values(vectors))

    def _solve(self, poses: Tensor, near: Tensor) -> Tensor:
        return self._reach.follow(poses, near)

    def reach(self, poses: Tensor, near: Tensor) -> Tensor:
        """As `write`, but each pose is reached from its own row of `near`."""
        return (self._reach(poses, near * self.gains + self.offsets) - self.offsets) / self.gains


def find_part(
    arm: ArmSpec,
    names: Sequence[str],
    conversions: Conversions,
    units: tuple[float, float] = (1, 1),
) -> Part | None:
    """The arm's joints if `names` has them all, or else its pose, if they have that.

    `units` are the metres and the radians in one unit of what `conversions` leave out.
    """
    if arm.urdf and set(arm.joints) <= set(names):
        return JointPart(arm, names, conversions, units)
    return PosePart(arm.side, names, conversions, units) if f"{arm.side}.x" in names else None
