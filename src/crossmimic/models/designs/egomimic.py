"""EgoMimic's policy sees arms as a black shape with a red line, and commands joints directly."""

import torch
from torch import Tensor

from crossmimic.core.types import Body
from crossmimic.kinematics.rig import Rig, RigSpec
from crossmimic.kinematics.silhouettes import silhouettes
from crossmimic.models.chunk_policy import ChunkPolicy, ChunkSpec
from crossmimic.models.normalizer import Normalizer
from crossmimic.models.transformer import DecoderHead


class MaskedPolicy(ChunkPolicy):
    """A robot that is commanded by poses has no joint head, and acts by the shared one."""

    def __init__(self, spec: ChunkSpec, device: str = "cpu") -> None:
        super().__init__(spec, device)
        self.joint_rig = joint_rig(spec.rigs[0])
        if self.joint_rig:
            body = Body("", self.joint_rig.body.action_names, self.units[0].layout.state_names)
            # As published. Joints that build on their last error let the gripper's tilt drift.
            self.joint_units = Normalizer(body, body, spec.network, {}, None)
            with torch.device(device):
                no_angles = torch.zeros(self.action_dim, dtype=torch.bool)
                self.joint_head = DecoderHead(no_angles, spec.network)
        self.to(device).eval()

    def forward(self, frames: Tensor, state: Tensor, cameras: Tensor) -> Tensor:
        frames, masks = (frames[:-1], frames[-1:]) if self.spec.inputs.mask else (frames, None)
        head = disguised(frames[:1], self.rig, state[None], cameras[None], masks)
        if not self.joint_rig:
            return super().forward(torch.cat([head, frames[1:]]), state, cameras)
        units, device = self.joint_units, self.joint_units.origins.device
        seen = self.seen_state(state, cameras).to(device)
        features = self.features(head.to(device), frames[None, 1:].to(device), {0: seen})
        chunks = units.real_actions(self.joint_head.sample(features, 0), seen, *units.action_bounds)
        return self.joint_rig.commands(chunks[0].cpu(), state[: self.state_dim], cameras)


def joint_rig(spec: RigSpec) -> Rig | None:
    """Without arms, a rig passes every command on as it is."""
    jointed = all(arm.urdf for arm in spec.arms)
    return Rig(spec.model_copy(update={"arms": ()})) if jointed else None


def disguised(
    frames: Tensor, rig: Rig, state: Tensor, cameras: Tensor, masks: Tensor | None
) -> Tensor:
    """The head camera's `frames`. Given `masks` are pictures that are bright on the arms."""
    arms, lines = silhouettes(rig, state, cameras, frames.shape[1])
    arms = arms if masks is None else masks.float().amax(-1) > 127
    red = torch.tensor([255.0, 0, 0])
    return red.where(lines[..., None], frames.float() * ~arms[..., None]).to(torch.uint8)
