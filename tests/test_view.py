"""`crossmimic view`, read back by Rerun's own reader."""

from collections import defaultdict

import lab
import numpy as np
import pytest

import crossmimic

chunk = pytest.importorskip("rerun.chunk")


def logged(file, component):
    """Each entity's values of the component."""
    found = defaultdict(list)
    for each in chunk.RrdReader(file).stream():
        batch = each.to_record_batch()
        for name in (name for name in batch.schema.names if name.endswith(component)):
            found[each.entity_path] += batch[name].to_pylist()
    return found


def test_an_episode_has_its_pictures_actions_paths_and_plans(cli, arms_run, recordings, tmp_path):
    flags = "--episode", 1, "--run", arms_run, "--out", (file := tmp_path / "episode.rrd")
    cli("view", recordings / "robot", *flags)
    dataset = crossmimic.open_dataset(recordings / "robot")
    name, actions = dataset.body.action_names[0], dataset[1].actions
    assert len(logged(file, ":blob")["/cameras/cam_high"]) == len(actions)
    numbers, paths = logged(file, ":scalars"), logged(file, ":strips")
    np.testing.assert_allclose(np.ravel(numbers[f"/action/{name}/recorded"]), actions[:, 0], 1e-6)
    assert len(numbers[f"/action/{name}/planned"]) >= len(actions)
    tips = lab.gripper(actions[:, 7:13])[:, :3, 3]
    np.testing.assert_allclose(paths["/arms/right/recorded"][0][0], tips, atol=1e-4)
    assert paths["/arms/right/planned"]


@pytest.mark.slow
def test_a_video_has_its_hand_in_metres(cli, samples, tmp_path):
    (video,) = sorted((samples / "egodex").rglob("*.mp4"))[:1]
    cli("view", video, "--out", tmp_path / "hand.rrd")
    fingers = np.array(
        [it for it in logged(tmp_path / "hand.rrd", ":strips")["/hands/right"] if it]
    )
    length = np.linalg.norm(np.diff(fingers[:, 2], axis=1), axis=-1).sum(1)
    assert 0.13 < np.median(length) < 0.22
