"""A run's learned reward, for a user's own reinforcement learning."""

from collections import deque
from typing import Any

import gymnasium
import torch
from torch import Tensor, nn

from crossmimic.algorithms.eb_laifo.assembly import assemble
from crossmimic.algorithms.eb_laifo.config import METHODS
from crossmimic.algorithms.eb_laifo.explorer import PixelExplorer
from crossmimic.algorithms.eb_laifo.privileged import TrueStateReward
from crossmimic.algorithms.eb_laifo.reward import LatentReward
from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath
from crossmimic.core.types import Step
from crossmimic.envs.scene import Env, Scene
from crossmimic.envs.simulator import Simulator, read_state, render
from crossmimic.training.checkpoints import LATEST
from crossmimic.training.folder import Run


class LearnedReward(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Replaces the reward of `env` by the one that an `imitate` run has learned from its videos.

    `env` is the run's environment, made with `render_mode="rgb_array"`. Its own reward moves to
    `info["task_reward"]`. The learned one no longer changes, and may be negative: where episodes
    can end early, bootstrap through the ending.
    """

    def __init__(self, env: Env, run: StrPath) -> None:
        super().__init__(env)
        opened = Run.open(run)
        if opened.config.kind != "imitate":
            raise UserError(f"{run} has learned no reward. Give a run of imitate.")
        settings = METHODS[opened.config.method].settings.parse(opened.config.settings)
        self._drawn = Scene(env, size=settings.size).make()
        with torch.random.fork_rng([]):
            parts = assemble(Simulator(self._drawn, 1, None), settings)
        if not isinstance(parts.reward, LatentReward):
            raise UserError(f"{opened.config.method} keeps its reward inside its own update.")
        try:
            nn.ModuleDict(parts.networks).load_state_dict(
                opened.tensors(LATEST)["learner"]["weights"]
            )
        except RuntimeError as error:
            raise UserError(
                f"{run} learned in an environment with other observations or actions: "
                f"{opened.config.env}. Wrap that one."
            ) from error
        explorer = parts.networks["explorer"]
        assert isinstance(explorer, PixelExplorer)
        self._reward, self._explorer, self._repeat = parts.reward, explorer, settings.action_repeat
        self._span: deque[Tensor] = deque(maxlen=settings.n_step + 1)

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**options)
        self._steps = 0
        self._span.clear()
        self._decide(observation)
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._steps += 1
        if self._steps % self._repeat == 0:
            self._decide(observation)
        return observation, self._held, terminated, truncated, {**info, "task_reward": reward}

    def close(self) -> None:
        self._drawn.close()
        super().close()

    @torch.no_grad()
    def _decide(self, observation: Any) -> None:
        """The reward of the transition that ends here holds until the next decision."""
        explorer, state = self._explorer, read_state(self.env, observation)
        if isinstance(self._reward, TrueStateReward):
            described = explorer.standardize(torch.from_numpy(state)[None])
        else:
            explorer.observe(Step(render(self._drawn), state), first=not self._span)
            latent_dim = explorer.policy.vision.latent_dim
            described = self._reward.describe(explorer.policy.features()[:, :latent_dim])
        self._span.append(described)
        self._held = float(self._reward.model(torch.cat([self._span[0], described], 1)))
