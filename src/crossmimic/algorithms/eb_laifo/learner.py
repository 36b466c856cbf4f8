"""EB-LAIfO's update, in the notation of the paper's Section IV and Fig. 1.

The buffers hold the events of Eq. 2 (`ops.events`), computed once for each frame. "Ours" marks
a departure from the paper.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from crossmimic.algorithms.eb_laifo.buffers import Buffers, ImitationBatch, Latents, Requests
from crossmimic.algorithms.eb_laifo.config import ImitationSettings
from crossmimic.algorithms.eb_laifo.diagnosis import diagnose
from crossmimic.algorithms.eb_laifo.explorer import PixelExplorer
from crossmimic.algorithms.eb_laifo.restarts import CANDIDATES, NOISE, start_near
from crossmimic.algorithms.eb_laifo.reward import RewardUpdate
from crossmimic.core.types import Metrics, Tree
from crossmimic.models.critics import n_step_returns
from crossmimic.models.pixel_policy import PixelPolicy
from crossmimic.training.exploration import Columns, Start
from crossmimic.training.migration.replay import with_endings
from crossmimic.training.off_policy import Losses, OffPolicyLearner

Terms = dict[str, tuple[float, Tensor]]
"""Name on the curve -> a loss's weight, and the loss."""

Control = Callable[[Tensor, ImitationBatch], tuple[Tensor, Tensor, Terms]]
"""The policy's features -> what the critics read, the actions that they rate, and any losses."""


@dataclass(frozen=True)
class LatentControl:
    """The paper's: Q(z, a) and pi(z). The critics' loss trains the encoder; the actor's not."""

    policy: PixelPolicy

    def __call__(self, features: Tensor, batch: ImitationBatch) -> tuple[Tensor, Tensor, Terms]:
        return features, self.policy(features.detach()), {}


@dataclass(frozen=True)
class Parts:
    """The paper's are `LatentReward`, `LatentControl` and no encoder losses."""

    networks: Mapping[str, nn.Module]
    """All that is trained, by its name in a checkpoint."""
    requests: Requests
    reward: Callable[[ImitationBatch, Latents], RewardUpdate]
    control: Control
    encoder_losses: Sequence[Callable[[PixelPolicy, ImitationBatch, Latents], Terms]]
    trains_next_latent: bool
    """Whether a loss reaches the encoder through z' too."""


class ImitationLearner(OffPolicyLearner):
    """A leading dimension of 2 holds the two ends of each transition, such as (z, z')."""

    _settings: ImitationSettings
    explorer: PixelExplorer
    reward_model: nn.Module

    def __init__(self, parts: Parts, settings: ImitationSettings, footage: Tree) -> None:
        """`footage` has the snapshot of the `videos`, any priors, and any `init` episodes."""
        super().__init__(settings, settings.stack)
        self.parts = parts
        for name, network in parts.networks.items():
            self.add_module(name, network.to(settings.device))
        self.data = Buffers(self.replay, footage, self.explorer, parts.requests, settings)

    def sample(self, step: int, random: np.random.Generator) -> ImitationBatch:
        return self.data.sample(step, random)

    def losses(self, batch: ImitationBatch, noise: Tensor) -> Losses:
        """Ours: all take their step at once. The authors step D, Q and pi in turn."""
        policy, parts = self.explorer.policy, self.parts

        # z = phi(x_{t-:t}), for the agent and the expert.
        latents = self.encode(batch)

        # Eq. 4 trains the discriminator D(z, z'), which gives the reward r(z, z').
        reward = parts.reward(batch, latents)

        # Section V-B: the policy also reads the robot's sensors, which the videos lack.
        features = latents["agent"]
        if sensed := self.explorer.sensed:
            features = torch.cat([features, batch.states[:, : features.shape[1], sensed]], 2)

        # Ours, and C-LAIfO's: further losses on the encoder.
        terms: Terms = {}
        for encoder_loss in parts.encoder_losses:
            terms |= encoder_loss(policy, batch, latents)

        # Eq. 3: Q_k(z, a) regresses on y = r + gamma min_k Q'_k(z', pi(z') + epsilon).
        inputs, actions, control_terms = parts.control(features, batch)
        future = self.critics.future(inputs[1], actions[1], noise)
        targets = td_targets(batch, reward.rewards, future, self._settings)
        terms["critic_loss"] = 1, self.critics.loss(inputs[0], batch.actions, targets)

        # DDPG's step: the actor climbs min_k Q_k(z, pi(z) + epsilon).
        terms["value"] = -1, self.critics.value(inputs[0], actions[0], noise)

        terms |= control_terms
        total = reward.loss + sum(weight * loss for weight, loss in terms.values())
        metrics = reward.metrics | {name: loss for name, (_, loss) in terms.items()}
        return total, metrics | {"latent_spread": latents["agent"][0].detach().std(0).mean()}

    def encode(self, batch: ImitationBatch) -> Latents:
        """Only the agent's own stacks train the encoder."""
        read, agent = self.explorer.policy.encoder.read, batch.stacks["agent"]

        def read_ends(stacks: Tensor) -> Tensor:
            return read(stacks.flatten(0, 1)).view(*stacks.shape[:2], -1)

        with torch.no_grad():
            latents = {
                name: read_ends(batch.stacks[name])
                for name, request in self.parts.requests.items()
                if request.encoded
            }
        if self.parts.trains_next_latent:
            return latents | {"agent": read_ends(agent)}
        with torch.no_grad():
            later = read(agent[1])
        return latents | {"agent": torch.stack([read(agent[0]), later])}

    def remember(self, episode: Columns) -> None:
        self.data.add(episode)

    @torch.no_grad()
    def choose_start(self, step: int, random: np.random.Generator) -> Start | None:
        settings, explorer, replay = self._settings, self.explorer, self.replay
        is_due = 2 * settings.update_from < step < settings.short_episodes_until
        if not (explorer.restarts and is_due and random.random() < settings.restart_share):
            return None
        latent = explorer.policy.encoder.read(self.data.shown(random))
        wanted = self.parts.networks["predictor"](latent)[0].cpu().numpy()
        wanted += NOISE * random.standard_normal(len(wanted))
        ends = replay.sample(CANDIDATES, 1, random).ends
        states = explorer.standardize(replay.take("state", ends))
        return start_near(wanted, states.cpu().numpy(), replay.take("joints", ends).cpu().numpy())

    def diagnose(self, metrics: Metrics) -> list[str]:
        if self._settings.perception != "rgb":
            metrics = metrics | {"video_event_share": self.data.expert.event_share()}
        if self._settings.progress_share or not self._settings.video_weight:
            # Another reward shows the way.
            metrics = metrics | {"discriminator_accuracy": 0}
        return diagnose(metrics)

    def snapshot(self) -> Tree:
        data = self.data
        return super().snapshot() | {
            "best": data.best.snapshot(),
            "endings": data.endings.snapshot(),
        }

    def restore(self, snapshot: Tree) -> None:
        if "columns" in (replay := snapshot["replay"]):
            replay["columns"] = with_endings(replay["columns"])
        super().restore(snapshot)
        self.data.best.restore(snapshot["best"])
        if self._settings.goal_bonus:
            self.data.endings.restore(snapshot["endings"])

    def _learning_rates(self) -> Mapping[nn.Module, float]:
        settings, networks = self._settings, self.parts.networks
        rates = {self.reward_model: settings.discriminator_learning_rate}
        if self.explorer.teacher and settings.student_learning_rate:
            student = filter(None, [self.policy, networks.get("predictor")])
            rates |= dict.fromkeys(student, settings.student_learning_rate)
        return rates


def td_targets(
    batch: ImitationBatch, learned: Tensor, future: Tensor, settings: ImitationSettings
) -> Tensor:
    """y of Eq. 3, over `n_step` decisions.

    Ours: at an ending, the learned reward goes on for ever at its last rate. So adding a constant
    to it changes no choice, and an ending is as good as it is like the videos. But a fall can
    look like a leap, so one that comes long before the videos end costs more. And stopping just
    short of a goal looks like reaching it, so that earns more.
    """
    # One reward stands for the whole transition, and is spread over its decisions.
    rewards = learned[:, None] / settings.n_step
    if batch.progress is not None:
        # Ours: a share of it is for progress along the videos.
        rewards = rewards.lerp(batch.progress, settings.progress_share)
    rewards = settings.video_weight * rewards
    last = rewards[:, -1] + settings.video_weight * batch.aftermath
    future = future.where(batch.alive, last / (1 - settings.discount))
    if batch.task is not None:
        # Eq. 5 adds the task's own reward, which does stop at an ending.
        rewards = rewards + batch.task
    return n_step_returns(rewards, batch.mask, future, settings.discount)
