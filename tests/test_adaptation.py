"""What `imitate` measures, and the settings that follow from it."""

import numpy as np
import pytest
import torch
import toy
from gymnasium.spaces import Box
from scipy import stats

import crossmimic
from crossmimic.algorithms.eb_laifo import monitor
from crossmimic.algorithms.eb_laifo.adaptation import polarity
from crossmimic.algorithms.eb_laifo.background import swap_background
from crossmimic.data.packed_frames import pack
from crossmimic.data.replay import Replay
from crossmimic.data.video import write_video
from crossmimic.envs.scene import make_env
from crossmimic.training.folder import Run
from crossmimic.training.rollout import play


def filmed(folder, fps=toy.FPS, change=np.asarray):
    for seed in range(4):
        frames = play(toy.ScriptedExpert(), make_env("toy:Slide-v0"), seed, film_size=32).frames
        write_video(folder / f"{seed}.mp4", map(change, frames), fps, crf=0)
    return folder


def chosen(videos, out, rate=toy.FPS, render=toy.Slide.render, kind=toy.Slide, **given):
    metadata = toy.Slide.metadata | {"render_fps": rate}
    env = type("Own", (kind,), {"metadata": metadata, "render": render})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("crossmimic.algorithms.eb_laifo.train.continue_imitation", lambda *_: None)
        return Run.open(crossmimic.imitate(videos, env, out, size=32, **given)).config.settings


@pytest.mark.parametrize(
    ("rate", "fps", "repeat"), [(10, 10, 1), (40, 40, 2), (500, 125, 4), (30, 10, 3)]
)
def test_decisions_follow_the_simulators_rate_and_the_videos(tmp_path, rate, fps, repeat):
    settings = chosen(filmed(tmp_path / "videos", fps), tmp_path / "run", rate)
    assert (settings["action_repeat"], settings["random_steps"]) == (repeat, 1500 * repeat)


def test_clean_footage_keeps_the_papers_events_and_flags_win(toy_videos, tmp_path):
    settings = chosen(toy_videos, tmp_path / "a")
    assert (settings["event_threshold"], settings["perception"]) == (0.15, "events")
    assert settings["event_shift"] == 1
    given = {"event_shift": 0, "action_repeat": 3, "steps": 7}
    assert given.items() <= chosen(toy_videos, tmp_path / "b", **given).items()


@pytest.mark.parametrize(("moving", "shift"), [(20, 0), (5, 1)])
def test_a_moving_camera_is_shifted_only_if_the_videos_come_to_rest(tmp_path, moving, shift):
    ground = np.random.default_rng(0).integers(0, 255, (32, 32, 3), np.uint8)

    def follow(self):
        return np.roll(ground, np.round(20 * self.position).astype(int), (0, 1))

    stripes = ground[:1].repeat(32, 0)
    frames = (np.roll(stripes, min(step, moving), 1) for step in range(20))
    write_video(tmp_path / "videos/0.mp4", frames, toy.FPS, crf=0)
    settings = chosen(tmp_path / "videos", tmp_path / "run", render=follow)
    assert (settings["event_shift"], settings["swap_background"]) == (shift, False)
    assert bool(settings["restart_share"]) == bool(shift)


def test_a_dark_floor_that_bobs_is_not_taken_for_the_body():
    clip = np.full((8, 64, 64, 3), 120, np.uint8)
    for step, frame in enumerate(clip):
        frame[45 + step : 49 + step], frame[10:40, 20 + step : 23 + step] = 10, 230
    assert polarity([clip]) > 0.5 > -0.5 > polarity([np.invert(clip)])


def test_a_body_with_many_actions_gets_the_aids_for_rare_successes(toy_videos, tmp_path):
    class Hand(toy.Slide):
        action_space = Box(-1, 1, (24,))

        def move(self, action):
            return action[:2]

    few, many = chosen(toy_videos, tmp_path / "a"), chosen(toy_videos, tmp_path / "b", kind=Hand)
    assert few["progress_share"] == few["noise_memory"] == 0
    assert many["progress_share"] > 0 and many["noise_memory"] > 0
    assert many["steps"] < few["steps"] and many["update_every"] < few["update_every"]


def test_the_threshold_rises_above_the_footages_noise(tmp_path):
    random = np.random.default_rng(0)

    def noisy(frame):
        gain = np.exp(random.normal(0, 0.15 / 2**0.5, (32, 32, 1)))
        return ((frame // 2 + 60) * gain).clip(0, 255).astype(np.uint8)

    threshold = chosen(filmed(tmp_path / "videos", change=noisy), tmp_path / "run")[
        "event_threshold"
    ]
    assert threshold == pytest.approx(3 * 0.15, rel=0.25)


@pytest.mark.parametrize(("preset", "perception"), [("fast", "motion"), ("paper", "events")])
def test_inverted_contrast_is_seen_through(tmp_path, preset, perception):
    videos = filmed(tmp_path / "videos", change=np.invert)
    assert chosen(videos, tmp_path / "run", preset=preset)["perception"] == perception


def test_the_videos_get_the_simulators_background_and_keep_their_body():
    def replay(wall, held):
        """A dot starts at (0, 0), and then rests at `held` or wanders."""
        episodes = Replay(200)
        for _ in range(10):
            planes = np.zeros((20, 1, 32, 32), np.int8)
            planes[:, 0, wall] = -1
            planes[range(20), 0, 0, [0, *([held] * 19 if held else range(1, 20))]] = 1
            episodes.add({"planes": pack(planes, 2)})
        return episodes.snapshot()

    videos = replay(wall=9, held=25)
    swap_background(videos, replay(wall=12, held=None))
    assert videos["columns"]["planes"].equal(replay(wall=12, held=25)["columns"]["planes"])


def test_the_energy_distance_is_scipys():
    a, b = np.random.default_rng(0).normal([[0], [1]], 1, (2, 50))
    found = monitor.energy_distance(torch.tensor(a)[:, None], torch.tensor(b)[:, None])
    assert found == pytest.approx(stats.energy_distance(a, b) ** 2)


@pytest.mark.slow
def test_a_run_that_does_not_learn_says_so_once(smoke, tmp_path, monkeypatch):
    monkeypatch.setattr(monitor, "_RECENT_ROWS", 200)
    run = smoke(tmp_path, steps=800, eval_every=200, random_steps=800, update_from=790)
    rows = Run.open(run).metrics()
    assert rows[-1]["motion_gap"] > 0.5
    assert sum(each.startswith(monitor.STALLED) for row in rows for each in row["warnings"]) == 1
    assert (run / "stalled.png").exists()
