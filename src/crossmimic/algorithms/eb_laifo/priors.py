"""Footage of behaviour that is not the expert's, from both sides."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from crossmimic.algorithms.eb_laifo.config import ImitationSettings
from crossmimic.algorithms.eb_laifo.videos import packed, perceived, read_videos
from crossmimic.core.pictures import fit
from crossmimic.core.types import Frames, Tree
from crossmimic.data.footage import Footage
from crossmimic.data.replay import Replay
from crossmimic.envs.simulator import Simulator
from crossmimic.training.rollout import RECORDING_SEEDS

_RANDOM_ROWS = 1000


def read_priors(
    files: Sequence[Path], footage: Footage, simulator: Simulator, settings: ImitationSettings
) -> Tree:
    """The files, and episodes of the same lengths in which the learner acts at random."""
    shown = read_videos(files, footage, settings)
    starts = np.flatnonzero(shown["ages"].numpy() == 0)
    episodes = (
        itertools.islice(
            film_at_random(simulator, RECORDING_SEEDS - 1 - index, settings), int(length)
        )
        for index, length in enumerate(np.diff(starts, append=int(shown["added"])))
    )
    own = perceived(
        (("The simulator", [each]) for each in episodes), len(starts), settings, least=1
    )
    return {"video_prior": shown, "learner_prior": own}


def random_replay(simulator: Simulator, settings: ImitationSettings) -> Replay:
    """Episodes of random actions, as short as the first ones of training."""
    replay = Replay(_RANDOM_ROWS, settings.stack, settings.device)
    longest = settings.short_episode_steps // settings.action_repeat + 1
    while (left := _RANDOM_ROWS - len(replay)) > 0:
        frames = film_at_random(simulator, len(replay), settings)
        chunks = packed(itertools.islice(frames, min(longest, left)), settings)
        replay.add({"planes": np.concatenate(chunks)})
    return replay


def film_at_random(
    simulator: Simulator, seed: int, settings: ImitationSettings
) -> Iterator[Frames]:
    random, step = np.random.default_rng(seed), simulator.reset(seed)
    while True:
        assert step.frame is not None
        yield fit(step.frame, settings.size, whole=settings.sees_whole)
        if step.terminated or step.truncated:
            return
        step = simulator.step(random.uniform(-1, 1, simulator.action_dim).astype(np.float32))
