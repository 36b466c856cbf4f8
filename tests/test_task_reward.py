"""Imitation with the task's own reward and the robot's own sensors."""

import re
import runpy
import shlex
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import toy
from test_imitation import same_weights

import crossmimic
from crossmimic.algorithms.eb_laifo.config import resolve
from crossmimic.algorithms.eb_laifo.explorer import PixelExplorer
from crossmimic.algorithms.eb_laifo.learner import td_targets
from crossmimic.data.video import write_video
from crossmimic.envs.scene import make_env
from crossmimic.envs.simulator import Simulator
from crossmimic.training.folder import Run

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
def test_a_blind_policy_learns_from_its_sensors_and_the_tasks_reward(smoke, tmp_path):
    """No change of brightness reaches the threshold. Of 24, random actions get about 6."""
    settings = {"steps": 800, "random_steps": 200, "update_from": 200, "noise_steps": 500}
    settings |= {"action_repeat": 1, "update_every": 1, "discount": 0.8, "batch": 32}
    blind = {"event_threshold": 100, "sensors": "observation", "saturation_weight": 1}
    run = smoke(tmp_path / "run", method="task-only", **settings, **blind, learning_rate=3e-3)
    assert crossmimic.evaluate(run, episodes=20).mean > 17


@pytest.mark.parametrize("switches", [{}, {"state_critics": False, "state_weight": 0}])
def test_the_control_learns_nothing_from_the_videos(smoke, toy_videos, tmp_path, switches):
    for index, _ in enumerate(toy_videos.iterdir()):
        noise = np.random.default_rng(index).integers(256, size=(toy.STEPS, 32, 32, 3))
        write_video(tmp_path / "noise" / f"{index}.mp4", noise.astype(np.uint8), toy.FPS)
    chosen = {"method": "task-only", "sensors": "observation", "steps": 100, **switches}
    usual = smoke(tmp_path / "usual", **chosen)
    assert same_weights(usual, smoke(tmp_path / "other", videos=tmp_path / "noise", **chosen))
    assert not same_weights(usual, smoke(tmp_path / "opposite", "SlideOpposite", **chosen))


def test_a_reward_may_be_a_flag_in_the_info(smoke, tmp_path):
    run = smoke(tmp_path / "run", task_reward="is_success", action_repeat=1)
    stored = Run.open(run).tensors("checkpoint")["learner"]["replay"]
    columns, moved = stored["columns"], stored["ages"] > 0
    inside = (columns["state"].norm(dim=1) < 0.3).float()
    assert columns["reward"][moved].equal(inside[moved]) and inside.any()


def test_an_ending_stops_the_tasks_reward_and_not_the_learned_one():
    settings = resolve("eb-laifo", "smoke", {"discount": 0.5, "n_step": 2, "video_weight": 3})
    task = torch.tensor([[1.0, 8], [1, 8]])
    mask, alive = torch.ones(2, 2, dtype=torch.bool), torch.tensor([True, False])
    batch = SimpleNamespace(mask=mask, alive=alive, aftermath=0, task=task, progress=None)
    returns = td_targets(batch, torch.full((2,), 2.0), torch.full((2,), 40.0), settings)
    # The learned reward is 3 a decision, and so 6 for ever.
    assert returns.tolist() == [(3 + 1) + (3 + 8) / 2 + 40 / 4, 6 + 1 + 8 / 2]


def test_past_the_knee_each_tenfold_reward_adds_as_much_to_the_bonus():
    settings = resolve("eb-laifo", "smoke", {"task_weight": 2, "task_knee": 0.001})
    simulator = Simulator(make_env("toy:Slide-v0"), 1, 64)
    explorer, step = PixelExplorer(simulator, settings), simulator.reset(0)
    loss, none, small, middle, whole = (
        explorer.observe(replace(step, reward=reward), first=True)["reward"] - 2 * reward
        for reward in (-1, 0, 0.01, 0.1, 1)
    )
    assert (loss, none, whole) == (-2, 0, 2)
    assert middle - small == pytest.approx(whole - middle, rel=0.01)


def test_a_recipe_changes_the_preset_and_flags_change_that():
    recipe = {"steps": 7, "discount": 0.5}
    chosen = resolve("eb-laifo", "fast", {"steps": 9}, recipe=recipe)
    assert (chosen.steps, chosen.discount) == (9, 0.5)


def test_settings_in_an_environments_metadata_are_refused():
    with pytest.raises(crossmimic.UserError, match="--config"):
        resolve("eb-laifo", "fast", {}, {"fast": {"steps": 7}})


@pytest.mark.parametrize(
    ("env", "flags", "cause"),
    [
        ("adroit-door", ["--sensors", "touch"], "no sensor 'touch'. It offers: agent_pos, scene"),
        ("toy:SlidePixels-v0", ["--sensors", "observation"], "It offers: none"),
        ("toy:Slide-v0", ["--task-reward", "dense"], "'dense'. It offers: is_success, reward"),
        ("toy:Slide-v0", ["--video-weight", 0], "no reward to learn from"),
    ],
)
def test_what_an_environment_lacks_is_refused(cli, toy_videos, tmp_path, env, flags, cause):
    paths = "--videos", toy_videos, "--out", tmp_path / "run"
    assert cause in " ".join(cli("imitate", "--env", env, *paths, *flags, code=2).err.split())
    assert not (tmp_path / "run").exists()


@pytest.mark.filterwarnings("ignore:.*Overriding environment")
@pytest.mark.slow
def test_the_guide_runs_as_it_is_written(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(ROOT / "examples")
    guide, names = (ROOT / "docs/how-to/own-environment.md").read_text(), {}
    for language, text in re.findall(r"```(\w+)\n(.*?)```", guide, re.DOTALL):
        if language == "python":
            exec(text, names)
        for line in text.splitlines() if language == "sh" else ():
            program, *arguments = shlex.split(line.replace("examples/", f"{ROOT}/examples/"))
            if program == "python":
                monkeypatch.setattr(sys, "argv", arguments)
                runpy.run_path(arguments[0], run_name="__main__")
            if program == "crossmimic":
                cli(*arguments, *["--preset", "smoke", "--steps", 60] * ("imitate" in arguments))
    assert names["env"].action_space.contains(names["action"])
    with pytest.raises(crossmimic.UserError, match="Give a dictionary with pixels, joints"):
        names["policy"].reset(), names["policy"].act(names["env"].render())
