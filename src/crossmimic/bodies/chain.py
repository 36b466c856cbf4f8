"""An arm's joints from its base to its gripper, through pytorch-kinematics."""

import contextlib
import io

import pytorch_kinematics
import torch
from torch import Tensor

from crossmimic.bodies import rigid
from crossmimic.core.errors import UserError, first_line, unknown_name


class Chain:
    def __init__(self, urdf: str, link: str) -> None:
        try:
            # The parser remarks on every tag that it does not need.
            with contextlib.redirect_stderr(io.StringIO()):
                tree = pytorch_kinematics.build_chain_from_urdf(urdf.encode())
        except Exception as error:  # It raises Exception itself.
            raise UserError(
                f"The URDF cannot be read ({first_line(error)}). If it is a xacro file, expand it."
            ) from error
        links = tree.get_link_names()
        # ROS puts the robot's name and a slash in front.
        found = [link] if link in links else [each for each in links if each.endswith(f"/{link}")]
        if len(found) != 1:
            raise unknown_name("link", link, links)
        self._chain = pytorch_kinematics.SerialChain(tree, found[0])
        self.joint_names: tuple[str, ...] = tuple(self._chain.get_joint_parameter_names())
        if not self.joint_names:
            raise UserError(f"No joint moves {link}. Give the gripper's link.")
        self.turns = torch.tensor([j.joint_type == "revolute" for j in self._chain.get_joints()])
        # A joint that turns for ever has no limits, or equal ones.
        limits = [joint.limits or (0, 0) for joint in self._chain.get_joints()]
        self.low, self.high = torch.tensor(
            [(low, high) if (low or 0) < (high or 0) else (-1e9, 1e9) for low, high in limits]
        ).T
        rods = self._places(torch.ones(1, len(limits)))[0].diff(dim=0).norm(dim=1)
        self._apart = [0, *(rods.nonzero()[:, 0] + 1).tolist()]

    def pose(self, joints: Tensor) -> Tensor:
        """(N, joints) -> (N, 7)."""
        return rigid.from_matrix(self._chain.forward_kinematics_tensor(joints)[-1])

    def places(self, joints: Tensor) -> Tensor:
        """(N, joints) -> (N, links, 3), from the base to the gripper. No two are always one."""
        return self._places(joints)[:, self._apart]

    def _places(self, joints: Tensor) -> Tensor:
        places: Tensor = self._chain.forward_kinematics_tensor(joints)[..., :3, 3].transpose(0, 1)
        return places

    def at_zero(self) -> tuple[Tensor, Tensor]:
        """With every joint at 0: the Jacobian, (6, joints), and the gripper's pose as a matrix."""
        zero = torch.zeros(1, len(self.joint_names))
        jacobian, matrix = self._chain.jacobian_tensor(zero, ret_eef_pose=True)
        return jacobian[0], matrix[0]
