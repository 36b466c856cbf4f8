"""Play a policy as it would be deployed."""

import copy
import statistics
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

from crossmimic.core.errors import ImpossibleObservation
from crossmimic.core.pictures import fit, scaled
from crossmimic.core.types import Frames, Policy, Vector
from crossmimic.envs.demonstrators import OBSERVATION
from crossmimic.envs.observations import sensors
from crossmimic.envs.scene import Env
from crossmimic.envs.simulator import read_proprioception, read_state, render, render_wrists
from crossmimic.models.chunk_policy import ChunkPolicy
from crossmimic.models.clients import PROMPT
from crossmimic.models.pixel_policy import SENSING, PixelPolicy

MAX_EPISODE_STEPS = 10_000
"""Where an environment has no time limit of its own, an episode ends here."""

# Evaluation counts from 0 and training draws from 2**32 upwards, so no two share an episode.
RECORDING_SEEDS, CURVE_SEEDS = 1_000_000_000, 2_000_000_000


@dataclass(frozen=True)
class Rollout:
    seed: int
    score: float
    success: bool | None
    frames: list[Frames]
    wrists: dict[str, list[Frames]]
    observations: list[Any]
    actions: list[Vector]
    rewards: list[float]
    refused: bool


@dataclass(frozen=True)
class Evaluation:
    scores: list[float]
    """Each episode's sum of rewards or, where `metadata["score"]` is `best`, its best one."""
    success: float | None
    """The share of episodes that end with `is_success` or `success` in their info, if any do."""
    refused: int = 0
    """How many episodes were cut short, as the policy refused what it saw."""

    @property
    def episodes(self) -> int:
        return len(self.scores)

    @property
    def mean(self) -> float:
        return statistics.fmean(self.scores)


def play(
    policy: Policy,
    env: Env,
    seed: int,
    *,
    film_size: int = 0,
    square: bool = True,
    steps: int = MAX_EPISODE_STEPS,
) -> Rollout:
    """One episode. With a `film_size`, its steps are kept, with frames of that size.

    They are framed as a policy's are if `square`, and else keep their shape.
    Where the policy refuses what it has come to see, the episode fails. It earns nothing more,
    but pays the penalties of the steps left, in which its last action is held.
    """
    whole = isinstance(policy, PixelPolicy) and policy.sees_whole
    film = partial(fit, whole=whole) if square else scaled
    observation, _ = env.reset(seed=seed)
    policy.reset()
    frames, observations, actions = [], [], []
    rewards: list[float] = []
    wrists, success, refused = defaultdict(list), None, False
    with torch.random.fork_rng([]):
        # A policy may draw random numbers.
        torch.default_generator.manual_seed(seed)
        for _ in range(steps):
            try:
                action = policy.act(seen_by(policy, env, observation))
            except ImpossibleObservation:
                if not rewards:
                    raise
                # A task that has no measure of success gets no rate of 0 from this.
                success, refused = None if success is None else False, True
                break
            if film_size:
                frames.append(film(render(env), film_size))
                for key, frame in render_wrists(env).items():
                    wrists[key].append(film(frame, film_size))
                # An environment may change both in place.
                observations.append(copy.deepcopy(observation))
                actions.append(action.copy())
            observation, reward, terminated, truncated, info = env.step(action)
            rewards.append(float(reward))
            success = info.get("is_success", info.get("success"))
            if terminated or truncated:
                break
    if env.metadata.get("score") == "best":
        score = max(rewards)
    else:
        score = sum(rewards) + (_penalties(env, action, steps - len(rewards)) if refused else 0)
    return Rollout(seed, score, success, frames, wrists, observations, actions, rewards, refused)


def _penalties(env: Env, action: Vector, steps: int) -> float:
    """The sum of the negative rewards, with `action` held until the episode ends."""
    total = 0.0
    for _ in range(steps):
        _, reward, terminated, truncated, _ = env.step(action.copy())
        total += min(0.0, float(reward))
        if terminated or truncated:
            break
    return total


def seen_by(policy: Policy, env: Env, observation: Any) -> Any:
    if policy.observes == OBSERVATION:
        return observation
    if policy.observes == SENSING:
        return {**sensors(env, observation), "pixels": render(env)}
    if not isinstance(policy, ChunkPolicy):
        return render(env) if policy.observes == "pixels" else read_state(env, observation)
    # Drawing is most of a step's cost, and the policy does not look while it follows a chunk.
    if policy.has_plan:
        return {}
    state, task = read_proprioception(env, observation), env.metadata.get("task")
    prompt = {PROMPT: task} if task in policy.spec.inputs.tasks else {}
    return {"pixels": render(env), "agent_pos": state, **render_wrists(env), **prompt}


def score(policy: Policy, env: Env, episodes: int, first_seed: int) -> Evaluation:
    rollouts = [play(policy, env, first_seed + episode) for episode in range(episodes)]
    outcomes = [bool(rollout.success) for rollout in rollouts if rollout.success is not None]
    success = sum(outcomes) / episodes if outcomes else None
    refused = sum(rollout.refused for rollout in rollouts)
    return Evaluation([rollout.score for rollout in rollouts], success, refused)
