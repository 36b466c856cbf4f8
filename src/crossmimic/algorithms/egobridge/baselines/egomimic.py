"""From "EgoMimic: Scaling Imitation Learning via Egocentric Video": masks and a joint head.

EgoMimic's policy sees arms as a black shape with a red line, and commands joints directly.
"""

import itertools

import numpy as np
import torch
from torch import Tensor

from crossmimic.algorithms.egobridge.baselines import ON_THE_TRANSFORMER
from crossmimic.algorithms.egobridge.config import Method
from crossmimic.algorithms.egobridge.data.demonstrations import Demonstrations, Trajectory
from crossmimic.algorithms.egobridge.policy import Annotator, CotrainPolicy, sample_means
from crossmimic.core.errors import UserError
from crossmimic.core.pictures import fit
from crossmimic.core.types import Body
from crossmimic.data.chunks import ChunkBatch, ChunkDataset
from crossmimic.kinematics.rig import Rig, RigSpec
from crossmimic.kinematics.silhouettes import silhouettes
from crossmimic.models.chunk_policy import ChunkSpec
from crossmimic.models.normalizer import Normalizer
from crossmimic.models.transformer import DecoderHead

_SAMPLES_TO_FIT = 10_000


class EgoMimicPolicy(CotrainPolicy):
    """A sample's labels are its chunk of joint commands.

    A robot that is commanded by poses has no joint head, and acts by the shared one.
    """

    reads_mask = True

    def __init__(self, spec: ChunkSpec) -> None:
        super().__init__(spec)
        self.joint_rig = joint_rig(spec.rigs[0])
        if self.joint_rig:
            state_names = self.normalizers[0].layout.state_names
            body = Body("", self.joint_rig.body.action_names, state_names)
            # As published. Joints that build on their last error let the gripper's tilt drift.
            self.joint_units = Normalizer(body, body, spec.network, {}, None)
            no_angles = torch.zeros(self.action_dim, dtype=torch.bool)
            self.joint_head = DecoderHead(no_angles, spec.network)

    def forward(self, frames: Tensor, state: Tensor, cameras: Tensor) -> Tensor:
        frames, masks = (frames[:-1], frames[-1:]) if self.spec.inputs.mask else (frames, None)
        head = disguised(frames[:1], self.rig, state[None], cameras[None], masks)
        if not self.joint_rig:
            return super().forward(torch.cat([head, frames[1:]]), state, cameras)
        normalizer, device = self.joint_units, self.joint_units.origins.device
        seen = self.seen_state(state, cameras).to(device)
        features = self.features(head.to(device), frames[None, 1:].to(device), {0: seen})
        chunks = self.joint_head.sample(features, 0)
        chunks = normalizer.real_actions(chunks, seen, *normalizer.action_bounds)
        return self.joint_rig.commands(chunks[0].cpu(), state[: self.state_dim], cameras)

    @staticmethod
    def check(source: Demonstrations, rig: Rig) -> None:
        if not rig.arms or not all(arm.measured for arm in rig.arms):
            lacking = "where its hands or grippers are. Give its arms, and a `state` that has them"
        elif not all(rig.spec.frames):
            lacking = "where its head camera is. Set each arm's `camera`"
        elif rig.spec.lens is None:
            lacking = "its camera's focal length and centre. Set `intrinsics`"
        else:
            return
        raise UserError(
            f"egomimic draws on the arms, but {source.dataset.path} does not say {lacking}, in a "
            "--mapping."
        )

    @staticmethod
    def annotator(source: Demonstrations, index: int, episode: Trajectory) -> Annotator:
        stored = source.dataset.frames(index, source.entry.mask) if source.entry.mask else None
        joints = joint_rig(episode.rig.spec)
        commands = joints.tracks(episode.actions) if joints else []

        def annotate(rows: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
            masks = None
            if stored:
                given = itertools.islice(stored, len(rows))
                masks = torch.tensor(np.array([fit(m, frames.shape[1], whole=True) for m in given]))
            frames = disguised(frames, episode.rig, episode.raw[rows], episode.cameras[rows], masks)
            if not joints:
                return frames, torch.zeros(len(rows), 0)
            return frames, joints.chunks(commands, rows, episode.cameras, {}, episode.timeline)[0]

        return annotate

    def fit(self, target: ChunkDataset) -> None:
        if self.joint_rig:
            rows = target.spread(_SAMPLES_TO_FIT)
            self.joint_units.fit(*target.columns(rows, "state", "labels"))

    def auxiliary_losses(self, target: ChunkBatch, features: Tensor) -> dict[str, Tensor]:
        if not self.joint_rig:
            return {}
        chunks = self.joint_units.actions(target.labels, target.state)
        errors = self.joint_head.errors(features, chunks)
        return {"joint": sample_means(errors, target.mask[..., None].expand_as(errors))}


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


METHOD = Method({"alignment": "none"}, ON_THE_TRANSFORMER, EgoMimicPolicy)
