"""From "EgoMimic: Scaling Imitation Learning via Egocentric Video": masks and a joint head."""

import itertools

import numpy as np
import torch
from torch import Tensor

from crossmimic.algorithms.egobridge.data.demonstrations import Demonstrations, Motion
from crossmimic.algorithms.egobridge.parts import Annotator, Parts, sample_means
from crossmimic.core.errors import UserError
from crossmimic.core.pictures import fit
from crossmimic.data.chunks import ChunkBatch, ChunkDataset
from crossmimic.kinematics.rig import Rig
from crossmimic.models.chunk_policy import ChunkPolicy
from crossmimic.models.designs.egomimic import MaskedPolicy, disguised, joint_rig

_SAMPLES_FOR_UNITS = 10_000


class EgoMimic(Parts):
    """A sample's labels are its chunk of joint commands."""

    reads_mask = True

    def check(self, source: Demonstrations, rig: Rig) -> None:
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

    def annotator(self, source: Demonstrations, index: int, motion: Motion) -> Annotator:
        stored = source.dataset.frames(index, source.entry.mask) if source.entry.mask else None
        joints = joint_rig(motion.rig.spec)
        commands = joints.tracks(motion.actions) if joints else []

        def annotate(rows: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
            masks = None
            if stored:
                given = itertools.islice(stored, len(rows))
                masks = torch.tensor(np.array([fit(m, frames.shape[1], whole=True) for m in given]))
            frames = disguised(frames, motion.rig, motion.raw[rows], motion.cameras[rows], masks)
            if not joints:
                return frames, torch.zeros(len(rows), 0)
            return frames, joints.chunks(commands, rows, motion.cameras, {}, motion.timeline)[0]

        return annotate

    def fit(self, policy: ChunkPolicy, target: ChunkDataset) -> None:
        assert isinstance(policy, MaskedPolicy)
        if policy.joint_rig:
            rows = target.spread(_SAMPLES_FOR_UNITS)
            policy.joint_units.fit(*target.columns(rows, "state", "labels"))

    def target_losses(
        self, policy: ChunkPolicy, batch: ChunkBatch, features: Tensor
    ) -> dict[str, Tensor]:
        assert isinstance(policy, MaskedPolicy)
        if not policy.joint_rig:
            return {}
        chunks = policy.joint_units.actions(batch.labels, batch.state)
        errors = policy.joint_head.errors(features, chunks)
        return {"joint": sample_means(errors, batch.mask[..., None].expand_as(errors))}
