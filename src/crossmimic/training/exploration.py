"""Play one training episode. It depends on its request alone, so any process can play it, again."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import nn

from crossmimic.core.online_settings import OnlineSettings
from crossmimic.core.types import Step, Vector
from crossmimic.envs.observations import REWARD
from crossmimic.envs.scene import Env
from crossmimic.envs.simulator import Simulator
from crossmimic.training.rollout import MAX_EPISODE_STEPS

Columns = dict[str, NDArray[Any]]
Start = NDArray[np.float32]
"""Joints that the learner has had, and those to move on to: (2, dim)."""


class Explorer(nn.Module, ABC):
    """The part of a learner that acts. Its actions lie in [-1, 1]."""

    size: int | None = None
    """The side of the frames that it needs, if any."""
    reward: str = REWARD
    """The name of the reward in its steps."""

    @abstractmethod
    def observe(self, step: Step, *, first: bool) -> Columns:
        """Take in a step, and return what the replay keeps of it."""

    @abstractmethod
    def decide(self) -> Vector:
        """The best action after the last observed step."""


@dataclass(frozen=True)
class EpisodeRequest:
    seed: int
    step: int
    """How far training had come, which sets the noise and the episode's length."""
    weights: bytes
    """The explorer's, as safetensors."""
    start: Start | None = None
    """Without one, the episode begins as the environment does."""


@dataclass(frozen=True)
class Played:
    columns: Columns
    """A row per observation, with the action that led to it."""
    steps: NDArray[np.int64]
    """The control steps that had passed at each row."""


def explore(
    env: Env, explorer: Explorer, settings: OnlineSettings, request: EpisodeRequest
) -> Played:
    explorer.load_state_dict(safetensors.torch.load(request.weights))
    simulator = Simulator(env, settings.action_repeat, explorer.size, explorer.reward)
    random, dim = np.random.default_rng([request.seed, 1]), simulator.action_dim
    short = request.step < settings.short_episodes_until
    limit = settings.short_episode_steps if short else MAX_EPISODE_STEPS

    with torch.random.fork_rng([]), torch.inference_mode():
        torch.default_generator.manual_seed(request.seed)
        step, first = _begin(simulator, explorer, request)
        rows, steps = [first | {"action": np.zeros(dim, np.float32)}], [0]
        noise = _noise(dim, settings.noise_memory, random)
        while not (step.terminated or step.truncated or steps[-1] >= limit):
            if (now := request.step + steps[-1]) < settings.random_steps:
                drawn = random.uniform(-1, 1, dim)
            else:
                drawn = explorer.decide() + settings.noise_at(now) * next(noise)
            action = drawn.clip(-1, 1).astype(np.float32)
            step = simulator.step(action)
            rows.append(explorer.observe(step, first=False) | {"action": action})
            steps.append(steps[-1] + step.control_steps)
    columns = {name: np.stack([row[name] for row in rows]) for name in rows[0]}
    return Played(columns, np.array(steps))


def _begin(
    simulator: Simulator, explorer: Explorer, request: EpisodeRequest
) -> tuple[Step, Columns]:
    if request.start is not None and simulator.joints:
        simulator.reset(request.seed)
        simulator.joints.place(*request.start)
        # Only a step gives an observation, and only two frames show a motion.
        for first in (True, False):
            step = simulator.step(np.zeros(simulator.action_dim, np.float32))
            if step.terminated or step.truncated:
                break
            row = explorer.observe(step, first=first)
        else:
            return step, row
    step = simulator.reset(request.seed)
    return step, explorer.observe(step, first=True)


def _noise(dim: int, memory: float, random: np.random.Generator) -> Iterator[NDArray[np.float64]]:
    """Of unit variance. A servo smooths away noise that has no memory."""
    noise = random.standard_normal(dim)
    while True:
        yield noise
        noise = memory * noise + (1 - memory**2) ** 0.5 * random.standard_normal(dim)
