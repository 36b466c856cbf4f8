"""An arm's joints from its base to its gripper, through pytorch-kinematics."""

from dataclasses import replace

import pytorch_kinematics
import torch
from torch import Tensor

from crossmimic.core.errors import UserError, first_line
from crossmimic.kinematics import rigid
from crossmimic.kinematics.urdf import Joint, serial_arm


class Chain:
    """Its joints are those that are commanded. Any that mimic them follow, if `mimics`."""

    def __init__(self, urdf: str, link: str, *, mimics: bool = True) -> None:
        try:
            arm, moving = serial_arm(urdf, link)
            if not moving:
                raise UserError(f"No joint moves {link}. Give the gripper's link.")
            self._chain = pytorch_kinematics.build_serial_chain_from_urdf(arm, "end")
        except UserError:
            raise
        except Exception as error:  # The library's parser raises Exception itself.
            raise UserError(
                f"The URDF cannot be read ({first_line(error)}). If it is a xacro file, expand it."
            ) from error
        if not mimics:
            moving = [replace(each, leader=each.name, multiplier=1, offset=0) for each in moving]
        leaders = {each.leader: each for each in moving} | {
            each.name: each for each in moving if each.leader == each.name
        }
        self.joint_names = tuple(leaders)
        self.turns = torch.tensor([each.turns for each in leaders.values()])
        self.low, self.high = torch.tensor([_limits(name, moving) for name in leaders]).T
        # (joints, moving ones), and for each that moves, its offset and whether it turns.
        self.gears = torch.tensor(
            [[float(j.multiplier) * (j.leader == name) for j in moving] for name in leaders]
        )
        self.offsets = torch.tensor([float(each.offset) for each in moving])
        self.moving_turns = torch.tensor([each.turns for each in moving])
        rods = self._matrices(torch.ones(1, len(leaders)))[:, 0, :3, 3].diff(dim=0).norm(dim=1)
        self._apart = [0, *(rods.nonzero()[:, 0] + 1).tolist()]

    def pose(self, joints: Tensor) -> Tensor:
        """(N, joints) -> (N, 7)."""
        return rigid.from_matrix(self._matrices(joints)[-1])

    def places(self, joints: Tensor) -> Tensor:
        """(N, joints) -> (N, links, 3), from the base to the gripper. No two are always one."""
        return self._matrices(joints)[self._apart, :, :3, 3].transpose(0, 1)

    def at_zero(self) -> tuple[Tensor, Tensor]:
        """With all that move at 0: the Jacobian, (6, moving), and the gripper's pose matrix."""
        zero = torch.zeros(1, len(self.offsets))
        jacobian, matrix = self._chain.jacobian_tensor(zero, ret_eef_pose=True)
        return jacobian[0], matrix[0]

    def _matrices(self, joints: Tensor) -> Tensor:
        matrices: Tensor = self._chain.forward_kinematics_tensor(joints @ self.gears + self.offsets)
        return matrices


def _limits(leader: str, moving: list[Joint]) -> tuple[float, float]:
    """Its own. If it lies off the chain, those at which its follower stops."""
    own = (each for each in moving if each.name == leader)
    joint = next(own, next(each for each in moving if each.leader == leader))
    low, high = sorted(
        (end - joint.offset) / (joint.multiplier or 1) for end in (joint.low, joint.high)
    )
    return low, high
