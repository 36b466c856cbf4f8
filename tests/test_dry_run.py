"""`serve --dry-run`, and what the server adds to its answers."""

import json

import lab
import numpy as np
import pytest
import torch
from openpi_client.websocket_client_policy import WebsocketClientPolicy
from test_deployment import CAMERAS, serving

import crossmimic
from crossmimic.data.video import write_video
from crossmimic.models.chunk_policy import ChunkPolicy
from crossmimic.tools import dry_run


def test_a_video_is_replayed_up_to_the_limit(cli, finished_run, tmp_path, monkeypatch):
    monkeypatch.setattr(dry_run, "_SECONDS", 1)
    film = np.random.default_rng(0).integers(256, size=(30, 32, 32, 3), dtype=np.uint8)
    film[4] = 0
    write_video(file := tmp_path / "film.mp4", film, 10)
    found = json.loads(cli("serve", finished_run, "--dry-run", file, "--json").out)
    policy, frames = crossmimic.load_policy(finished_run), crossmimic.open_dataset(file)[0]
    actions = [policy.act(each)[0] for each in np.delete(frames.observations["camera"][:10], 4, 0)]
    commands, (refusal,) = found["commands"]["action 1"], found["refusals"]
    assert (found["requests"], found["steps"]) == (10, 9) and "black" in refusal
    assert "first 1.0 s" in found["replayed"] and found["latency"]["chunk_ms"] == pytest.approx(100)
    assert [commands[key] for key in ("lowest", "highest", "largest_step")] == pytest.approx(
        [min(actions), max(actions), abs(np.diff(actions)).max()], abs=1e-6
    )


@pytest.fixture
def jumping(monkeypatch):
    """Plans are 0.1 rad away from the first joint, and leave the others where they are."""

    def forward(policy, frames, state, *others):
        return (state + 0.1 * torch.eye(14)[0]).repeat(policy.rig.steps, 1)

    monkeypatch.setattr(ChunkPolicy, "forward", forward)


def test_a_dataset_is_replayed_through_the_limits(cli, arms_run, recordings, jumping):
    found = json.loads(cli("serve", arms_run, "--dry-run", recordings / "robot", "--json").out)
    first, second, *_ = found["commands"].values()
    assert "1.2 s" in found["replayed"] and "3 of 3 episodes" in found["replayed"]
    assert not found["refusals"] and first["limited"] > 0 and first["largest_step"] < 0.05
    assert second["from_recorded"] < 0.1


def test_each_connection_has_its_own_past_until_a_reset(arms_run, jumping):
    cameras = dict.fromkeys(CAMERAS, lab.reach(0, 1).frames[0])
    state = np.float32([*lab.READY, 1, *lab.READY, 1])
    with serving(arms_run) as address:
        one, other = (WebsocketClientPolicy(*address) for _ in range(2))
        first = one.infer(cameras | {"qpos": state})
        nearly_there = cameras | {"qpos": first["actions"][-1] - 0.001 * np.eye(14)[0]}
        second, apart = one.infer(nearly_there), other.infer(nearly_there)
        again = one.infer(nearly_there | {"reset": True})
    assert first["limited"].shape == first["actions"].shape and first["limited"][0, 0]
    assert (second["actions"] != apart["actions"]).any()
    assert (again["actions"] == apart["actions"]).all()


def test_flags_of_the_other_mode_are_refused(cli, finished_run):
    assert "--port" in cli("serve", finished_run, "--dry-run", "x", "--port", 1, code=2).err
    assert "--dry-run" in cli("serve", finished_run, "--json", code=2).err
