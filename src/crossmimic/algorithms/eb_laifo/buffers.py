"""The agent's buffer B and the expert's B_E, and the batch that an update draws from them."""

import functools
from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from crossmimic.algorithms.eb_laifo.augmentation import augment_
from crossmimic.algorithms.eb_laifo.best_episodes import BestEpisodes
from crossmimic.algorithms.eb_laifo.config import ImitationSettings
from crossmimic.algorithms.eb_laifo.endings import Endings
from crossmimic.algorithms.eb_laifo.explorer import PixelExplorer
from crossmimic.algorithms.eb_laifo.progress import ProgressReward
from crossmimic.algorithms.eb_laifo.videos import ExpertVideos, restored
from crossmimic.core.types import Tree
from crossmimic.data import packed_frames
from crossmimic.data.replay import Replay, Rows
from crossmimic.ops.transfer import send
from crossmimic.training.exploration import Columns
from crossmimic.training.migration.replay import with_endings

Source = Literal["agent", "expert", "learner_prior", "video_prior"]

PRIORS: tuple[Source, ...] = "learner_prior", "video_prior"
"""These show behaviour that is not the expert's, in each side's look."""

View = Literal["plain", "shifted", "augmented"]


class StackRequest(NamedTuple):
    """A part asks for the frames of the first `batch` transitions drawn from `source`."""

    source: Source
    batch: int
    view: View
    ends: int = 2
    """1 leaves out each transition's last observation."""
    encoded: bool = False
    """Their latents are wanted too, without gradients."""


Requests = Mapping[str, StackRequest]
Latents = dict[str, Tensor]
"""By request, (ends, batch, latent_dim). Those named `agent` carry the encoder's gradient."""


class ImitationBatch(NamedTuple):
    """Transitions. A leading dimension of 2 holds their first and last observation."""

    stacks: dict[str, Tensor]
    """By request, (ends, batch, ...), in the encoder's patches."""
    states: Tensor
    """(2, batch, state_dim): the agent's own, standardised."""
    actions: Tensor
    """(batch, action_dim): those that begin the transitions."""
    previous_actions: Tensor
    """(2, batch, action_dim): those that led to each observation."""
    mask: Tensor
    """(batch, n_step): false past an episode's end."""
    alive: Tensor
    """(batch,): false where the episode terminates with the transition."""
    aftermath: Tensor
    """(batch,): what terminating there adds to the videos' reward, at each decision after it."""
    task: Tensor | None
    """Its weighted rewards, (batch, n_step)."""
    progress: Tensor | None
    """The rewards for progress along the videos, (batch, n_step)."""
    best: Tensor | None
    """(batch,): whether each comes from one of the best episodes."""
    earliness: Tensor
    """(): it falls from 1 to 0 over `start_fade_steps`."""


def varied(augmented: bool) -> View:
    """As published, an augmentation takes the place of the random shift."""
    return "augmented" if augmented else "shifted"


class Buffers:
    """Without a `task_weight`, they do not hold the task's reward."""

    def __init__(
        self,
        agent: Replay,
        footage: Tree,
        explorer: PixelExplorer,
        requests: Requests,
        settings: ImitationSettings,
    ) -> None:
        self._explorer, self._requests, self._settings = explorer, requests, settings
        self.agent, self.expert = agent, ExpertVideos(footage["videos"], settings)
        self.best = BestEpisodes(agent)
        self.endings = Endings(self.expert, explorer.policy.perception.bits)
        self._priors = {
            each: restored(footage[each], settings) for each in PRIORS if each in footage
        }
        self._progress_weight = settings.video_weight * settings.progress_share
        for episode in footage.get("init", {}).values():
            self.add({name: column.numpy() for name, column in with_endings(episode).items()})

    def add(self, episode: Columns) -> None:
        # The learned reward changes, and so cannot rank episodes.
        score = np.sum(episode.get("reward", 0))
        if self._progress_weight:
            episode = episode | {"progress": self._progress(episode["planes"])}
            score += self._progress_weight * episode["progress"].sum()
        if self._settings.goal_bonus and not episode["alive"][-1]:
            self.endings.add(episode["planes"][-1])
        self.agent.add(episode)
        self.best.consider(float(score), len(episode["action"]))

    def sample(self, step: int, random: np.random.Generator) -> ImitationBatch:
        settings, agent = self._settings, self.agent
        starts, best = agent.draw(settings.batch, random), None
        earliness = max(1 - step / settings.start_fade_steps, 0)
        if settings.best_share and len(self.best):
            # With no reward to rank them the first episodes stay, and must not hold it back.
            ranked = self._progress_weight or settings.task_weight
            share = settings.best_share * (1 if ranked else earliness)
            best = random.random(settings.batch) < share
            starts[best] = self.best.draw(int(best.sum()), random)
        own = agent.transitions(starts, settings.n_step)

        drawn: dict[Source, tuple[Replay, Rows]] = {
            "agent": (agent, own.ends),
            "expert": (self.expert.replay, self.expert.sample(step, random).ends),
        }
        for source, prior in self._priors.items():
            drawn[source] = prior, prior.sample(settings.expert_batch, settings.n_step, random).ends
        return ImitationBatch(
            stacks={
                name: self._stacks(request, *drawn[request.source], random)
                for name, request in self._requests.items()
            },
            states=self._explorer.standardized(agent.take("state", own.ends)),
            actions=agent.take("action", own.rows[:, 1]),
            previous_actions=agent.take("action", own.ends),
            mask=send(own.mask, settings.device),
            alive=agent.take("alive", own.ends[1]),
            aftermath=send(self._aftermath(own.ends[1]), settings.device),
            task=agent.take("reward", own.rows[:, 1:]) if settings.task_weight else None,
            progress=agent.take("progress", own.rows[:, 1:]) if self._progress_weight else None,
            best=None if best is None else send(best, settings.device),
            earliness=torch.full((), float(earliness), device=settings.device),
        )

    def _aftermath(self, rows: Rows) -> NDArray[np.float32]:
        settings = self._settings
        is_early = self.agent.ages[rows] < self.expert.usual_length / 2
        bonus = settings.goal_bonus * self.endings.are_goals
        return np.where(is_early, -settings.failure_cost, bonus).astype(np.float32)

    def shown(self, random: np.random.Generator) -> Tensor:
        """One observation of the videos, in the encoder's patches."""
        request, replay = StackRequest("expert", 1, "plain", ends=1), self.expert.replay
        return self._stacks(request, replay, replay.sample(1, 1, random).ends, random)[0]

    def _stacks(
        self, request: StackRequest, replay: Replay, ends: Rows, random: np.random.Generator
    ) -> Tensor:
        policy, rows = self._explorer.policy, ends[: request.ends, : request.batch]
        packed = replay.take("planes", replay.with_history(rows.ravel()))
        if request.view == "augmented":
            for end in packed.chunk(request.ends):
                augment_(end, self._settings, random)
        reach = self._settings.random_shift if request.view == "shifted" else 0
        shifts = random.integers(-reach, reach, (rows.size, 2), endpoint=True)
        stacks = packed_frames.unpack(packed, policy.perception.bits, shifts, policy.encoder.patch)
        return stacks.view(*rows.shape, *stacks.shape[1:])

    @functools.cached_property
    def _progress(self) -> ProgressReward:
        bits = self._explorer.policy.perception.bits
        return ProgressReward(self.expert.replay, bits, self.expert.resumes)
