"""Footage of another shape than the simulator's, and footage that has lost frames."""

import math
from fractions import Fraction

import av
import gymnasium
import numpy as np
import pytest
import torch
import toy
from PIL import Image

import crossmimic
from crossmimic.algorithms.eb_laifo.config import resolve
from crossmimic.algorithms.eb_laifo.videos import ExpertVideos, read_videos
from crossmimic.core.online_settings import Framing
from crossmimic.data import video
from crossmimic.data.footage import Footage
from crossmimic.data.framing import Box, find_box
from crossmimic.data.gaps import unbroken_spans
from crossmimic.deploy.graphs import PixelGraph
from crossmimic.envs.scene import make_env
from crossmimic.tools.record import record
from crossmimic.training.rollout import RECORDING_SEEDS

SHAPE = 64, 160


def sliding(lefts, shape=SHAPE):
    """A white square of 12 pixels."""
    frames = np.full((len(lefts), *shape, 3), 40, np.uint8)
    for frame, left in zip(frames, lefts, strict=True):
        frame[26:38, left : left + 12] = 255
    return frames


def white(pictures):
    return np.array([(picture[..., 0] > 150).sum() for picture in pictures])


def footage_of(folder, clips, **framing):
    files = [folder / f"{index}.mp4" for index in range(len(clips))]
    for file, clip in zip(files, clips, strict=True):
        video.write_video(file, clip, 10)
    return Footage(files, 10, 64, Framing(**framing))


@pytest.mark.parametrize("tall", [False, True])
@pytest.mark.parametrize("start", [2, 30, 110])
def test_action_at_one_side_stays_in_the_picture_at_its_scale(tmp_path, start, tall):
    clip = sliding(range(start, start + 36, 2))
    footage = footage_of(tmp_path, [clip.swapaxes(1, 2).copy() if tall else clip])
    assert (white(footage.read(footage.files[0])) == 12 * 12).all()


def test_files_of_one_size_share_a_box_that_holds_all_their_motion(tmp_path):
    footage = footage_of(tmp_path, [sliding(range(4, 80, 4)), sliding(range(76, 148, 4))])
    first, second = ([*footage.read(file)] for file in footage.files)
    assert white(first + second) == pytest.approx((12 * 64 / 155) ** 2, abs=12)
    assert np.abs(first[-1].astype(int) - second[0]).mean() < 1


def test_crop_chooses_among_several_actions(tmp_path):
    clip = np.maximum(sliding(range(2, 38, 2)), sliding(range(110, 146, 2)))
    footage = footage_of(tmp_path, [clip], crop=(96, 0, 64, 64))
    expected = [each.displayed()[:, 96:] for each in video.decode(footage.files[0])]
    np.testing.assert_array_equal([*footage.read(footage.files[0])], expected)


def test_noise_and_flicker_do_not_hide_the_action():
    random, clip = np.random.default_rng(0), sliding(range(110, 146, 2))
    spoiled = clip * random.uniform(0.8, 1, (len(clip), 1, 1, 1)) + random.normal(0, 4, clip.shape)
    box = find_box([spoiled.clip(0, 255).astype(np.uint8)], SHAPE, 1)
    assert box.left in range(92, 97) and (box.width, box.height) == (64, 64)


def test_a_moving_camera_keeps_its_centre():
    scene = np.random.default_rng(0).integers(0, 256, (8, 40, 3), np.uint8)
    scene = scene.repeat(8, 0).repeat(8, 1)
    clip = [scene[:, left : left + 160] for left in range(0, 60, 3)]
    assert find_box([clip], SHAPE, 1) == Box(48, 0, 64, 64)


def test_events_at_one_side_stay_in_the_picture(tmp_path):
    import faery

    random, events = np.random.default_rng(0), np.zeros(4000, faery.EVENTS_DTYPE)
    events["t"], events["on"] = np.linspace(0, 10**6, len(events)), True
    events["x"], events["y"] = random.integers((4, 10), (44, 50), (len(events), 2)).T
    faery.file_encoder.events_to_file([events], file := tmp_path / "a.es", SHAPE[::-1])
    changes = [*Footage([file], 10, 64, Framing()).read(file)]
    assert np.sum(changes) == pytest.approx(0.2 * len(events), rel=0.01)


def test_an_oblong_simulator_is_recorded_learned_and_deployed_whole(tmp_path, monkeypatch):
    name, videos = "MountainCarContinuous-v0", tmp_path / "videos"
    record(name, videos, 1, expert="random", size=32, max_steps=16)
    assert crossmimic.open_dataset(videos)[0].observations["camera"].shape == (16, 32, 48, 3)
    env = make_env(name)
    env.reset(seed=RECORDING_SEEDS)
    frame = env.render()
    squeezed = np.array(Image.fromarray(frame).resize((32, 32), Image.Resampling.BOX))
    footage = Footage([*videos.iterdir()], 15, 32, Framing(), 600 / 400)
    assert np.abs(next(footage.read(footage.files[0])) - squeezed.astype(int)).mean() < 3

    brief = {"size": 32, "steps": 2, "short_episode_steps": 2, "action_repeat": 1}
    brief["event_shift"] = 0
    monkeypatch.setattr(gymnasium.spec(name), "max_episode_steps", 4)
    run = crossmimic.imitate(videos, name, tmp_path / "run", preset="smoke", **brief)
    policy, moved = crossmimic.load_policy(run), frame.copy()
    moved[:200, 520:] = 0
    policy.act(frame)
    action = policy.act(moved)
    planes = policy.perceive(frame)
    assert planes[..., 27:].any() and not planes[..., :27].any()
    frames = torch.from_numpy(np.stack([frame] * policy.vision.stack + [moved]))
    assert PixelGraph(policy)(frames)[0].detach().numpy() == pytest.approx(action, abs=1e-5)


def test_square_videos_show_an_oblong_simulators_central_square(toy_videos):
    assert not Footage([toy_videos / "100.mp4"], toy.FPS, 32, Framing(), 1.5).sees_whole


def write_timed(path, numbers, lefts):
    """The frames with these `numbers`, at 30 a second."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 30)
        stream.codec_context.width = stream.codec_context.height = 64
        for number, pixels in zip(numbers, sliding(lefts, (64, 64)), strict=True):
            frame = av.VideoFrame.from_ndarray(pixels)
            frame.pts, frame.time_base = number, Fraction(1, 30)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def test_no_transition_crosses_a_gap(tmp_path):
    numbers = [*range(12), 20, 21, *range(36, 50)]
    file = write_timed(tmp_path / "a.mp4", numbers, numbers)
    settings = resolve("laifo", "smoke", {"action_repeat": 1, "device": "cpu"})
    stored = read_videos([file], Footage([file], 30, 64, settings), settings)
    videos = ExpertVideos(stored, settings)
    assert videos.replay.ages.tolist() == [*range(12), *range(14)]
    assert videos.resumes.tolist() == [12]
    parts = Footage([file], 30, 64, settings).stretches(file)
    lefts = [[int((each[32, :, 0] > 150).argmax()) for each in part] for part in parts]
    assert lefts == [[*range(12)], [20, 21], [*range(36, 50)]]


@pytest.mark.parametrize(
    ("numbers", "lefts"),
    [
        ([*range(10), *range(13, 20), *range(22, 30)], None),
        ([*range(10), *range(40, 50)], range(20)),
    ],
    ids=["a few dropped frames", "a held picture"],
)
def test_what_is_no_gap(tmp_path, numbers, lefts):
    file = write_timed(tmp_path / "a.mp4", numbers, lefts or numbers)
    assert unbroken_spans(file, 30) == [(0, math.inf)]
