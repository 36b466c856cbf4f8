"""`serve --dry-run`, and what the server adds to its answers."""

import json

import numpy as np
import pytest

import crossmimic
from crossmimic.data.video import write_video
from crossmimic.recipes import dry_run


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


def test_flags_of_the_other_mode_are_refused(cli, finished_run):
    assert "--port" in cli("serve", finished_run, "--dry-run", "x", "--port", 1, code=2).err
    assert "--dry-run" in cli("serve", finished_run, "--json", code=2).err
