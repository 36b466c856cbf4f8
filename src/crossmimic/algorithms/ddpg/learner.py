"""Twin-critic DDPG from state and the task's reward."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from crossmimic.core.online_settings import OnlineSettings
from crossmimic.core.types import Step, Vector
from crossmimic.envs.simulator import Simulator
from crossmimic.models.critics import Critics, n_step_returns
from crossmimic.models.state_policy import StatePolicy, StateSpec
from crossmimic.ops.transfer import send
from crossmimic.training.exploration import Columns, Explorer
from crossmimic.training.off_policy import Losses, OffPolicyLearner, actor_fields

# Keeps values near 1 to 10 for rewards of about 1 a step, where bfloat16 still resolves them.
_REWARD_SCALE = 0.1


class _Batch(NamedTuple):
    states: Tensor
    actions: Tensor
    rewards: Tensor
    mask: Tensor
    alive: Tensor


class _StateExplorer(Explorer):
    def __init__(self, policy: StatePolicy) -> None:
        super().__init__()
        self.policy = policy

    def observe(self, step: Step, *, first: bool) -> Columns:
        self.policy.perceive(step.state)
        return {
            "state": step.state,
            "reward": np.array(_REWARD_SCALE * step.reward, np.float32),
            "alive": np.array(not step.terminated),
        }

    def decide(self) -> Vector:
        return self.policy.decide()


class ExpertLearner(OffPolicyLearner):
    explorer: _StateExplorer

    def __init__(self, simulator: Simulator, settings: OnlineSettings) -> None:
        super().__init__(settings)
        spec = StateSpec(**actor_fields(simulator, settings), state_dim=simulator.state_dim)
        self.explorer = _StateExplorer(StatePolicy(spec))
        self.critics = Critics(simulator.state_dim, simulator.action_dim, settings)
        self.to(settings.device)

    def sample(self, step: int, random: np.random.Generator) -> _Batch:
        settings, replay = self._settings, self.replay
        drawn = replay.sample(settings.batch, settings.n_step, random)
        states, standardize = replay.take("state", drawn.ends), self.explorer.policy.standardize
        standardize.observe(states[0])
        return _Batch(
            states=standardize(states),
            actions=replay.take("action", drawn.rows[:, 1]),
            rewards=replay.take("reward", drawn.rows[:, 1:]),
            mask=send(drawn.mask, settings.device),
            alive=replay.take("alive", drawn.rows[:, -1]),
        )

    def losses(self, batch: _Batch, noise: Tensor) -> Losses:
        now, later = batch.states
        with torch.no_grad():
            future = self.critics.future(later, self.policy(later), noise) * batch.alive
        returns = n_step_returns(batch.rewards, batch.mask, future, self._settings.discount)
        critic_loss = self.critics.loss(now, batch.actions, returns)
        value = self.critics.value(now, self.policy(now), noise)
        return critic_loss - value, {"critic_loss": critic_loss, "value": value}
