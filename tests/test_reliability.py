"""Whatever befalls a run, it says so, ends, and keeps its last good checkpoint."""

import errno
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import kills
import numpy as np
import psutil
import pytest
import torch
import toy

import crossmimic
from crossmimic.algorithms.eb_laifo.learner import ImitationLearner
from crossmimic.data.video import write_video
from crossmimic.training import room
from crossmimic.training.folder import Run


@pytest.fixture
def commands(toy_videos, pusht_data):
    imitate = "imitate", "--videos", toy_videos, "--env", "toy:Slide-v0", "--size", 32
    cotrain = "cotrain", "--target", pusht_data["pusht"], "--source", pusht_data["pusht-circle"]
    cotrain += "--method", "egobridge"
    return {each[0]: (*each, "--preset", "smoke") for each in (imitate, cotrain)}


@pytest.fixture
def run(finished_run, tmp_path):
    return shutil.copytree(finished_run, tmp_path / "run")


def saved(run):
    return {file.name: file.read_bytes() for file in run.glob("*.safetensors")}


def assert_same_weights(one, other):
    torch.testing.assert_close(kills.weights(one), kills.weights(other), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("route", "steps", "flags"),
    [
        ("imitate", 320, "--update-from 8 --progress-share 0.5 --best-share 0.5"),
        pytest.param("cotrain", 60, "--alignment-start 0", marks=pytest.mark.slow),
    ],
)
def test_a_killed_run_resumes_to_the_same_weights(cli, commands, tmp_path, route, steps, flags):
    command = *commands[route], *flags.split(), "--steps", steps, "--eval-every", steps // 2
    cli(*command, "--out", tmp_path / "unbroken")
    command += "--save-seconds", 0
    kills.train_with_kills(command, tmp_path / "broken", random.Random(0), kills=3, longest=0.1)
    assert_same_weights(tmp_path / "broken", tmp_path / "unbroken")
    assert [row["step"] for row in Run.open(tmp_path / "broken").metrics()] == [steps // 2, steps]
    assert not [*(tmp_path / "broken").glob(".*safetensors")]


def test_a_run_that_is_killed_as_it_is_created_can_start_again(smoke, run):
    for file in run.iterdir():
        if file.name not in (".lock", "videos.safetensors"):
            file.unlink()
    (run / "notes.txt").write_text("mine")
    with pytest.raises(crossmimic.UserError, match="not an empty folder"):
        smoke(run)
    (run / "notes.txt").unlink()
    assert Run.open(smoke(run)).metrics()[-1]["step"] == 200


@pytest.mark.slow
def test_workers_change_nothing_and_outlive_neither_a_signal_nor_each_other(
    cli, smoke, commands, tmp_path
):
    """A scheduler's SIGTERM reaches every process. Then a worker dies. Then all goes well."""
    run, flags = tmp_path / "run", ("--steps", 800, "--simulators", 2)

    def interrupt(arguments, blow):
        command = [sys.executable, "-m", "crossmimic", *map(str, arguments)]
        with subprocess.Popen(command, stderr=subprocess.PIPE, cwd=Path(__file__).parent) as it:
            next(line for line in it.stderr if line.startswith(b"step"))
            children = psutil.Process(it.pid).children()
            workers = [each for each in children if "popen_loky" in " ".join(each.cmdline())]
            assert len(workers) == 3
            blow(it, workers)
            said = it.communicate(timeout=60)[1].decode()
        assert not psutil.wait_procs(workers, 10)[1] and "Traceback" not in said
        return it.returncode, said

    code, said = interrupt(
        [*commands["imitate"], *flags, "--background", "--out", run],
        lambda parent, workers: [each.send_signal(signal.SIGTERM) for each in (parent, *workers)],
    )
    assert code == 143 and "crossmimic resume" in said
    code, said = interrupt(["resume", run], lambda _, workers: [each.kill() for each in workers])
    assert code == 2 and "worker process died" in said and "crossmimic resume" in said

    opened = Run.open(run)
    opened.config.settings["background"] = False
    opened.save_config()
    cli("resume", run)
    assert_same_weights(run, smoke(tmp_path / "unbroken", steps=800, simulators=2))


def test_an_environment_that_raises_is_named_and_the_run_goes_on_once_it_is_mended(
    cli, commands, finished_run, tmp_path, monkeypatch
):
    steps, step = iter(range(150)), toy.Slide.step

    def failing(self, action):
        if next(steps, None) is None:
            raise RuntimeError("the cable came loose")
        return step(self, action)

    with monkeypatch.context() as patch:
        patch.setattr(toy.Slide, "step", failing)
        error = cli(*commands["imitate"], "--out", tmp_path / "run", code=2).err
    assert "test_reliability.py, line" in error and "the cable came loose" in error
    assert Run.open(tmp_path / "run").tensors("checkpoint")["steps"] > 40
    cli("resume", tmp_path / "run")
    assert_same_weights(tmp_path / "run", finished_run)


@pytest.mark.parametrize(
    "spoil",
    [lambda total: total * torch.nan, lambda total: total + (0 * total).abs().sqrt()],
    ids=["loss", "gradient"],
)
def test_nan_never_reaches_a_checkpoint(cli, run, monkeypatch, spoil):
    before, losses = saved(run), ImitationLearner.losses

    def spoiled(*arguments):
        total, metrics = losses(*arguments)
        return spoil(total), metrics

    monkeypatch.setattr(ImitationLearner, "losses", spoiled)
    assert "diverged" in cli("resume", run, "--steps", 202, code=2).err and saved(run) == before


def test_cotraining_that_diverges_says_so(cli, commands, tmp_path):
    flags = "--learning-rate", 1e12, "--steps", 60, "--eval-every", 60, "--alignment-start", 0
    assert "diverged" in cli(*commands["cotrain"], *flags, "--out", tmp_path / "run", code=2).err


@contextmanager
def files_of_at_most(size):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


def test_a_disk_that_fills_up_leaves_the_checkpoint(cli, run):
    before = saved(run)
    with files_of_at_most(100_000):
        error = cli("resume", run, "--steps", 220, code=2).err
    assert "checkpoint.safetensors" in error and "free space" in error and saved(run) == before
    cli("resume", run)
    assert Run.open(run).metrics()[-1]["step"] == 220


def test_a_temporary_folder_that_fills_up_is_named(cli, commands, tmp_path):
    with files_of_at_most(100_000):
        assert "TMPDIR" in cli(*commands["cotrain"], "--out", tmp_path / "run", code=2).err


def test_a_read_only_run_is_not_trained_and_still_acts(cli, run, monkeypatch):
    """Permissions do not bind root, so the refusal is that of a read-only disk."""
    before, open_file = saved(run), os.open

    def read_only(path, flags, *more, **options):
        if str(run) in str(path) and flags & (os.O_WRONLY | os.O_RDWR):
            raise OSError(errno.EROFS, os.strerror(errno.EROFS), str(path))
        return open_file(path, flags, *more, **options)

    monkeypatch.setattr(os, "open", read_only)
    for command in ("resume", "report"):
        assert "Read-only" in (error := cli(command, run, code=2).err) and "Cannot write" in error
    assert "Return" in cli("eval", run).out and saved(run) == before


def test_two_commands_cannot_start_one_run(cli, commands, tmp_path):
    with Run(tmp_path, None).locked():
        assert "another process" in cli(*commands["imitate"], "--out", tmp_path, code=2).err


@pytest.mark.parametrize(
    ("route", "flags", "cause"),
    [
        ("imitate", "--size 256 --steps 100000000 --replay-steps 100000000", "GB for the replay"),
    ],
)
def test_a_run_that_cannot_fit_is_refused(
    cli, commands, tmp_path, monkeypatch, route, flags, cause
):
    monkeypatch.setattr(room, "memory_limit", lambda: 16 * 10**9)
    error = cli(*commands[route], *flags.split(), "--out", tmp_path / "run", code=2).err
    assert cause in error and "has 16.0 GB" in error and not any(tmp_path.iterdir())


def test_a_disk_too_small_for_the_checkpoints_is_refused(cli, commands, tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert "checkpoints need" in cli(*commands["imitate"], "--out", tmp_path / "run", code=2).err


@pytest.mark.skipif(sys.platform != "linux", reason="control groups are Linux's")
def test_a_containers_limit_counts(tmp_path, monkeypatch):
    (tmp_path / "memory.max").write_text("1234\n")
    monkeypatch.setattr(room, "_CGROUPS", tmp_path)
    assert room.memory_limit() == 1234


def test_a_picture_past_the_limit_is_refused(cli, tmp_path):
    write_video(tmp_path / "wide.mp4", np.zeros((2, 16, 8200, 3), np.uint8), 10)
    error = cli("events", tmp_path / "wide.mp4", "--out", tmp_path / "out.mp4", code=2).err
    assert "8200 by 16" in error and "8192" in error
