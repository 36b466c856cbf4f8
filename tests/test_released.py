"""Runs and datasets that a release stored must open in every later one.

Nothing in released/ is ever rewritten. For a new format, `python tests/test_released.py` adds a
folder.
"""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import crossmimic
from crossmimic.algorithms.ddpg.train import train_expert
from crossmimic.tools.record import record
from crossmimic.training.folder import FORMAT_VERSION, Run

RELEASED = Path(__file__).with_name("released")
RUNS = sorted(each.parent for each in RELEASED.glob("*/*/config.json"))
RESUMABLE = [each for each in RUNS if (each / "checkpoint.safetensors").exists()]


def name(run):
    return f"{run.parent.name}-{run.name}"


def actions(run):
    """For a fixed scene: a bright square that moves."""
    policy, found = crossmimic.load_policy(run), []
    state = np.linspace(0.3, 0.5, policy.state_dim, dtype=np.float32)
    for target in Run.open(run).config.target:
        state = crossmimic.open_dataset(run.parent / target)[0].observations["observation.state"][5]
    policy.reset()
    for step in range(6):
        frame = np.full((32, 32, 3), 40, np.uint8)
        frame[8:16, 2 * step : 2 * step + 8] = 220
        seen = {
            "pixels": frame,
            "state": state,
            "pixels+state": {
                "pixels": frame,
                "agent_pos": state,
                "observation.images.wrist": frame,
            },
        }
        if policy.observes != "pixels+state":
            found.append(policy.act(seen[policy.observes]).tolist())
        elif step % policy.executed == 0:
            # What `act` sends has passed limits, which may improve from release to release.
            found += policy.plan(seen[policy.observes])[: policy.executed].tolist()
    return found[:6]


def test_the_present_format_is_among_them():
    assert FORMAT_VERSION in {Run.open(run).config.format_version for run in RUNS}


@pytest.mark.parametrize("run", RUNS, ids=name)
def test_a_released_policy_acts_as_it_did(run):
    expected = json.loads((run.parent / "actions.json").read_text())[run.name]
    np.testing.assert_allclose(actions(run), expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("run", RESUMABLE, ids=name)
def test_a_released_run_trains_on(run, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(run.parent, tmp_path / "copy"))
    before = Run.open(run).metrics()
    cli("resume", run.name, "--steps", steps := before[-1]["step"] + 8)
    *earlier, last = Run.open(run.name).metrics()
    assert earlier == before and last["step"] == steps


def store():
    torch.set_num_threads(1)
    (folder := RELEASED / str(FORMAT_VERSION)).mkdir(parents=True)
    os.chdir(folder)
    online = {"steps": 60, "width": 8, "update_from": 40, "eval_episodes": 1, "background": False}
    train_expert("toy:Slide-v0", "expert", **online)
    record("toy:Slide-v0", "videos", 2, expert="expert", size=32)
    small = {"preset": "smoke", "size": 32}
    crossmimic.imitate("videos", "toy:Slide-v0", "imitate", **small, **online, latent_dim=4)
    record("pusht", "triangle", 2, size=32, max_steps=16)
    record("drawer", "arm", 2, size=32, max_steps=8)
    small |= {"steps": 2, "width": 8, "temperature": 0, "optimizer": "adamw"}
    record("pusht", "pushing", 2, size=32, max_steps=16, format="mp4")
    crossmimic.cotrain("triangle", "keypoints", source="pushing", **small)
    crossmimic.cotrain("arm", "transformer", mapping="arm/mapping.toml", heads=1, **small)
    for file in Path().glob("*/config.json"):
        # So that the runs find their datasets in any copy.
        file.write_text(file.read_text().replace(f"{folder}/", ""))
    runs = [file.parent for file in sorted(Path().glob("*/config.json"))]
    Path("actions.json").write_text(json.dumps({run.name: actions(run) for run in runs}) + "\n")
    # What is large, and what nothing reads.
    for pattern in ("transformer/checkpoint.*", "*/report.html", "*/rollout.mp4", "*/.lock"):
        for file in Path().glob(pattern):
            file.unlink()


if __name__ == "__main__":
    store()
