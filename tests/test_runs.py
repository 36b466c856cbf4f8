import base64
import errno
import io
import json
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import toy
from PIL import Image

import crossmimic
from crossmimic.core.files import replacing
from crossmimic.training.folder import Run


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.name != ".lock"}


@pytest.fixture
def run(finished_run, tmp_path):
    return shutil.copytree(finished_run, tmp_path / "moved")


def test_eval_agrees_with_a_plain_gymnasium_loop(cli, run):
    result = json.loads(cli("eval", run, "--episodes", 3, "--seed", 7, "--json").out)
    policy, env, scores, successes = crossmimic.load_policy(run), toy.Slide(), [], []
    for seed in (7, 8, 9):
        env.reset(seed=seed)
        policy.reset()
        steps = [env.step(policy.act(env.render())) for _ in range(toy.STEPS)]
        scores.append(sum(step[1] for step in steps))
        successes.append(steps[-1][4]["is_success"])
    assert result == {
        "episodes": 3,
        "scores": pytest.approx(scores),
        "mean": pytest.approx(np.mean(scores)),
        "success": np.mean(successes),
        "refused": 0,
    }


def test_a_policy_loads_from_two_files_without_a_simulator(finished_run, tmp_path):
    for name in ("config.json", "policy.safetensors"):
        shutil.copy(finished_run / name, tmp_path)
    program = f"""
import sys
sys.modules.update(mujoco=None, dm_control=None, gymnasium=None, av=None, pymunk=None)
import crossmimic, numpy
policy = crossmimic.load_policy({str(tmp_path)!r})
print(policy.act(numpy.full((480, 640, 3), 99, "uint8")).shape)"""
    assert subprocess.check_output([sys.executable, "-c", program]).strip() == b"(2,)"


def test_a_policy_refuses_what_is_not_a_frame(finished_run):
    with pytest.raises(crossmimic.UserError, match="uint8 RGB"):
        crossmimic.load_policy(finished_run).act(np.zeros(24))


def test_ctrl_c_saves_and_resume_finishes_without_the_videos(cli, toy_videos, tmp_path):
    videos, run = shutil.copytree(toy_videos, tmp_path / "videos"), tmp_path / "run"
    command = [sys.executable, "-m", "crossmimic", "imitate", "--videos", videos, "--out", run]
    command += ["--env", "toy:Slide-v0", "--preset", "smoke", "--size", "32", "--steps", "480"]
    command += ["--eval-every", "80"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, cwd=Path(__file__).parent) as process:
        next(line for line in process.stderr if line.startswith(b"step"))
        process.send_signal(signal.SIGINT)
        assert b"crossmimic resume" in process.stderr.read()
    assert process.returncode == 130
    stopped = Run.open(run).tensors("checkpoint")
    assert 0 < stopped["steps"] < 480

    shutil.rmtree(videos)
    cli("resume", run)
    assert [row["step"] for row in Run.open(run).metrics()] == list(range(80, 481, 80))
    kept = stopped["learner"]["replay"]["columns"]["planes"]
    now = Run.open(run).tensors("checkpoint")["learner"]["replay"]["columns"]["planes"]
    assert torch.equal(now[: len(kept)], kept)


def test_resuming_a_finished_run_restores_all_that_was_saved(cli, run):
    before = Run.open(run).tensors("checkpoint")["learner"]
    cli("resume", run)
    after = Run.open(run).tensors("checkpoint")["learner"]
    torch.testing.assert_close(after, before, rtol=0, atol=0)


def test_a_run_can_be_extended_and_not_shortened(cli, run):
    assert "trained for" in cli("resume", run, "--steps", 10, code=2).err
    cli("resume", run, "--steps", 400)
    assert Run.open(run).metrics()[-1]["step"] == 400


def test_resume_keeps_a_policy_whose_checkpoint_is_gone(cli, run):
    (run / "checkpoint.safetensors").unlink()
    before = contents(run)
    assert "no checkpoint" in cli("resume", run, code=2).err and contents(run) == before


def test_eval_repeats_with_noisy_events(smoke, tmp_path):
    run = smoke(tmp_path / "run", event_noise=0.1)
    first = crossmimic.evaluate(run).scores
    torch.rand(1)
    assert crossmimic.evaluate(run).scores == first


def test_a_runs_rollout_is_not_taken_for_a_demonstration(run, toy_videos):
    shutil.copy(toy_videos / "100.mp4", run.parent)
    assert (run / "rollout.mp4").exists() and len(crossmimic.open_dataset(run.parent)) == 1


def test_an_existing_run_is_left_alone(cli, run, toy_videos):
    before = contents(run)
    error = cli("imitate", "--videos", toy_videos, "--env", "walker-walk", "--out", run, code=2).err
    assert "crossmimic resume" in error and contents(run) == before


def test_two_processes_cannot_train_one_run(cli, run):
    with Run.open(run).locked():
        assert "another process" in cli("resume", run, code=2).err


@pytest.mark.parametrize(
    ("name", "command"),
    [("config.json", "eval"), ("policy.safetensors", "eval"), ("checkpoint.safetensors", "resume")],
)
def test_a_cut_file_is_named(cli, run, name, command):
    (run / name).write_bytes((run / name).read_bytes()[:100])
    assert f"{name} is damaged" in cli(command, run, code=2).err


def test_a_config_that_an_editor_saved_again_reads_the_same(run):
    before, file = Run.open(run).config, run / "config.json"
    file.write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert Run.open(run).config == before


def test_a_newer_format_is_refused(cli, run):
    (run / "config.json").write_text('{"format_version": 99}')
    assert "newer crossmimic" in cli("eval", run, code=2).err


def test_a_policy_is_not_played_in_another_body(cli, run):
    assert "2 actions" in cli("eval", run, "--env", "walker-walk", code=2).err


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "file").write_text("old")
    with (
        pytest.raises(crossmimic.UserError, match="free space"),
        replacing(tmp_path / "file") as draft,
    ):
        draft.write_text("half")
        raise OSError(errno.ENOSPC, "disk full")
    assert contents(tmp_path) == {"file": b"old"}


def test_the_report_stands_alone_and_keeps_names_as_text(cli, finished_run, tmp_path):
    run = shutil.copytree(finished_run, tmp_path / "<script>$^$")
    cli("report", run, shutil.copytree(finished_run, tmp_path / "other"))
    page = (run / "report.html").read_text()
    assert "<script>" not in page and "&lt;script&gt;" in page
    sources = re.findall(r'(?:src|href)="([^";]*);?([^"]*)"', page)
    kinds = [kind.removeprefix("data:") for kind, _ in sources]
    assert kinds == ["video/mp4", "image/webp", "image/webp", "image/png", "image/png"]
    clip = Image.open(io.BytesIO(base64.b64decode(sources[1][1].removeprefix("base64,"))))
    assert clip.size == (64, 32) and clip.n_frames > 1
