"""Adversarial imitation from observations, in a latent space."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from crossmimic.core.settings import VisionSettings
from crossmimic.core.types import Metrics, Tree
from crossmimic.data import planes
from crossmimic.data.replay import Replay, Rows
from crossmimic.envs.simulator import Simulator
from crossmimic.imitation.auxiliary import InverseModel, StatePredictor, side_by_side
from crossmimic.imitation.demonstrations import Demonstrations
from crossmimic.imitation.diagnosis import diagnose
from crossmimic.imitation.explorer import PixelExplorer
from crossmimic.imitation.settings import ImitationSettings
from crossmimic.nn.critics import Critics, n_step_returns
from crossmimic.nn.parts import find_part
from crossmimic.nn.pixel_policy import PixelPolicy, PixelSpec
from crossmimic.ops.transfer import send
from crossmimic.run.off_policy import Losses, OffPolicyLearner, actor_fields


class Batch(NamedTuple):
    """Transitions. A leading dimension of 2 holds their first and last observation."""

    stacks: Tensor
    """(2, seen, ...): the first transitions, in the encoder's patches."""
    video_stacks: Tensor
    """(2, expert_batch, ...)."""
    states: Tensor
    """(2, batch, state_dim), standardised."""
    actions: Tensor
    """(batch, action_dim): those that begin the transitions."""
    previous_actions: Tensor
    """(2, seen, action_dim): those that led to each observation."""
    mask: Tensor


# Name -> a loss's weight, and the loss.
_Terms = dict[str, tuple[float, Tensor]]


class ImitationLearner(OffPolicyLearner):
    """It stores neither the task's reward nor how an episode ended.

    Values bootstrap through every ending, so adding a constant to the learned reward changes no
    choice, and staying alive earns nothing by itself.
    """

    _settings: ImitationSettings
    explorer: PixelExplorer

    def __init__(self, simulator: Simulator, settings: ImitationSettings, videos: Tree) -> None:
        super().__init__(settings, settings.stack)
        self._videos = Demonstrations(videos, settings)
        latent_dim, state_dim = settings.latent_dim, simulator.state_dim
        action_dim = simulator.action_dim

        vision = VisionSettings.among(settings.model_dump())
        policy = PixelPolicy(PixelSpec(**actor_fields(simulator, settings), vision=vision))
        self.explorer = PixelExplorer(policy, state_dim, settings)
        predicts = state_dim and settings.state_weight
        self.predictor = StatePredictor(latent_dim, state_dim) if predicts else None
        inverts = settings.inverse_weight and not self.explorer.has_teacher
        self.inverse = InverseModel(latent_dim, action_dim) if inverts else None
        self._state_critics = bool(state_dim and settings.state_critics)
        self.critics = Critics(
            state_dim if self._state_critics else latent_dim, action_dim, settings
        )
        self._state_reward = bool(predicts and settings.state_reward)
        self._true_state_reward = self._state_reward and settings.true_state_reward
        self.reward_model: Any = find_part("reward model", settings.reward_model)(
            2 * (state_dim if self._state_reward else latent_dim), settings
        )
        blind = self.explorer.has_teacher and self._true_state_reward
        self.seen = min(settings.seen_batch, settings.batch) if blind else settings.batch
        self.to(settings.device)

    def sample(self, step: int, random: np.random.Generator) -> Batch:
        settings, replay = self._settings, self.replay
        windows = replay.sample(settings.batch, settings.horizon, random)
        states, seen = replay.take("state", windows.ends), windows.ends[:, : self.seen]
        self.explorer.standardize.observe(states[0])
        shown = self._videos.sample(step, random)
        return Batch(
            stacks=self._stacks(replay, seen, random),
            video_stacks=self._stacks(self._videos.replay, shown.ends, random),
            states=self.explorer.standardize(states),
            actions=replay.take("action", windows.rows[:, 1]),
            previous_actions=replay.take("action", seen),
            mask=send(windows.mask, settings.device),
        )

    def losses(self, batch: Batch, noise: Tensor) -> Losses:
        latents, video_latents = self._encode(batch)
        reward_loss, metrics, rewards = self._judge(batch, latents.detach(), video_latents)
        inputs = batch.states if self._state_critics else latents
        terms = self._auxiliary_terms(batch, latents, video_latents)
        if self.explorer.has_teacher:
            actions = self.explorer.taught(batch.states)
            error = functional.mse_loss(self.policy(latents), actions[:, : self.seen].detach())
            terms["teacher_loss"] = self._settings.teacher_weight, error
        else:
            actions = self.policy(latents.detach())

        # One reward stands for the whole transition, and is spread over its decisions.
        spread = rewards[:, None] / self._settings.horizon
        future = self.critics.future(inputs[1], actions[1], noise)
        returns = n_step_returns(spread, batch.mask, future, self._settings.discount)
        terms["critic_loss"] = 1, self.critics.loss(inputs[0], batch.actions, returns)
        terms["value"] = -1, self.critics.value(inputs[0], actions[0], noise)

        total = reward_loss + sum(weight * loss for weight, loss in terms.values())
        metrics = metrics | {name: loss for name, (_, loss) in terms.items()}
        return total, metrics | {"latent_spread": latents[0].detach().std(0).mean()}

    def diagnose(self, metrics: Metrics) -> list[str]:
        if self._settings.perception == "events":
            metrics = metrics | {"video_event_share": self._videos.event_share()}
        return diagnose(metrics)

    def _learning_rates(self) -> Mapping[nn.Module, float]:
        return {self.reward_model: self._settings.discriminator_learning_rate}

    def _stacks(self, replay: Replay, ends: Rows, random: np.random.Generator) -> Tensor:
        reach, policy = self._settings.random_shift, self.explorer.policy
        shifts = random.integers(-reach, reach, (ends.size, 2), endpoint=True)
        packed = replay.take("planes", replay.with_history(ends.ravel()))
        stacks = planes.unpack(packed, policy.perception.bits, shifts, policy.encoder.patch)
        return stacks.view(*ends.shape, *stacks.shape[1:])

    def _encode(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Each stack once, and with a graph only where a loss will use it."""
        encoder, (first, last) = self.explorer.policy.encoder.read, batch.stacks
        with torch.no_grad():
            video_latents = encoder(batch.video_stacks.flatten(0, 1)).unflatten(0, (2, -1))
        if self.predictor or self.inverse or self.explorer.has_teacher:
            return encoder(batch.stacks.flatten(0, 1)).unflatten(0, (2, -1)), video_latents
        with torch.no_grad():
            later = encoder(last)
        return torch.stack([encoder(first), later]), video_latents

    def _judge(
        self, batch: Batch, latents: Tensor, video_latents: Tensor
    ) -> tuple[Tensor, dict[str, Tensor], Tensor]:
        """The reward model's loss and metrics, and the rewards of the learner's transitions."""
        features = torch.cat([latents, video_latents], 1)
        # Both sides pass through the predictor, so its errors do not give the videos away.
        if self.predictor is not None and self._state_reward:
            with torch.no_grad():
                features = self.predictor(features)
        own, shown = side_by_side(features).tensor_split([self.seen])
        loss, metrics = self.reward_model.loss(own, shown)
        with torch.no_grad():
            judged = side_by_side(batch.states) if self._true_state_reward else own
            return loss, metrics, self.reward_model(judged)

    def _auxiliary_terms(self, batch: Batch, latents: Tensor, video_latents: Tensor) -> _Terms:
        settings = self._settings
        terms: _Terms = {}
        if self.predictor is not None:
            error = self.predictor.loss(latents, batch.states[:, : self.seen])
            terms["state_loss"] = settings.state_weight, error
        if self.inverse is not None:
            error = self.inverse.loss(latents, batch.actions, batch.previous_actions)
            terms["inverse_loss"] = settings.inverse_weight, error
        if self.inverse is not None and settings.cloning_weight:
            with torch.no_grad():
                labels = self.inverse(video_latents).clamp(-1, 1)
            error = functional.mse_loss(self.policy(video_latents[0]), labels)
            terms["cloning_loss"] = settings.cloning_weight, error
        return terms
