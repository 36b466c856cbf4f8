"""One policy for several tasks, and the pictures that are kept between runs."""

import json

import lab
import numpy as np
import pytest
import torch

import crossmimic
from crossmimic.algorithms.egobridge.config import CotrainSettings
from crossmimic.algorithms.egobridge.data.pictures import Pictures
from crossmimic.data import picture_cache
from crossmimic.data.dataset import Dataset
from crossmimic.data.video import write_video
from crossmimic.models.waypoints import WaypointEncoder

STATE, CAMERA, TASKS = "observation.state", "observation.images.top", ("Go left.", "Go right.")
PICTURE = lab.reach(0, 2).frames[0]
PICTURES = Pictures(CotrainSettings(policy="transformer", size=32))


@pytest.fixture
def two_tasks(tmp_path):
    """Nothing but the text tells which way an episode goes from the middle."""

    def columns(index):
        path = np.linspace(-0.3, 1, 27)[:, None].repeat(2, 1) * (1 if index % 2 else -1)
        return {STATE: path[:-1], "action": path[1:]}

    folder = lab.write_lerobot_v2(tmp_path / "data", columns, episodes=4)
    rows = [{"episode_index": n, "tasks": [TASKS[n % 2]], "length": 26} for n in range(4)]
    (folder / "meta/episodes.jsonl").write_text("\n".join(map(json.dumps, rows)))
    for file in folder.rglob("*.mp4"):
        write_video(file, [PICTURE] * 26, 30)
    return folder


def test_a_prompt_chooses_the_task(two_tasks, tmp_path):
    settings = {
        "preset": "smoke",
        "steps": 150,
        "batch": 32,
        "warmup_steps": 10,
        "eval_every": 1000,
    }
    policy = crossmimic.load_policy(crossmimic.cotrain(two_tasks, tmp_path / "run", **settings))
    middle = {CAMERA: PICTURE, STATE: [0, 0]}
    left, right = (policy.plan(middle | {"prompt": each})[8, 0] for each in ("go left", TASKS[1]))
    assert left < -0.25 and right > 0.25
    assert np.isfinite(policy.act(middle)).all()
    with pytest.raises(crossmimic.UserError, match=r"'Go left\.', 'Go right\.'"):
        policy.act(middle | {"prompt": "Go up."})


def test_a_prompt_moves_the_waypoints_in_one_scene():
    torch.manual_seed(0)
    encoder, frames = (
        WaypointEncoder(2, tasks=2),
        torch.tensor(PICTURE[:32, :32]).expand(2, -1, -1, -1),
    )
    wanted = torch.tensor([[0.3], [0.7]]).expand(2, 6)
    adam = torch.optim.Adam(encoder.parameters(), 3e-3)
    for _ in range(150):
        adam.zero_grad()
        encoder.misses(encoder(frames, torch.eye(2)), wanted).mean().backward()
        adam.step()
    # Without the prompt, it would miss by 0.8.
    assert encoder.misses(encoder.eval()(frames, torch.eye(2)), wanted).mean() < 0.3


def test_a_second_run_decodes_only_what_has_changed(two_tasks, monkeypatch):
    decoded, frames = [], Dataset.frames

    def counted(dataset, index, camera):
        decoded.append(index)
        yield from frames(dataset, index, camera)

    monkeypatch.setattr(Dataset, "frames", counted)

    def brightness():
        dataset = crossmimic.open_dataset(two_tasks)
        read = (PICTURES.read(dataset, n, CAMERA)[0]["picture"] for n in (0, 1))
        return [each.mean() for each in read]

    usual = PICTURE.mean()
    assert brightness() == brightness() == pytest.approx([usual, usual], abs=3)
    write_video(next(two_tasks.rglob("*1.mp4")), [PICTURE // 2] * 26, 30)
    assert brightness() == pytest.approx([usual, usual / 2], abs=3) and decoded == [0, 1, 1]


def test_the_cache_drops_what_was_used_longest_ago(two_tasks, tmp_path, monkeypatch):
    monkeypatch.setenv("CROSSMIMIC_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(picture_cache, "MAX_BYTES", 2 * 26 * 32 * 32 * 3)
    dataset = crossmimic.open_dataset(two_tasks)
    used = [PICTURES.read(dataset, n, CAMERA)[0] for n in (0, 1, 2, 0)]
    picture_cache.trim_cache()
    assert {*picture_cache.cache_folder().iterdir()} == {each.filename for each in used[2:]}


def test_a_target_that_is_given_twice_counts_once(two_tasks, tmp_path):
    (link := tmp_path / "link").symlink_to(two_tasks)
    run = crossmimic.cotrain([two_tasks, link], tmp_path / "run", preset="smoke", steps=1)
    assert len(json.loads((run / "config.json").read_text())["target"]) == 1
