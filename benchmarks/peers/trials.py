"""What every contender learns from, and the one measure that they all share.

A contender has `plan(history)`, from the last two observations to the coming actions, and
`executed`, how many of those it carries out.
"""

from collections import deque
from dataclasses import replace

import numpy as np
import torch

from crossmimic.algorithms.egobridge.data.domains import held_out_episodes
from crossmimic.algorithms.egobridge.scoring.guesses import spread
from crossmimic.data.conversion import complete
from crossmimic.envs.demonstrators import OBSERVATION
from crossmimic.envs.scene import make_env
from crossmimic.envs.simulator import read_proprioception, render
from crossmimic.training import rollout

STATE = "observation.state"


def vectors(dataset):
    """The state and the actions of each episode."""
    pairs = (dataset.vectors(index, dataset.numbers(index)) for index in range(len(dataset)))
    return [(np.float32(state), np.float32(actions)) for state, actions in pairs]


class HeldOut:
    """The mean absolute error over the next second, on the episodes that `cotrain` holds out.

    Each component counts in units of its spread.
    """

    flags = ()
    shares = (1 / 24, 1 / 12, 1 / 6, 1 / 3, 1 / 2, 3 / 4, 1)
    """Of a peer's time, after which it is scored."""

    def __init__(self, dataset):
        dataset = complete(dataset, dataset.cameras)
        chosen = held_out_episodes([dataset], 0.1, ())
        self.training, held = (
            replace(
                dataset, stored=[it for n, it in enumerate(dataset.stored) if (n in chosen) == k]
            )
            for k in (False, True)
        )
        self._scale = spread(np.concatenate([actions for _, actions in vectors(self.training)]))
        self._moments = [[*self._each_second(each, round(dataset.fps))] for each in held]

    @staticmethod
    def _each_second(episode, steps):
        for now in range(1, len(episode) - steps, steps):
            history = [
                {key: each[step].copy() for key, each in episode.observations.items()}
                for step in (now - 1, now)
            ]
            yield history, episode.actions[now : now + steps]

    def score(self, contender):
        with torch.random.fork_rng([]):
            torch.manual_seed(0)
            errors = [[self._error(contender, *it) for it in each] for each in self._moments]
        return rollout.Evaluation([float(np.mean(each)) for each in errors], None)

    def _error(self, contender, history, true):
        return np.mean(abs(contender.plan(history)[: len(true)] - true) / self._scale)


class ClosedLoop:
    """Success in the simulator that the episodes were recorded in."""

    flags = ("--held-out", "0")
    shares = (1 / 6, 1)

    def __init__(self, dataset, task, episodes=200, first_seed=0):
        self.training, self._task, self._episodes = dataset, task, (episodes, first_seed)

    def score(self, contender):
        with make_env(self._task) as env:
            return rollout.score(Player(contender, env), env, *self._episodes)


class Player:
    observes = OBSERVATION

    def __init__(self, contender, env):
        self._contender, self._env = contender, env

    def reset(self):
        self._history, self._actions = deque(maxlen=2), deque()

    def act(self, observation):
        env = self._env
        if len(self._actions) < 2:
            state = read_proprioception(env, observation)
            self._history.append({env.metadata["camera"]: render(env), STATE: state})
        if not self._actions:
            history = [self._history[0], self._history[-1]]
            self._actions.extend(self._contender.plan(history)[: self._contender.executed])
        return self._actions.popleft()
