"""Play a policy as it would be deployed."""

import statistics
from dataclasses import dataclass

import torch

from crossmimic.core.types import Frames, Policy
from crossmimic.envs.registry import Env
from crossmimic.envs.simulator import read_state, render
from crossmimic.ops.pictures import fit

MAX_EPISODE_STEPS = 10_000
"""Where an environment has no time limit of its own, an episode ends here."""

# Evaluation counts from 0 and training draws from 2**32 upwards, so no two share an episode.
RECORDING_SEEDS, CURVE_SEEDS = 1_000_000_000, 2_000_000_000


@dataclass(frozen=True)
class Rollout:
    score: float
    success: bool | None
    frames: list[Frames]


@dataclass(frozen=True)
class Evaluation:
    scores: list[float]
    """Each episode's sum of the task's rewards."""
    success: float | None
    """The share of episodes that end with `is_success` in their info, where there is one."""

    @property
    def episodes(self) -> int:
        return len(self.scores)

    @property
    def mean(self) -> float:
        return statistics.fmean(self.scores)


def play(
    policy: Policy, env: Env, seed: int, *, film_size: int = 0, steps: int = MAX_EPISODE_STEPS
) -> Rollout:
    """One episode. With a `film_size`, its frames are kept at that size."""
    observation, info = env.reset(seed=seed)
    policy.reset()
    score, frames = 0.0, []
    with torch.random.fork_rng([]):
        # A policy's events may be noisy.
        torch.default_generator.manual_seed(seed)
        for _ in range(steps):
            frame = render(env) if film_size or not policy.state_dim else None
            if film_size and frame is not None:
                frames.append(fit(frame, film_size))
            seen = read_state(env, observation) if policy.state_dim else frame
            observation, reward, terminated, truncated, info = env.step(policy.act(seen))
            score += float(reward)
            if terminated or truncated:
                break
    return Rollout(score, info.get("is_success"), frames)


def score(policy: Policy, env: Env, episodes: int, first_seed: int) -> Evaluation:
    rollouts = [play(policy, env, first_seed + episode) for episode in range(episodes)]
    outcomes = [bool(rollout.success) for rollout in rollouts if rollout.success is not None]
    success = sum(outcomes) / episodes if outcomes else None
    return Evaluation([rollout.score for rollout in rollouts], success)
