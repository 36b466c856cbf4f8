"""What helps a beginner to its first success: progress, the best episodes, and smooth noise."""

import numpy as np
import pytest
import torch

from crossmimic.core.settings import VisionSettings
from crossmimic.data import planes
from crossmimic.data.replay import Replay
from crossmimic.imitation.best_episodes import KEPT, BestEpisodes
from crossmimic.imitation.progress import ProgressReward
from crossmimic.nn.perception import PERCEPTIONS
from crossmimic.run.folder import Run
from crossmimic.run.watching import watch

ACROSS = [(14, column) for column in range(2, 26, 2)]


def seen(places, perception, ground=200, square=40):
    frames = np.full((len(places), 32, 32, 3), ground, np.uint8)
    for frame, (row, column) in zip(frames, places, strict=True):
        frame[row : row + 4, column : column + 4] = square
    vision = VisionSettings(perception=perception, size=32, event_shift=1)
    return planes.pack(np.concatenate([*watch(frames, vision)]), PERCEPTIONS[perception].bits)


@pytest.mark.parametrize(("perception", "look"), [("events", (60, 220)), ("rgb", (200, 40))])
def test_progress_rises_along_the_video_and_falls_beside_it(perception, look):
    """With events, even where the contrast is inverted."""
    videos = Replay(len(ACROSS))
    videos.add({"planes": seen(ACROSS, perception)})
    reward = ProgressReward(videos, PERCEPTIONS[perception].bits)
    along = reward(seen(ACROSS, perception, *look))
    beside = reward(seen([(row - 10, column) for row, column in ACROSS], perception, *look))
    assert (np.diff(along) > -0.01).all() and along[-1] > along[0] + 0.3
    assert (beside < along).all()


def test_the_best_episodes_are_the_highest_that_the_replay_still_holds():
    replay, random = Replay(200), np.random.default_rng(0)
    best, scores = BestEpisodes(replay), [1000, *random.permutation(50)]
    for score in scores:
        replay.add({"score": np.full(4, score)})
        best.consider(score, 4)
    windows = replay.windows(best.draw(2000, random), 1)
    drawn = set(replay.take("score", windows.rows).flatten().tolist())
    assert windows.mask.all() and drawn <= set(range(50 - KEPT - 1, 50)) and len(drawn) >= KEPT - 1


@pytest.mark.parametrize("memory", [0, 0.8])
def test_noise_has_the_memory_and_the_spread_that_are_asked(smoke, tmp_path, memory):
    quiet = {"noise_start": 0.1, "noise_end": 0.1, "random_steps": 0, "update_from": 600}
    weights = {"steps": 600, "eval_every": 600, "action_repeat": 1, **quiet}
    actions = []
    for name, changes in (("noisy", {}), ("calm", {"noise_start": 0, "noise_end": 0})):
        run = smoke(
            tmp_path / name,
            noise_memory=memory,
            event_threshold=100,
            teacher_share=0,
            **weights | changes,
        )
        stored = Run.open(run).tensors("checkpoint")["learner"]["replay"]
        actions.append(stored["columns"]["action"][stored["ages"] > 0])
    noise = actions[0] - actions[1]
    likeness = torch.corrcoef(torch.stack([noise[1:].flatten(), noise[:-1].flatten()]))[0, 1]
    assert (float(likeness), float(10 * noise.std())) == pytest.approx((memory, 1), abs=0.12)
