"""Ours: the videos, read as states and actions, join the teacher's batch.

A reward alone leaves it in the first gait that half resembles them, since its critics have never
valued a state of the expert's. So they learn from both sides' transitions, as in "Hybrid Inverse
Reinforcement Learning", with the actions that an inverse model reads off the videos.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from crossmimic.algorithms.eb_laifo.auxiliary import InverseModel
from crossmimic.algorithms.eb_laifo.buffers import ImitationBatch, Latents
from crossmimic.algorithms.eb_laifo.config import ImitationSettings
from crossmimic.algorithms.eb_laifo.learner import Terms
from crossmimic.algorithms.eb_laifo.privileged import TrueStateReward, divergence
from crossmimic.algorithms.eb_laifo.reward import side_by_side
from crossmimic.models.critics import Critics, n_step_returns
from crossmimic.models.pixel_policy import PixelPolicy

# A tanh never reaches 1.
_MOST_ACTION = 0.97


@dataclass(frozen=True)
class Guidance:
    reward: TrueStateReward
    inverse: InverseModel
    critics: Critics
    teacher: nn.Module
    settings: ImitationSettings

    def terms(self, policy: PixelPolicy, batch: ImitationBatch, latents: Latents) -> Terms:
        settings = self.settings
        with torch.no_grad():
            own, count = latents["agent"], latents["agent"].shape[1]
            shown = self.reward.describe(latents["expert"])
            labels = self.inverse(latents["expert"])
            now, later = drawn(shown, self.reward.describe(own) - batch.states[:, :count])
            actions = drawn(labels, self.inverse(own) - batch.actions[:count]).clamp(-1, 1)
            noise = now.new_full((), settings.noise_end)
            future = self.critics.future(later, self.teacher(later).tanh(), noise)
            rate = settings.video_weight * self.reward.model(side_by_side(shown)) / settings.n_step
            rewards = rate[:, None].expand(-1, settings.n_step)
            targets = n_step_returns(rewards, torch.ones_like(rewards), future, settings.discount)
        blurred = shown[0] + settings.teacher_noise * torch.randn_like(now)
        cloning = divergence(
            self.teacher(blurred).float(), labels.clamp(-_MOST_ACTION, _MOST_ACTION).atanh()
        )
        share = settings.expert_batch / settings.batch
        return {
            "video_critic_loss": (share, self.critics.loss(now, actions, targets)),
            # The actions so read are rough, and only show the way.
            "cloning_loss": (1, batch.earliness * cloning),
        }


def drawn(predicted: Tensor, errors: Tensor) -> Tensor:
    """A prediction is a mean. Without its spread, the critics would prize whatever is moderate."""
    spread = errors.flatten(0, -2).square().mean(0).sqrt()
    return predicted + spread * torch.randn_like(predicted)
