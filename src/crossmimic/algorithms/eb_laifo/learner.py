"""Adversarial imitation from observations, in a latent space."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from crossmimic.algorithms.eb_laifo.auxiliary import InverseModel, StatePredictor, side_by_side
from crossmimic.algorithms.eb_laifo.best_episodes import BestEpisodes
from crossmimic.algorithms.eb_laifo.config import ImitationSettings
from crossmimic.algorithms.eb_laifo.diagnosis import diagnose
from crossmimic.algorithms.eb_laifo.explorer import PixelExplorer
from crossmimic.algorithms.eb_laifo.parts import PixelReward, Stacks, Verdict
from crossmimic.algorithms.eb_laifo.progress import ProgressReward
from crossmimic.algorithms.eb_laifo.streams import PRIORS, Source, Stream, gather, varied
from crossmimic.algorithms.eb_laifo.videos import Demonstrations, restored
from crossmimic.core.types import Metrics, Tree
from crossmimic.data.replay import Replay, Rows
from crossmimic.envs.simulator import Simulator
from crossmimic.models.critics import Critics, n_step_returns
from crossmimic.models.parts import find_part
from crossmimic.ops.transfer import send
from crossmimic.training.exploration import Columns
from crossmimic.training.off_policy import Losses, OffPolicyLearner


class Batch(NamedTuple):
    """Transitions. A leading dimension of 2 holds their first and last observation."""

    stacks: dict[str, Tensor]
    """By stream, in the encoder's patches."""
    states: Tensor
    """(2, batch, state_dim), standardised."""
    actions: Tensor
    """(batch, action_dim): those that begin the transitions."""
    previous_actions: Tensor
    """(2, seen, action_dim): those that led to each observation."""
    mask: Tensor
    task: tuple[Tensor, Tensor] | None
    """Its weighted rewards, (batch, horizon), and whether it goes on after them, (batch,)."""
    progress: Tensor | None
    """The rewards for progress along the videos, (batch, horizon)."""
    best: Tensor | None
    """(batch,): whether each comes from one of the best episodes."""


# Name -> a loss's weight, and the loss.
_Terms = dict[str, tuple[float, Tensor]]


class ImitationLearner(OffPolicyLearner):
    """Without a `task_weight`, it stores neither the task's reward nor how an episode ended.

    Values bootstrap through every ending, so adding a constant to the learned reward changes no
    choice, and staying alive earns nothing by itself.
    """

    _settings: ImitationSettings
    explorer: PixelExplorer

    def __init__(self, simulator: Simulator, settings: ImitationSettings, footage: Tree) -> None:
        """`footage` has the snapshot of the `videos`, any priors, and any `init` episodes."""
        super().__init__(settings, settings.stack)
        self._videos = Demonstrations(footage["videos"], settings)
        self._priors = {
            each: restored(footage[each], settings) for each in PRIORS if each in footage
        }
        latent_dim, state_dim = settings.latent_dim, simulator.state_dim
        action_dim = simulator.action_dim

        self.explorer = PixelExplorer(simulator, settings)
        predicts = state_dim and settings.state_weight
        self.predictor = StatePredictor(latent_dim, state_dim) if predicts else None
        inverts = settings.inverse_weight and not self.explorer.has_teacher
        self.inverse = InverseModel(latent_dim, action_dim) if inverts else None
        self._state_critics = bool(state_dim and settings.state_critics)
        feature_dim = latent_dim + len(self.explorer.sensed)
        self.critics = Critics(
            state_dim if self._state_critics else feature_dim, action_dim, settings
        )
        # The videos have no sensors for the policy to read.
        self._clones = bool(inverts and settings.cloning_weight and not settings.sensors)

        reward_class = find_part("reward model", settings.reward_model)
        self._pixel_reward = issubclass(reward_class, PixelReward)
        self._state_reward = bool(predicts and settings.state_reward)
        self._true_state_reward = self._state_reward and settings.true_state_reward
        pair_dim = 2 * (state_dim if self._state_reward else latent_dim)
        self.reward_model: Any = reward_class(
            state_dim if self._pixel_reward else pair_dim, settings
        )

        blind = self.explorer.has_teacher and (self._true_state_reward or self._pixel_reward)
        self.seen = min(settings.seen_batch, settings.batch) if blind else settings.batch
        self.representation: Any = None
        if name := settings.representation_loss:
            self.representation = find_part("representation loss", name)(self.seen, settings)
        self.streams = self._streams()
        self._follows = bool(settings.progress_share and settings.video_weight)
        self._best = BestEpisodes(self.replay)
        self.to(settings.device)
        for episode in footage.get("init", {}).values():
            self.remember({name: column.numpy() for name, column in episode.items()})

    def remember(self, episode: Columns) -> None:
        settings = self._settings
        # The learned reward changes, and so cannot rank episodes.
        score = np.sum(episode.get("reward", 0))
        if self._follows:
            episode = episode | {"progress": self._progress(episode["planes"])}
            score += settings.video_weight * settings.progress_share * episode["progress"].sum()
        self.replay.add(episode)
        self._best.consider(float(score), len(episode["action"]))

    def sample(self, step: int, random: np.random.Generator) -> Batch:
        settings, replay = self._settings, self.replay
        starts, best, task = replay.draw(settings.batch, random), None, None
        if settings.best_share and len(self._best):
            # With no reward to rank them the first episodes stay, and must not hold it back.
            ranked = self._follows or settings.task_weight
            share = settings.best_share * (1 if ranked else 1 - step / settings.start_fade_steps)
            best = random.random(settings.batch) < share
            starts[best] = self._best.draw(int(best.sum()), random)
        windows = replay.windows(starts, settings.horizon)
        if settings.task_weight:
            task = replay.take("reward", windows.rows[:, 1:]), replay.take("alive", windows.ends[1])
        drawn: dict[Source, tuple[Replay, Rows]] = {
            "learner": (replay, windows.ends),
            "videos": (self._videos.replay, self._videos.sample(step, random).ends),
        }
        for source, prior in self._priors.items():
            drawn[source] = (
                prior,
                prior.sample(settings.expert_batch, settings.horizon, random).ends,
            )
        return Batch(
            stacks=gather(self.streams, drawn, self.explorer.policy, settings, random),
            states=self.explorer.standardized(replay.take("state", windows.ends)),
            actions=replay.take("action", windows.rows[:, 1]),
            previous_actions=replay.take("action", windows.ends[:, : self.seen]),
            mask=send(windows.mask, settings.device),
            task=task,
            progress=replay.take("progress", windows.rows[:, 1:]) if self._follows else None,
            best=None if best is None else send(best, settings.device),
        )

    def losses(self, batch: Batch, noise: Tensor) -> Losses:
        latents = self._encode(batch.stacks["control"])
        with torch.no_grad():
            others: Stacks = {
                name: self._read(batch.stacks[name])
                for name in ("shown", "judged")
                if name in batch.stacks
            }
        if self._pixel_reward:
            verdict = self.reward_model(batch.stacks, batch.states)
        else:
            verdict = self._judge(batch, others.get("judged", latents.detach()), others["shown"])
        features = latents
        if self.explorer.sensed:
            features = torch.cat([latents, batch.states[:, : self.seen, self.explorer.sensed]], 2)
        inputs = batch.states if self._state_critics else features
        terms = self._auxiliary_terms(batch, latents, others)
        if self.explorer.has_teacher:
            actions = self.explorer.taught(batch.states)
            error = functional.mse_loss(self.policy(features), actions[:, : self.seen].detach())
            terms["teacher_loss"] = self._settings.teacher_weight, error
        else:
            actions = self.policy(features.detach())
        if batch.best is not None:
            errors = (actions[0] - batch.actions).square().mean(1)
            terms["best_loss"] = 1, (errors * batch.best).sum() / batch.best.sum().clamp(min=1)

        future = self.critics.future(inputs[1], actions[1], noise)
        returns = self._returns(batch, verdict.rewards, future)
        terms["critic_loss"] = 1, self.critics.loss(inputs[0], batch.actions, returns)
        terms["value"] = -1, self.critics.value(inputs[0], actions[0], noise)

        total = verdict.loss + sum(weight * loss for weight, loss in terms.values())
        metrics = verdict.metrics | {name: loss for name, (_, loss) in terms.items()}
        return total, metrics | {"latent_spread": latents[0].detach().std(0).mean()}

    def diagnose(self, metrics: Metrics) -> list[str]:
        if self._settings.perception != "rgb":
            metrics = metrics | {"video_event_share": self._videos.event_share()}
        if self._settings.progress_share or not self._settings.video_weight:
            # Another reward shows the way.
            metrics = metrics | {"discriminator_accuracy": 0}
        return diagnose(metrics)

    def snapshot(self) -> Tree:
        return super().snapshot() | {"best": self._best.snapshot()}

    def restore(self, snapshot: Tree) -> None:
        super().restore(snapshot)
        self._best.restore(snapshot["best"])

    def _learning_rates(self) -> Mapping[nn.Module, float]:
        return {self.reward_model: self._settings.discriminator_learning_rate}

    def _returns(self, batch: Batch, learned: Tensor, future: Tensor) -> Tensor:
        settings = self._settings
        # One reward stands for the whole transition, and is spread over its decisions.
        rewards = learned[:, None] / settings.horizon
        if batch.progress is not None:
            rewards = rewards.lerp(batch.progress, settings.progress_share)
        rewards = settings.video_weight * rewards
        if batch.task is not None:
            earned, alive = batch.task
            # An ending stops the task's reward. The learned one goes on, or its sign would matter.
            future = future.where(alive, rewards[:, -1] / (1 - settings.discount))
            rewards = rewards + earned
        return n_step_returns(rewards, batch.mask, future, settings.discount)

    @functools.cached_property
    def _progress(self) -> ProgressReward:
        videos, bits = self._videos, self.explorer.policy.perception.bits
        return ProgressReward(videos.replay, bits, videos.resumes)

    def _streams(self) -> dict[str, Stream]:
        settings = self._settings
        control, judged = varied(settings.augment_control), varied(settings.augment_reward)
        streams = {"control": Stream("learner", self.seen, control)}
        if not self._pixel_reward or self._clones:
            streams["shown"] = Stream("videos", settings.expert_batch, judged)
        if not self._pixel_reward and judged != control:
            streams["judged"] = Stream("learner", self.seen, judged)
        for part in (self.reward_model, self.representation):
            streams |= getattr(part, "streams", {})
        return streams

    def _read(self, pair: Tensor) -> Tensor:
        return self.explorer.policy.encoder.read(pair.flatten(0, 1)).view(*pair.shape[:2], -1)

    def _encode(self, pair: Tensor) -> Tensor:
        """With a graph only where a loss will use it."""
        if self.predictor or self.inverse or self.explorer.has_teacher:
            return self._read(pair)
        encode = self.explorer.policy.encoder.read
        with torch.no_grad():
            later = encode(pair[1])
        return torch.stack([encode(pair[0]), later])

    def _judge(self, batch: Batch, latents: Tensor, video_latents: Tensor) -> Verdict:
        features = torch.cat([latents, video_latents], 1)
        # Both sides pass through the predictor, so its errors do not give the videos away.
        if self.predictor is not None and self._state_reward:
            with torch.no_grad():
                features = self.predictor(features)
        own, shown = side_by_side(features).tensor_split([self.seen])
        loss, metrics = self.reward_model.loss(own, shown)
        with torch.no_grad():
            judged = side_by_side(batch.states) if self._true_state_reward else own
            return Verdict(loss, metrics, self.reward_model(judged))

    def _auxiliary_terms(self, batch: Batch, latents: Tensor, others: Stacks) -> _Terms:
        settings = self._settings
        terms: _Terms = {}
        if self.predictor is not None:
            error = self.predictor.loss(latents, batch.states[:, : self.seen])
            terms["state_loss"] = settings.state_weight, error
        if self.explorer.has_teacher and settings.saturation_weight:
            error = self.explorer.saturation(batch.states[0])
            terms["saturation_loss"] = settings.saturation_weight, error
        if self.inverse is not None:
            error = self.inverse.loss(latents, batch.actions, batch.previous_actions)
            terms["inverse_loss"] = settings.inverse_weight, error
        if self.inverse is not None and self._clones:
            with torch.no_grad():
                labels = self.inverse(others["shown"]).clamp(-1, 1)
            error = functional.mse_loss(self.policy(others["shown"][0]), labels)
            terms["cloning_loss"] = settings.cloning_weight, error
        if self.representation is not None:
            error = self.representation(self.explorer.policy.encoder.read, batch.stacks, latents)
            terms["representation_loss"] = settings.representation_weight, error
        return terms
