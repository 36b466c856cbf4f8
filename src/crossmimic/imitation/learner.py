"""Adversarial imitation from observations, in a latent space."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from crossmimic.core.settings import VisionSettings
from crossmimic.core.types import Metrics, Step, Tree, Vector
from crossmimic.data import planes
from crossmimic.data.replay import Replay, Rows
from crossmimic.envs.simulator import Simulator
from crossmimic.imitation.auxiliary import InverseModel, StatePredictor, side_by_side
from crossmimic.imitation.demonstrations import Demonstrations
from crossmimic.imitation.diagnosis import diagnose
from crossmimic.imitation.settings import ImitationSettings
from crossmimic.imitation.teacher import Teacher
from crossmimic.nn.critics import Critics, n_step_returns
from crossmimic.nn.layers import Standardizer
from crossmimic.nn.parts import find_part
from crossmimic.nn.pixel_policy import PixelPolicy, PixelSpec
from crossmimic.nn.training import Descent, precision
from crossmimic.run.off_policy import OffPolicyLearner, actor_fields


@dataclass(frozen=True)
class _Batch:
    """Transitions. A leading dimension of 2 holds their first and last observation."""

    latents: Tensor
    """(2, batch, latent_dim), with the encoder's graph."""
    video_latents: Tensor
    """(2, expert_batch, latent_dim), without it."""
    states: Tensor
    """(2, batch, state_dim), standardised."""
    actions: Tensor
    """(batch, action_dim): those that begin the transitions."""
    previous_actions: Tensor
    """(2, batch, action_dim): those that led to each observation."""
    mask: Tensor


class ImitationLearner(OffPolicyLearner):
    """It stores neither the task's reward nor how an episode ended.

    Values bootstrap through every ending, so adding a constant to the learned reward changes no
    choice, and staying alive earns nothing by itself.
    """

    def __init__(self, simulator: Simulator, settings: ImitationSettings, videos: Tree) -> None:
        super().__init__(settings, settings.stack)
        self._settings = settings
        self._videos = Demonstrations(videos, settings)
        latent_dim, state_dim = settings.latent_dim, simulator.state_dim
        action_dim = simulator.action_dim
        self._no_action = np.zeros(action_dim, np.float32)

        vision = VisionSettings.among(settings.model_dump())
        self.policy = PixelPolicy(PixelSpec(**actor_fields(simulator, settings), vision=vision))
        self.standardize = Standardizer(state_dim)
        predicts = state_dim and settings.state_weight
        self.predictor = StatePredictor(latent_dim, state_dim) if predicts else None
        self._state_critics = bool(state_dim and settings.state_critics)
        taught = self._state_critics and settings.teacher_weight
        self.teacher = Teacher(state_dim, action_dim, settings) if taught else None
        inverts = settings.inverse_weight and not taught
        self.inverse = InverseModel(latent_dim, action_dim) if inverts else None
        self._state_reward = bool(predicts and settings.state_reward)
        critic_dim = state_dim if self._state_critics else latent_dim
        self.critics = Critics(critic_dim, action_dim, settings)
        reward_dim = 2 * (state_dim if self._state_reward else latent_dim)
        self.reward_model: Any = find_part("reward model", settings.reward_model)(
            reward_dim, settings
        )
        self.to(settings.device)

        heads: list[nn.Module] = [head for head in (self.predictor, self.inverse) if head]
        climber = self.policy.actor
        if self.teacher is not None:
            heads, climber = [*heads, self.policy.actor], self.teacher.actor
        rate = settings.learning_rate
        self.descents = {
            "reward": Descent([self.reward_model], settings.discriminator_learning_rate),
            "critics": Descent([self.critics.online, self.policy.encoder, *heads], rate),
            "actor": Descent([climber], rate),
        }

    def observe(self, step: Step, action: Vector | None) -> None:
        if action is None:
            self.policy.reset()
        if self.teacher is not None:
            self.teacher.observe(self.standardize(self.tensor(step.state)), first=action is None)
        seen = self.policy.perceive(step.frame).numpy()
        row = {
            "planes": planes.pack(seen, self.policy.perception.bits),
            "state": step.state,
            "action": self._no_action if action is None else action,
        }
        self.replay.add(row, first=action is None)

    def decide(self) -> Vector:
        if self.teacher is not None and self.teacher.has_the_turn:
            return self.teacher.decide()
        return self.policy.decide()

    def update(self, step: int) -> Metrics:
        noise = self._settings.noise_at(step)
        with precision(self._settings):
            batch = self._sample(step)
            rewards, metrics = self._update_reward(batch)
            metrics |= self._update_critics_and_encoder(batch, rewards, noise)
            metrics |= self._update_actor(batch, noise)
        self.critics.move_targets()
        return metrics | {"latent_spread": batch.latents[0].detach().std(0).mean().item()}

    def diagnose(self, metrics: Metrics) -> list[str]:
        if self._settings.perception == "events":
            metrics = metrics | {"video_event_share": self._videos.event_share()}
        return diagnose(metrics)

    def _sample(self, step: int) -> _Batch:
        settings, replay, random = self._settings, self.replay, self.random()
        windows = replay.sample(settings.batch, settings.horizon, random)
        shown = self._videos.sample(step, random)
        with torch.no_grad():
            video_latents = self._encode(self._videos.replay, shown.ends, random)
        states = self.tensor(replay["state"][windows.ends])
        self.standardize.observe(states[0])
        return _Batch(
            latents=self._encode(replay, windows.ends, random),
            video_latents=video_latents,
            states=self.standardize(states),
            actions=self.tensor(replay["action"][windows.rows[:, 1]]),
            previous_actions=self.tensor(replay["action"][windows.ends]),
            mask=self.tensor(windows.mask),
        )

    def _encode(self, replay: Replay, ends: Rows, random: np.random.Generator) -> Tensor:
        reach, bits = self._settings.random_shift, self.policy.perception.bits
        shifts = random.integers(-reach, reach, (ends.size, 2), endpoint=True)
        stacks = planes.gather(replay["planes"], replay.with_history(ends.ravel()), bits, shifts)
        latents: Tensor = self.policy.encoder(self.tensor(stacks))
        return latents.view(*ends.shape, -1)

    def _update_reward(self, batch: _Batch) -> tuple[Tensor, Metrics]:
        with torch.no_grad():
            features = torch.cat([batch.latents, batch.video_latents], 1)
            # Both sides pass through the predictor, so its errors do not give the videos away.
            if self.predictor is not None and self._state_reward:
                features = self.predictor(features)
        own, shown = side_by_side(features).tensor_split([self._settings.batch])
        loss, metrics = self.reward_model.loss(own, shown)
        self.descents["reward"].step(loss)
        if self._state_reward and self._settings.true_state_reward:
            own = side_by_side(batch.states)
        with torch.no_grad():
            return self.reward_model(own), metrics

    def _update_critics_and_encoder(self, batch: _Batch, rewards: Tensor, noise: float) -> Metrics:
        settings = self._settings
        now, later = self._critic_inputs(batch)
        with torch.no_grad():
            taught = None if self.teacher is None else self.teacher(batch.states)
            next_actions = self.policy(batch.latents[1]) if taught is None else taught[1]
            future = self.critics.future(later, next_actions, noise)
        # One reward stands for the whole transition, and is spread over its decisions.
        spread = rewards[:, None] / settings.horizon
        returns = n_step_returns(spread, batch.mask, future, settings.discount)

        losses = {"critic_loss": (1.0, self.critics.loss(now, batch.actions, returns))}
        if self.predictor is not None:
            losses["state_loss"] = (
                settings.state_weight,
                self.predictor.loss(batch.latents, batch.states),
            )
        if taught is not None:
            error = functional.mse_loss(self.policy(batch.latents), taught)
            losses["teacher_loss"] = settings.teacher_weight, error
        if self.inverse is not None:
            error = self.inverse.loss(batch.latents, batch.actions, batch.previous_actions)
            losses["inverse_loss"] = settings.inverse_weight, error
        total = torch.stack([weight * loss for weight, loss in losses.values()]).sum()
        self.descents["critics"].step(total)
        return {name: loss.item() for name, (_, loss) in losses.items()}

    def _update_actor(self, batch: _Batch, noise: float) -> Metrics:
        settings = self._settings
        if self.teacher is not None:
            value = self.critics.value(batch.states[0], self.teacher(batch.states[0]), noise)
            self.descents["actor"].step(-value)
            return {"value": value.item()}
        latents = torch.cat([batch.latents[0].detach(), batch.video_latents[0]])
        actions, video_actions = self.policy(latents).tensor_split([settings.batch])
        value = self.critics.value(self._critic_inputs(batch)[0].detach(), actions, noise)
        loss, metrics = -value, {"value": value.item()}
        if self.inverse is not None and settings.cloning_weight:
            with torch.no_grad():
                labels = self.inverse(batch.video_latents).clamp(-1, 1)
            error = functional.mse_loss(video_actions, labels)
            loss, metrics["cloning_loss"] = loss + settings.cloning_weight * error, error.item()
        self.descents["actor"].step(loss)
        return metrics

    def _critic_inputs(self, batch: _Batch) -> Tensor:
        return batch.states if self._state_critics else batch.latents
