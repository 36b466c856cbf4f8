"""Framing videos, and what `inspect --env` says of spoiled ones."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from crossmimic.algorithms.eb_laifo.advice import advise
from crossmimic.algorithms.eb_laifo.resemblance import match, measure
from crossmimic.core.online_settings import Framing, VisionSettings
from crossmimic.data.footage import Footage
from crossmimic.data.video import decode, resample, write_video
from crossmimic.envs.scene import make_env
from crossmimic.tools.record import demonstrator
from crossmimic.training.rollout import play


def filmed(expert, seeds):
    with make_env("walker-walk") as env:
        policy = demonstrator("walker-walk", env, expert)
        return [play(policy, env, seed, film_size=64, steps=300).frames for seed in seeds]


@pytest.fixture(scope="module")
def videos():
    """The shipped expert in the `full` look. Stored, since its gait depends on the processor."""
    files = sorted(Path(__file__).with_name("walker").glob("*.mp4"))
    return [[frame.displayed() for frame in decode(file)] for file in files]


@pytest.fixture(scope="module")
def simulator():
    return {
        skilled: measure([clip[::2] for clip in filmed(who, seeds)], VisionSettings())
        for skilled, who, seeds in ((True, None, range(3)), (False, "random", range(10)))
    }


def moved(frame, zoom=1, right=0, down=0):
    padded, corner = np.pad(frame, ((32, 32), (32, 32), (0, 0)), "edge"), 64 - 32 / zoom
    affine = 1 / zoom, 0, corner - right, 0, 1 / zoom, corner - down
    return np.array(Image.fromarray(padded).transform((64, 64), Image.AFFINE, affine, 2))


def scaled(frame, gain=1, noise=0):
    return (frame * gain + noise).clip(0, 255).astype(np.uint8)


SPOILERS = {
    "Another scale": lambda frame, _: moved(frame, zoom=0.55),
    "to the right": lambda frame, _: moved(frame, right=14),
    "mirrored": lambda frame, _: frame[:, ::-1],
    "shakes": lambda frame, random: moved(frame, 1, *random.normal(0, 0.7, 2)),
    "Noise": lambda frame, random: scaled(frame, noise=random.normal(0, 6, (64, 64, 1))),
    "flickers": lambda frame, random: scaled(frame, gain=random.uniform(0.9, 1.1)),
}


def warnings(clips, simulator, skilled):
    traits = measure(clips, VisionSettings())
    return advise(traits, simulator[skilled], match(traits, simulator[skilled], skilled=skilled))


@pytest.mark.parametrize("skilled", [True, False])
def test_good_videos_in_another_look_draw_no_warning(videos, simulator, skilled):
    assert warnings([clip[::2] for clip in videos], simulator, skilled) == []


@pytest.mark.parametrize("skilled", [True, False])
@pytest.mark.parametrize("fault", SPOILERS)
def test_each_fault_draws_its_own_warning(videos, simulator, fault, skilled):
    random = np.random.default_rng(0)
    clips = [[SPOILERS[fault](frame, random) for frame in clip[::2]] for clip in videos]
    # Random actions go no way in particular, so they cannot tell a mirror image.
    expected = [] if fault == "mirrored" and not skilled else [True]
    assert [fault in each for each in warnings(clips, simulator, skilled)] == expected


@pytest.mark.parametrize("skilled", [True, False])
@pytest.mark.parametrize("stride", [1, 4])
def test_another_speed_draws_a_warning(videos, simulator, stride, skilled):
    (warning,) = warnings([clip[::stride] for clip in videos], simulator, skilled)
    assert "Another speed" in warning
    assert ("try --speed" in warning) == skilled, "only an expert shows the true pace"


@pytest.mark.slow
def test_flags_mend_what_inspect_warns_of(inspected, videos, tmp_path):
    random = np.random.default_rng(0)
    for index, clip in enumerate(videos):
        wide = (np.pad(frame, ((0, 0), (0, 32), (0, 0)), "edge")[:, ::-1] for frame in clip)
        frames = (SPOILERS["flickers"](frame, random) for frame in wide)
        write_video(tmp_path / "videos" / f"{index}.mp4", frames, 20)
    asked = tmp_path / "videos", "--env", "walker-walk", "--out"
    assert len(inspected(*asked, tmp_path / "a.mp4")["warnings"]) >= 2
    flags = "--crop", 32, 0, 64, 64, "--mirror", "--speed", 2, "--deflicker"
    mended = inspected(*asked, tmp_path / "b.mp4", *flags)
    assert mended["warnings"] == [] and mended["comparison"]["likeness"] > 0.9
    assert next(decode(tmp_path / "b.mp4")).displayed().shape == (256, 1024, 3)


def test_trimming_and_retiming_pick_the_right_frames(toy_videos):
    file = toy_videos / "100.mp4"
    found = [*Footage([file], 10, 32, Framing(trim=(0.3, 1.1), speed=2)).read(file)]
    np.testing.assert_array_equal(found, [*resample(file, 10, 32)][3:12:2])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--crop", 20, 0, 20, 20), "32 wide"),
        (("--crop", 0, 0, 0, 20), "crop"),
        (("--trim", 2, 1), "after the start"),
        (("--trim", 50, 60), "--trim"),
    ],
)
def test_bad_framing_is_refused_before_training(cli, toy_videos, tmp_path, flags, message):
    asked = "--videos", toy_videos, "--env", "toy:Slide-v0", "--out", tmp_path / "run"
    assert message in cli("imitate", *asked, *flags, code=2).err
    assert not (tmp_path / "run").exists()


def test_framing_without_a_simulator_is_not_silently_ignored(cli, toy_videos):
    assert "Add --env" in cli("inspect", toy_videos, "--mirror", code=2).err
