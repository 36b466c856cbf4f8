"""Twin-critic DDPG from state and the task's reward."""

import numpy as np

from crossmimic.core.settings import Settings
from crossmimic.core.types import Metrics, Step, Vector
from crossmimic.envs.simulator import Simulator
from crossmimic.nn.critics import Critics, n_step_returns
from crossmimic.nn.state_policy import StatePolicy, StateSpec
from crossmimic.nn.training import Descent, precision
from crossmimic.run.off_policy import OffPolicyLearner, actor_fields

# Keeps values near 1 to 10 for rewards of about 1 a step, where bfloat16 still resolves them.
_REWARD_SCALE = 0.1


class ExpertLearner(OffPolicyLearner):
    def __init__(self, simulator: Simulator, settings: Settings) -> None:
        super().__init__(settings)
        self._settings = settings
        self._no_action = np.zeros(simulator.action_dim, np.float32)
        spec = StateSpec(**actor_fields(simulator, settings), state_dim=simulator.state_dim)
        self.policy = StatePolicy(spec)
        self.critics = Critics(simulator.state_dim, simulator.action_dim, settings)
        self.to(settings.device)
        for name, module in {"actor": self.policy, "critics": self.critics.online}.items():
            self.descents[name] = Descent([module], settings.learning_rate)

    def observe(self, step: Step, action: Vector | None) -> None:
        self.policy.perceive(step.state)
        row = {
            "state": step.state,
            "action": self._no_action if action is None else action,
            "reward": np.float32(_REWARD_SCALE * step.reward),
            "alive": not step.terminated,
        }
        self.replay.add(row, first=action is None)

    def decide(self) -> Vector:
        return self.policy.decide()

    def update(self, step: int) -> Metrics:
        settings, replay, noise = self._settings, self.replay, self._settings.noise_at(step)
        windows = replay.sample(settings.batch, settings.horizon, self.random())
        rows = windows.rows
        states = self.tensor(replay["state"][windows.ends])
        self.policy.standardize.observe(states[0])
        now, later = self.policy.standardize(states)

        with precision(settings):
            future = self.critics.future(later, self.policy(later), noise)
            returns = n_step_returns(
                self.tensor(replay["reward"][rows[:, 1:]]),
                self.tensor(windows.mask),
                future * self.tensor(replay["alive"][rows[:, -1]]),
                settings.discount,
            )
            critic_loss = self.critics.loss(now, self.tensor(replay["action"][rows[:, 1]]), returns)
            self.descents["critics"].step(critic_loss)
            value = self.critics.value(now, self.policy(now), noise)
            self.descents["actor"].step(-value)
        self.critics.move_targets()
        return {"critic_loss": critic_loss.item(), "value": value.item()}

    def diagnose(self, metrics: Metrics) -> list[str]:
        return []
