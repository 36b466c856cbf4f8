"""Whether episodes end at a goal is read from the videos, and decides what an ending is worth."""

import numpy as np
import pytest
import torch
from test_guidance import learner_of

from crossmimic.algorithms.eb_laifo.config import resolve
from crossmimic.algorithms.eb_laifo.endings import Endings
from crossmimic.algorithms.eb_laifo.learner import td_targets
from crossmimic.algorithms.eb_laifo.videos import ExpertVideos
from crossmimic.data import packed_frames
from crossmimic.data.replay import Replay


def bar_at(column):
    events = np.zeros((1, 64, 64), np.int8)
    events[0, 20:40, column] = 1
    return packed_frames.pack(events, 2)


def endings_after(paths, columns):
    replay = Replay(sum(map(len, paths)))
    for path in paths:
        replay.add({"planes": np.stack([*map(bar_at, path)])})
    settings = resolve("eb-laifo", "fast", {"device": "cpu"})
    endings = Endings(ExpertVideos(replay.snapshot(), settings), 2)
    for column in columns:
        endings.add(bar_at(column))
    return endings


CROSSINGS = [np.linspace(start, 55, 30 + start).astype(int) for start in range(8)]
SWINGS = [(30 + 25 * np.sin(np.arange(40 + 3 * cut) / 7)).astype(int) for cut in range(15)]


@pytest.mark.parametrize(
    ("paths", "columns", "are_goals"),
    [
        (CROSSINGS, [], False),
        (CROSSINGS, [57], True),
        (CROSSINGS, [20, 30, 25], False),
        (CROSSINGS, [20, 30, 25, 57, 10], False),
        (SWINGS, [57] * 5, False),
    ],
    ids=["none yet", "past the last frame", "midway", "once by chance", "videos cut at any time"],
)
def test_endings_are_goals_only_if_the_videos_end_so(paths, columns, are_goals):
    assert endings_after(paths, columns).are_goals == are_goals


def test_the_verdict_outlasts_a_checkpoint():
    resumed = endings_after(CROSSINGS, [])
    resumed.restore(endings_after(CROSSINGS, [57]).snapshot())
    assert resumed.are_goals


@pytest.mark.parametrize(("are_goals", "late"), [(False, 0), (True, 1)])
def test_an_early_ending_costs_and_a_goal_pays(smoke, tmp_path, monkeypatch, are_goals, late):
    monkeypatch.setattr(Endings, "are_goals", are_goals)
    learner = learner_of(smoke(tmp_path / "run", steps=2, batch=512, n_step=1, discount=0.5))
    settings, replay = learner._settings, learner.replay
    video = int(learner.data.expert.replay.ages.max()) + 1
    row = {name: column[:1].numpy() for name, column in replay.snapshot()["columns"].items()}
    replay.added = 0
    for mark, length in ((-1, video // 4), (1, video)):
        episode = {name: np.repeat(each, length + 1, 0) for name, each in row.items()}
        episode["action"][:], episode["alive"][-1] = mark, False
        learner.remember(episode)

    batch = learner.sample(0, np.random.default_rng(0))
    targets = td_targets(batch, torch.zeros(512), torch.zeros(512), settings)
    is_early = batch.actions[:, 0] < 0
    # A point a decision for ever is worth 2, and half of that a decision before.
    assert {*targets[~batch.alive & is_early].tolist()} == {-2}
    assert {*targets[~batch.alive & ~is_early].tolist()} == {late}
    assert not targets[batch.alive].any()
