"""Episodes of an earlier run's policy, from which the learner begins.

A cloned policy has another network and other inputs than the learner's, so what passes between
them is behaviour and not weights.
"""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np
import torch

from crossmimic.algorithms.eb_laifo.best_episodes import KEPT
from crossmimic.algorithms.eb_laifo.config import ImitationSettings
from crossmimic.algorithms.eb_laifo.explorer import PixelExplorer
from crossmimic.core.errors import ImpossibleObservation
from crossmimic.core.files import StrPath
from crossmimic.core.types import Policy, Tree
from crossmimic.envs.scene import Scene
from crossmimic.envs.simulator import Simulator
from crossmimic.training import console
from crossmimic.training.evaluation import require_fit
from crossmimic.training.exploration import Columns
from crossmimic.training.policies import load_policy
from crossmimic.training.rollout import seen_by


def play_earlier(run: StrPath, scene: Scene, settings: ImitationSettings) -> Tree:
    """Short episodes by their numbers, each with the columns of the learner's replay."""
    policy, episodes = load_policy(run), {}
    with (
        closing(replace(scene, size=None).make()) as env,
        torch.random.fork_rng([]),
        console.progress_bar("Playing --init", KEPT) as show,
    ):
        require_fit(policy, env, f"The policy of {run}")
        torch.default_generator.manual_seed(settings.seed)
        simulator = Simulator(env, settings.action_repeat, settings.size, settings.task_reward)
        explorer = PixelExplorer(simulator, settings)
        for number in range(KEPT):
            rows = [*_rows(policy, simulator, explorer, settings)]
            episodes[str(number)] = {
                name: torch.from_numpy(np.stack([row[name] for row in rows])) for name in rows[0]
            }
            show(number + 1)
    return episodes


def _rows(
    policy: Policy, simulator: Simulator, explorer: PixelExplorer, settings: ImitationSettings
) -> Iterator[Columns]:
    """The policy acts at every control step, and a decision holds its mean action."""
    step = simulator.reset(int(torch.randint(2**32, 2**62, ())))
    yield explorer.observe(step, first=True) | {"action": np.zeros(simulator.action_dim, "f")}
    policy.reset()
    for elapsed in range(0, settings.short_episode_steps, settings.action_repeat):
        try:
            step, action = simulator.follow(
                lambda seen: policy.act(seen_by(policy, simulator.env, seen))
            )
        except ImpossibleObservation:
            if not elapsed:
                raise
            return
        yield explorer.observe(step, first=False) | {"action": action}
        if step.terminated or step.truncated:
            return
