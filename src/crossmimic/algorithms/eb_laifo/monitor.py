"""Whether the agent's motion nears the videos', told without the task's reward, and if not, why."""

import functools
from contextlib import closing
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from crossmimic.algorithms.eb_laifo import resemblance
from crossmimic.algorithms.eb_laifo.advice import advise
from crossmimic.algorithms.eb_laifo.config import ImitationSettings
from crossmimic.algorithms.eb_laifo.learner import ImitationLearner
from crossmimic.algorithms.eb_laifo.priors import random_replay
from crossmimic.core.types import Tree
from crossmimic.data import packed_frames
from crossmimic.data.replay import Replay, Rows
from crossmimic.envs.scene import Scene
from crossmimic.envs.simulator import Simulator
from crossmimic.report.pictures import write_strips
from crossmimic.training.folder import Run

STALLED = "Learning has stalled"

_SAMPLES, _RECENT_ROWS, _SHOWN = 400, 2500, 10
# A run is judged from this share of its steps on, and has stalled while its gap is above that.
_PATIENCE, _STALLED_GAP = 0.2, 0.8
_PINNED = 0.9


class Monitor:
    def __init__(
        self, run: Run, learner: ImitationLearner, settings: ImitationSettings, scene: Scene
    ) -> None:
        self._run, self._learner, self._settings, self._scene = run, learner, settings, scene
        self._agent, self._videos = learner.replay, learner.data.expert.replay

    def __call__(self) -> Tree:
        """A point of the curve. `motion_gap` is 1 for random actions, and 0 for the videos."""
        agent = self._agent
        if len(agent) < _RECENT_ROWS:
            return {}
        recent = agent.rows(-_RECENT_ROWS)
        shown, aimless = (
            self._latents(each, each.rows(0)) for each in (self._videos, self._random)
        )
        latest = self._latents(agent, recent)
        gap = energy_distance(latest, shown) / max(energy_distance(aimless, shown), 1e-6)
        is_due = agent.added * self._settings.action_repeat >= _PATIENCE * self._settings.steps
        said = (warning for row in self._run.metrics() for warning in row["warnings"])
        if not is_due or gap < _STALLED_GAP or any(each.startswith(STALLED) for each in said):
            return {"motion_gap": gap}
        return {"motion_gap": gap, "warnings": [self._explain(recent)]}

    @functools.cached_property
    def _random(self) -> Replay:
        settings = self._settings
        with closing(self._scene.make()) as env:
            return random_replay(Simulator(env, settings.action_repeat, settings.size), settings)

    @torch.no_grad()
    def _latents(self, replay: Replay, rows: Rows) -> Tensor:
        latents: Tensor = self._learner.explorer.policy.encoder(
            self._planes(replay, replay.with_history(_spread(rows, _SAMPLES)))
        )
        return latents

    def _planes(self, replay: Replay, stacks: Rows) -> Tensor:
        bits = self._learner.explorer.policy.perception.bits
        return packed_frames.unpacked(replay.take("planes", stacks), bits)

    def _explain(self, recent: Rows) -> str:
        sides = {
            "the videos": self._planes(self._videos, self._videos.rows(0, _RECENT_ROWS)[:, None]),
            "the agent": self._planes(self._agent, recent[:, None]),
        }
        planes = {name: each.cpu().numpy() for name, each in sides.items()}
        picture = self._run.path / "stalled.png"
        write_strips(picture, {name: _spread(each, _SHOWN) for name, each in planes.items()})
        causes = [*self._pinned(recent), *self._mismatches(*planes.values())] or [
            "No cause stands out. It may need more --steps, or a start from --init."
        ]
        return (
            f"{STALLED}: the agent moves hardly more like the videos than random actions do. "
            f"{' '.join(causes)} {picture.name} in the run's folder shows what both sides see."
        )

    def _pinned(self, recent: Rows) -> list[str]:
        actions = self._agent.take("action", recent[self._agent.ages[recent] > 0])
        # Noise draws a pinned action inwards half of the time.
        pinned = actions.quantile(0.5, 0).abs() > _PINNED
        if self._learner.policy.spec.first_choice is not None or pinned.float().mean() < 0.5:
            return []
        return ["The actions sit at their limits. Raise --saturation-weight."]

    def _mismatches(self, *sides: NDArray[np.int8]) -> list[str]:
        if self._settings.perception == "rgb":
            return []
        videos, agent = (resemblance.of_events([np.abs(each[:, 0], dtype="f")]) for each in sides)
        return advise(videos, agent, resemblance.match(videos, agent, skilled=False))


def energy_distance(a: Tensor, b: Tensor) -> float:
    """Between two sets of vectors. It is 0 for equal ones."""
    across, within_a, within_b = (torch.cdist(*pair).mean() for pair in ((a, b), (a, a), (b, b)))
    return float(2 * across - within_a - within_b)


def _spread(rows: NDArray[Any], count: int) -> NDArray[Any]:
    return np.take(rows, np.linspace(0, len(rows) - 1, count).astype(int), 0)
