"""Play a policy as it would be deployed."""

import statistics
from dataclasses import dataclass
from typing import Any

import torch

from crossmimic.core.pictures import fit
from crossmimic.core.types import Frames, Policy, Vector
from crossmimic.envs.registry import Env
from crossmimic.envs.simulator import read_proprioception, read_state, render

MAX_EPISODE_STEPS = 10_000
"""Where an environment has no time limit of its own, an episode ends here."""

# Evaluation counts from 0 and training draws from 2**32 upwards, so no two share an episode.
RECORDING_SEEDS, CURVE_SEEDS = 1_000_000_000, 2_000_000_000


@dataclass(frozen=True)
class Rollout:
    score: float
    success: bool | None
    frames: list[Frames]
    observations: list[Any]
    actions: list[Vector]
    rewards: list[float]


@dataclass(frozen=True)
class Evaluation:
    scores: list[float]
    """Each episode's sum of rewards or, where `metadata["score"]` is `best`, its best one."""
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
    """One episode. With a `film_size`, its steps are kept, with frames of that size."""
    observation, info = env.reset(seed=seed)
    policy.reset()
    frames, observations, actions, rewards = [], [], [], []
    with torch.random.fork_rng([]):
        # A policy may draw random numbers.
        torch.default_generator.manual_seed(seed)
        for _ in range(steps):
            frame = render(env) if film_size or policy.observes != "state" else None
            action = policy.act(_seen_by(policy, env, observation, frame))
            if film_size and frame is not None:
                frames.append(fit(frame, film_size))
                observations.append(observation)
                actions.append(action)
            observation, reward, terminated, truncated, info = env.step(action)
            rewards.append(float(reward))
            if terminated or truncated:
                break
    score = max(rewards) if env.metadata.get("score") == "best" else sum(rewards)
    return Rollout(score, info.get("is_success"), frames, observations, actions, rewards)


def _seen_by(policy: Policy, env: Env, observation: Any, frame: Frames | None) -> Any:
    if policy.observes == "pixels+state":
        return {"pixels": frame, "agent_pos": read_proprioception(env, observation)}
    return frame if policy.observes == "pixels" else read_state(env, observation)


def score(policy: Policy, env: Env, episodes: int, first_seed: int) -> Evaluation:
    rollouts = [play(policy, env, first_seed + episode) for episode in range(episodes)]
    outcomes = [bool(rollout.success) for rollout in rollouts if rollout.success is not None]
    success = sum(outcomes) / episodes if outcomes else None
    return Evaluation([rollout.score for rollout in rollouts], success)
