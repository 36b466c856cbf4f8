import av
import numpy as np
import pytest

import crossmimic
from crossmimic.envs.scene import make_env
from crossmimic.experiments.tables import TABLES
from crossmimic.tools.record import demonstrator, shipped_expert
from crossmimic.training.rollout import score


def test_the_shipped_walker_expert_walks():
    with make_env("walker-walk") as env:
        assert score(shipped_expert("walker-walk"), env, episodes=10, first_seed=0).mean > 920


@pytest.mark.parametrize(
    ("setting", "solved"),
    [
        ("cartpole-swingup", 850),
        ("cheetah-run", 780),
        ("hopper-stand", 750),
        ("finger-spin", 850),
        ("reacher-easy", 850),
        ("walker-run", 600),
        ("ball_in_cup-catch", 950),
        ("Acrobot", -100),
        ("Hopper", 3000),
        ("Pendulum", -250),
        ("MountainCar", -110),
    ],
)
def test_the_untuned_tasks_experts_solve_them(setting, solved):
    name, expert = TABLES["untuned"].env_of(setting), TABLES["untuned"].settings[setting].expert
    with make_env(name) as env:
        assert score(demonstrator(name, env, expert), env, episodes=10, first_seed=0).mean > solved


@pytest.mark.slow
def test_an_expert_learns_a_users_task_and_can_be_filmed(cli, tmp_path):
    """Of 24, random actions get about 6."""
    run, videos = tmp_path / "expert", tmp_path / "videos"
    flags = "--steps 2200 --random-steps 500 --update-from 500 --noise-steps 1600 --width 64"
    flags += " --action-repeat 1 --update-every 1 --batch 64 --discount 0.9 --no-background"
    cli("train-expert", "--env", "toy:Slide-v0", "--out", run, *flags.split())
    assert crossmimic.evaluate(run).mean > 18

    cli("record", "--env", "toy:Slide-v0", "--expert", run, "--episodes", 2, "--out", videos)
    episodes = crossmimic.open_dataset(videos)
    assert len(episodes) == 2
    for episode in episodes:
        rows, columns = np.nonzero(episode.observations["camera"][-1, ..., 0] > 128)
        assert abs(rows.mean() - 32) < 6 and abs(columns.mean() - 32) < 6


def test_record_writes_ordinary_h264_and_nothing_else(cli, tmp_path):
    cli("record", "--env", "walker-walk", "--look", "full", "--episodes", 1, "--out", tmp_path)
    (file,) = tmp_path.iterdir()
    with av.open(str(file)) as container:
        (stream,) = container.streams
        assert (stream.codec_context.name, stream.codec_context.format.name) == ("h264", "yuv420p")
        assert (stream.frames, stream.average_rate, stream.codec_context.width) == (1000, 40, 64)
    again = cli("record", "--env", "walker-walk", "--episodes", 1, "--out", tmp_path, code=2)
    assert "not an empty folder" in again.err


def test_record_without_an_expert_says_how_to_get_one(cli, tmp_path):
    printed = cli("record", "--env", "fish-swim", "--episodes", 1, "--out", tmp_path, code=2)
    assert "train-expert" in printed.err
