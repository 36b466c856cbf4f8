"""With LeRobot's own commands. `make test-lerobot` runs these in an environment that has it."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import av
import numpy as np
import pytest
from lerobot.datasets import LeRobotDataset
from lerobot.datasets.dataset_tools import merge_datasets, split_dataset

import crossmimic
from crossmimic.data.display import to_rgb

os.environ.update(HF_HUB_OFFLINE="1", RERUN_TELEMETRY_ENABLED="false")

EPISODES = 40
ROBOT = "--robot.type=sim", "--robot.env.type=crossmimic", "--fps=30", "--play_sounds=false"


def command(name, *arguments):
    return [Path(sys.executable).with_name(name), *map(str, arguments)]


def run(*words):
    done = subprocess.run(command(*words), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-4000:]
    return done.stdout


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("so101")
    crossmimic.record("so101-pick", folder / "data", 60)
    run(
        "crossmimic",
        "cotrain",
        "--target",
        folder / "data",
        "--out",
        folder / "run",
        "--steps",
        3000,
    )
    run("crossmimic", "export", folder / "run", "--to", "lerobot")
    return folder / "run"


@pytest.fixture(scope="session")
def datasets(tmp_path_factory):
    """One that `record` wrote, and another that `convert` did."""
    folder = tmp_path_factory.mktemp("datasets")
    crossmimic.record("so101-pick", folder / "recorded", 2, max_steps=30)
    crossmimic.record("so101-pick", folder / "other", 2, max_steps=41, seed=1)
    (folder / "mapping.toml").write_text('[other]\nhead = "observation.images.front"')
    mapping = "--mapping", folder / "mapping.toml"
    run("crossmimic", "convert", folder / "other", *mapping, "--out", folder / "converted")
    return [load(folder / name) for name in ("recorded", "converted")]


def load(folder):
    return LeRobotDataset(f"local/{folder.name}", folder, video_backend="pyav")


def pictures(dataset):
    frames = [dataset[row]["observation.images.front"] for row in range(len(dataset))]
    return (255 * np.stack(frames)).round().transpose(0, 2, 3, 1)


def rolled_out(folder, *arguments):
    """Each episode's states and actions, as LeRobot recorded them of its simulated robot."""
    recording = {
        "repo_id": "local/rollout_test",
        "root": folder,
        "num_episodes": 3,
        "single_task": "Put the cube in the tray",
        "push_to_hub": "false",
        "reset_time_s": 0,
    }
    flags = (f"--dataset.{key}={value}" for key, value in recording.items())
    run("lerobot-rollout", *ROBOT, "--strategy.type=episodic", *flags, *arguments)
    dataset = crossmimic.open_dataset(folder)
    return [dataset.vectors(index, dataset.numbers(index)) for index in range(len(dataset))]


def test_lerobots_evaluation_succeeds_as_often_as_ours(trained, tmp_path):
    ours = crossmimic.evaluate(trained, env="so101-pick", episodes=EPISODES).success
    flags = f"--eval.n_episodes={EPISODES}", "--eval.batch_size=4", "--eval.use_async_envs=false"
    policy = f"--policy.path={trained / 'lerobot'}"
    run(
        "lerobot-eval",
        policy,
        "--env.type=crossmimic",
        *flags,
        "--seed=0",
        f"--output_dir={tmp_path}",
    )
    theirs = json.loads((tmp_path / "eval_info.json").read_text())["overall"]["pc_success"] / 100
    print(f"Success: ours {ours:.1%}, LeRobot's {theirs:.1%}")
    assert ours > 0.5 and theirs == pytest.approx(ours, abs=0.1)


def test_a_rollout_does_the_task_within_the_limits(trained, tmp_path):
    episodes = rolled_out(tmp_path / "rollout", f"--policy.path={trained / 'lerobot'}")
    limits = crossmimic.load_policy(trained).spec.limits.actions
    steps, leads = np.array([(each.step, each.lead) for each in limits]).T + 1e-3
    for state, actions in episodes:
        changes = np.abs(np.diff(actions, axis=0, prepend=state[:1]))
        # The command to a blocked joint falls back to where the joint is.
        assert ((changes <= steps) | (np.abs(actions - state) <= leads)).all()
    # Only a success ends an episode before its time limit.
    assert min(len(actions) for _, actions in episodes) < 200


def test_the_policy_server_drives_the_robot(trained, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    endpoint, folder = f"tcp/127.0.0.1:{port}", trained / "lerobot"
    flags = f"--model.repo_or_path={folder}", f'--zenoh.listen_endpoints=["{endpoint}"]'
    serving = command("lerobot-policy-server", f"--config_path={folder / 'server.yaml'}", *flags)
    with subprocess.Popen(serving) as server:
        try:
            while socket.socket().connect_ex(("127.0.0.1", port)):
                assert server.poll() is None
                time.sleep(0.2)
            remote = {"type": "remote", "endpoint": endpoint}
            remote |= dict.fromkeys(("deployment", "semantics"), "crossmimic")
            flags = (f"--inference.{key}={value}" for key, value in remote.items())
            episodes = rolled_out(tmp_path / "rollout", *flags)
        finally:
            server.terminate()
    assert min(len(actions) for _, actions in episodes) < 200


def test_lerobot_sees_our_pictures_and_statistics(datasets):
    for dataset in datasets:
        ours = crossmimic.open_dataset(dataset.root)
        frames = np.concatenate([each.observations["observation.images.front"] for each in ours])
        assert np.abs(pictures(dataset) - frames).max() <= 3
        np.testing.assert_allclose(
            dataset.meta.stats["action"]["mean"],
            np.concatenate([each.actions for each in ours]).mean(0),
            atol=1e-3,
        )


def test_a_merge_keeps_every_picture_and_a_split_has_its_own_statistics(datasets, tmp_path):
    merge_datasets(datasets, "local/merged", tmp_path / "merged")
    merged = load(tmp_path / "merged")
    np.testing.assert_array_equal(pictures(merged), np.concatenate([*map(pictures, datasets)]))
    assert crossmimic.open_dataset(merged.root).lengths == [30, 30, 41, 41]

    part = split_dataset(merged, {"first": [0, 1, 2], "last": [3]}, tmp_path / "parts")["last"]
    actions = crossmimic.open_dataset(merged.root)[3].actions
    np.testing.assert_allclose(part.meta.stats["action"]["std"], actions.std(0), atol=1e-3)


def test_lerobot_trains_on_and_shows_our_datasets(datasets, tmp_path):
    root = shutil.copytree(datasets[1].root, tmp_path / "data")
    policy = {
        "type": "act",
        "device": "cpu",
        "push_to_hub": "false",
        "pretrained_backbone_weights": "null",
        "dim_model": 32,
        "dim_feedforward": 32,
    }
    data = "--dataset.repo_id=local/data", f"--dataset.root={root}", "--dataset.video_backend=pyav"
    flags = (
        "--steps=2",
        "--batch_size=2",
        "--num_workers=0",
        "--trackio.enable=false",
        f"--output_dir={tmp_path / 'act'}",
    )
    run("lerobot-train", *data, *flags, *(f"--policy.{key}={it}" for key, it in policy.items()))
    assert (tmp_path / "act/checkpoints/last/pretrained_model/model.safetensors").exists()

    flags = "--episode-index", 1, "--save", 1, "--output-dir", tmp_path / "shown"
    run("lerobot-dataset-viz", "--repo-id", "local/data", "--root", root, *flags)
    assert [*(tmp_path / "shown").glob("*.rrd")]


@pytest.mark.parametrize(("color_range", "red"), [(1, (63, 102, 240)), (2, (54, 99, 255))])
def test_lerobots_pyav_reads_a_phones_colours(color_range, red):
    """Pure red by the formulas of BT.709, in limited and in full range."""
    planes = np.tile(np.array(red, np.uint8)[:, None, None], (16, 16))
    frame = av.VideoFrame.from_ndarray(planes, "yuv444p")
    frame.colorspace, frame.color_range = 1, color_range
    assert to_rgb(frame, 16)[8, 8].tolist() == pytest.approx([255, 0, 0], abs=2)
