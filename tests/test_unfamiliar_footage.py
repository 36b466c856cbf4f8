"""Labels are guessed only for footage like the robot's, and never across an end or a gap."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from test_video_cotraining import ROBOT, SIDE, SMALL, data, film, wander  # noqa: F401

import crossmimic
from crossmimic.algorithms.egobridge.from_video.footage import _clips
from crossmimic.algorithms.egobridge.from_video.frame_stacks import FrameStacks
from crossmimic.data.chunks import ChunkBatch, ChunkDataset
from crossmimic.data.dataset import Dataset, Stored
from crossmimic.data.video import write_video
from crossmimic.tools.record import record
from crossmimic.training.folder import Run

WALKER = Path(__file__).with_name("walker") / "0.mp4"
NOISE = np.random.default_rng(0).integers(0, 256, (12, SIDE, SIDE, 3), np.uint8)
STILL = film(wander(0)[0][:1].repeat(12, 0), "white", "red", 4)


@pytest.fixture
def robot(data):  # noqa: F811
    return data / "robot"


@pytest.mark.parametrize("frames", [NOISE, STILL, None], ids=["noise", "still", "walker"])
def test_unrelated_footage_is_refused_before_any_training(robot, tmp_path, frames):
    clip = shutil.copy(WALKER, tmp_path / "clip.mp4")
    if frames is not None:
        write_video(clip, frames, 10)
    with pytest.raises(crossmimic.UserError, match=r"unlike anything.*clip\.mp4.*Film the same"):
        crossmimic.cotrain(robot, tmp_path / "run", source=clip, labeller_steps=10**9, **SMALL)
    assert not (tmp_path / "run").exists()


def test_a_stray_clip_is_named_and_left_out(cli, robot, tmp_path, capsys):
    videos = shutil.copytree(robot.with_name("videos"), tmp_path / "videos")
    shutil.copy(WALKER, videos)
    run = crossmimic.cotrain(robot, tmp_path / "run", source=videos, **SMALL)
    said = capsys.readouterr().err
    assert "/0.mp4" in said and "100.mp4" not in said and "labels are guesses" in said
    assert Run.open(run).tensors("inferred")["lengths"].tolist() == [0, 40, 40]
    cli("resume", run, "--steps", 22)


@pytest.mark.slow
def test_the_benchmarks_accept_their_own_videos_and_not_each_others(tmp_path):
    record("pusht", tmp_path / "pusht", 3)
    record("pusht-circle", tmp_path / "circle", 1, look="purple-mirrored", seed=1, format="mp4")
    record("drawer", tmp_path / "drawer", 2, max_steps=150)
    record("drawer-hand", tmp_path / "hand", 1, seed=1, format="mp4")
    for target, own, other in (("pusht", "circle", "hand"), ("drawer", "hand", "circle")):
        options = {"preset": "smoke", "steps": 1, "labeller_steps": 1, "size": 96, "held_out": 0}
        if target == "drawer":
            options["mapping"] = tmp_path / "drawer" / "mapping.toml"
        sources = [tmp_path / own, tmp_path / other]
        with pytest.raises(crossmimic.UserError, match=f"{other} has footage unlike"):
            crossmimic.cotrain(tmp_path / target, tmp_path / "run", source=sources, **options)


def test_the_labellers_windows_stay_in_one_stretch_and_at_its_own_size():
    def stretch(shade):
        frames, nothing = torch.full((8, 224, 224, 3), shade, dtype=torch.uint8), torch.zeros(8, 0)
        mask = torch.arange(8)[:, None] + torch.arange(2) < 8
        return ChunkBatch(frames, nothing, nothing, nothing, mask, nothing)

    moments = FrameStacks(ChunkDataset([map(stretch, (50, 200))], ROBOT), 1, 2, sways=False)
    assert moments.rows.tolist() == [2, 3, 4, 5, 10, 11, 12, 13]
    clips = moments.around(moments.rows, 2)
    assert clips.shape == (8, 5, 96, 96, 3)
    assert [each.unique().tolist() for each in clips] == [[50]] * 4 + [[200]] * 4


def test_a_datasets_pictures_meet_ticks_by_time_and_stop_at_a_gap():
    tenths = np.array([*range(10), *range(23, 33), 50])
    pictures = [np.full((2, 2, 3), each, np.uint8) for each in tenths]
    episode = Stored(
        "walk",
        len(tenths),
        dict,
        lambda _: iter(pictures),
        ["head"],
        timestamps=lambda: tenths / 10,
    )
    dataset = Dataset(Path(), "made up", [episode], 10, {"head": (2, 2)}, {}, (), ())
    shown = [[*clip.at_ticks(5, np.max)] for clip in _clips(dataset, 0, "head")]
    assert shown == [[0, 2, 4, 6, 8], [23, 25, 27, 29, 31]]
