"""The online loop: act in a simulator, and update."""

import numpy as np
import torch

from crossmimic.core.settings import Settings
from crossmimic.core.types import OnlineLearner, Tree, Vector
from crossmimic.envs.registry import Env
from crossmimic.envs.simulator import Simulator
from crossmimic.run import console, rollout
from crossmimic.run.folder import Run
from crossmimic.run.loop import Loop


class OnlineLoop(Loop):
    _settings: Settings
    _learner: OnlineLearner

    def __init__(
        self,
        run: Run,
        settings: Settings,
        learner: OnlineLearner,
        simulator: Simulator,
        test_env: Env,
    ) -> None:
        self._simulator = simulator
        self._decisions = self._episode_steps = 0
        self._in_episode = False
        super().__init__(run, settings, learner, test_env)
        self._random = np.random.default_rng([settings.seed, self._steps])
        if settings.steps <= settings.update_from:
            console.warn(f"Nothing is learned before step {settings.update_from}. Raise --steps.")

    def _advance(self) -> None:
        self._act()
        settings = self._settings
        if self._steps >= settings.update_from and self._decisions % settings.update_every == 0:
            self._update()

    def _act(self) -> None:
        if not self._in_episode:
            seed = int(self._random.integers(2**32, 2**63))
            self._learner.observe(self._simulator.reset(seed), None)
            self._episode_steps = 0
        action = self._explore()
        step = self._simulator.step(action)
        self._learner.observe(step, action)
        self._decisions += 1
        self._steps += step.control_steps
        self._episode_steps += step.control_steps
        short = self._steps < self._settings.short_episodes_until
        limit = self._settings.short_episode_steps if short else rollout.MAX_EPISODE_STEPS
        self._in_episode = not (step.terminated or step.truncated or self._episode_steps >= limit)

    def _explore(self) -> Vector:
        dim = self._simulator.action_dim
        if self._steps < self._settings.random_steps:
            return self._random.uniform(-1, 1, dim).astype(np.float32)
        noise = self._random.normal(0, self._settings.noise_at(self._steps), dim)
        return np.clip(self._learner.decide() + noise, -1, 1).astype(np.float32)

    def _progress(self) -> Tree:
        return {**super()._progress(), "decisions": torch.tensor(self._decisions)}

    def _restore(self, checkpoint: Tree) -> None:
        super()._restore(checkpoint)
        self._decisions = int(checkpoint["decisions"])
