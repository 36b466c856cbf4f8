"""What helps a beginner to its first success: progress, the best episodes, and smooth noise."""

import numpy as np
import pytest
import torch
import toy

import crossmimic
from crossmimic.algorithms.eb_laifo.best_episodes import KEPT, BestEpisodes
from crossmimic.algorithms.eb_laifo.progress import ProgressReward
from crossmimic.core.online_settings import VisionSettings
from crossmimic.core.types import Body, Episode, unnamed
from crossmimic.data import packed_frames
from crossmimic.data.lerobot.info import STATE
from crossmimic.data.lerobot.writer import write_lerobot
from crossmimic.data.replay import Replay
from crossmimic.envs.scene import make_env
from crossmimic.models.perception import PERCEPTIONS
from crossmimic.training.folder import Run
from crossmimic.training.rollout import play
from crossmimic.training.watching import watch

ACROSS = [(14, column) for column in range(2, 26, 2)]


def seen(places, perception, ground=200, square=40):
    frames = np.full((len(places), 32, 32, 3), ground, np.uint8)
    for frame, (row, column) in zip(frames, places, strict=True):
        frame[row : row + 4, column : column + 4] = square
    vision = VisionSettings(perception=perception, size=32, event_shift=1)
    return packed_frames.pack(
        np.concatenate([*watch(frames, vision)]), PERCEPTIONS[perception].bits
    )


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
    windows = replay.transitions(best.draw(2000, random), 1)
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
            teacher_weight=0,
            **weights | changes,
        )
        stored = Run.open(run).tensors("checkpoint")["learner"]["replay"]
        actions.append(stored["columns"]["action"][stored["ages"] > 0])
    noise = actions[0] - actions[1]
    likeness = torch.corrcoef(torch.stack([noise[1:].flatten(), noise[:-1].flatten()]))[0, 1]
    assert (float(likeness), float(10 * noise.std())) == pytest.approx((memory, 1), abs=0.12)


@pytest.mark.slow
def test_a_cloned_policy_gives_imitation_a_warm_start(cli, smoke, toy_videos, tmp_path):
    """Of 24, random actions get about 6 and the scripted expert 23."""
    with make_env("toy:Slide-v0") as env:
        played = [play(toy.ScriptedExpert(), env, seed, film_size=32) for seed in range(30)]
    episodes = [
        Episode(
            np.arange(len(each.frames)) / toy.FPS,
            {"observation.image": np.stack(each.frames), STATE: np.stack(each.observations)},
            np.stack(each.actions),
        )
        for each in played
    ]
    body = Body("slide", unnamed(2), unnamed(episodes[0].observations[STATE].shape[1]))
    write_lerobot(tmp_path / "data", episodes, fps=toy.FPS, body=body, task="Slide.")
    network = {"size": 32, "horizon": 4, "executed": 1, "width": 32, "warmup_steps": 10}
    cloned = crossmimic.cotrain(
        tmp_path / "data",
        tmp_path / "cloned",
        preset="smoke",
        steps=200,
        eval_every=200,
        batch=32,
        **network,
    )
    chosen = {"steps": 200, "action_repeat": 1, "update_every": 1, "batch": 32}
    chosen |= {"sensors": "observation", "learning_rate": 3e-3}
    warm = crossmimic.evaluate(smoke(tmp_path / "run", init=cloned, **chosen), episodes=20).mean
    alone = crossmimic.evaluate(smoke(tmp_path / "alone", **chosen), episodes=20).mean
    assert warm > max(16, alone + 4)

    asked = "--videos", toy_videos, "--env", "walker-walk", "--out", tmp_path / "other"
    assert "has 2 actions" in cli("imitate", *asked, "--init", cloned, code=2).err
    assert not (tmp_path / "other").exists()
