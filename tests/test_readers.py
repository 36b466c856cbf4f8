"""HDF5, EgoVerse, Aria and LeRobot before v3.0: real files, and ones that their libraries wrote."""

import json
import shutil

import h5py
import lab
import numpy as np
import pytest

import crossmimic
from crossmimic.data.aria import mps

ONES = {"action": np.arange(24.0).reshape(12, 2)}


def warned(found, *parts):
    return any(all(part in warning for part in parts) for warning in found["warnings"])


@pytest.mark.parametrize(
    ("path", "counts", "cameras"),
    [
        ("lerobot/v21_unitree_g1", (3, 479 + 393 + 343, 30, 26), [[480, 640]]),
        ("lerobot/v21_koch_screwdriver_novideo", (5, 1217, 30, 6), [[600, 800]] * 3),
        ("lerobot/v30_rebot_b601", (1, 871, 30, 7), []),
        ("egodex", (1, 94, 30, 14), [[1080, 1920]]),
        ("egodex/0.hdf5", (1, 94, 30, 14), [[1080, 1920]]),
        ("aria/mps", (1, 122, 10, 6), []),
    ],
)
def test_real_files_have_their_true_counts(samples, inspected, path, counts, cameras):
    found = inspected(samples / path)
    assert tuple(found[key] for key in ("episodes", "frames", "fps", "action_dim")) == counts
    assert [*found["cameras"].values()] == cameras


def test_a_partial_copy_in_av1_is_read_as_far_as_it_goes(samples, inspected):
    path, camera = samples / "lerobot/v21_unitree_g1", "observation.images.cam_high"
    dataset, found = crossmimic.open_dataset(path), inspected(path)
    assert warned(found, "100 episodes", "97") and warned(found, "episode 0", "missing")
    assert camera not in dataset[0].observations
    assert dataset[0].action_names[3] == "kLeftElbow" and "yellow bottle" in dataset[0].task
    assert next(dataset.frames(2, camera)).shape == (480, 640, 3)


def test_real_egodex_has_its_lens_and_the_chosen_description(samples):
    dataset = crossmimic.open_dataset(samples / "egodex")
    intrinsics = dataset.numbers(0)["observation.intrinsics"][0]
    np.testing.assert_allclose(intrinsics, [736.63, 736.63, 960, 540], atol=0.01)
    assert dataset.stored[0].task.startswith("Remove the lid")


def test_real_aria_tracks_agree_with_projectaria_tools(samples, inspected):
    theirs, folder = pytest.importorskip("projectaria_tools.core.mps"), samples / "aria/mps"
    found = inspected(folder)
    assert warned(found, "left", "122 of 122") and warned(found, "right", "116 of 122")

    file = folder / "trajectory/closed_loop_trajectory.csv"
    trajectory, poses = mps.read_trajectory(file), theirs.read_closed_loop_trajectory(str(file))
    assert len(trajectory.times) == len(poses) == 11_517
    hands = str(folder / "hand_tracking/wrist_and_palm_poses.csv")
    ours = crossmimic.open_dataset(folder).numbers(0)["right_wrist"]
    for wrist, row in zip(ours, theirs.hand_tracking.read_wrist_and_palm_poses(hands), strict=True):
        if np.isfinite(wrist).all():
            glasses = poses[
                np.abs(trajectory.times - row.tracking_timestamp.total_seconds()).argmin()
            ]
            expected = glasses.transform_world_device @ row.right_hand.wrist_position_device
            np.testing.assert_allclose(wrist, expected.ravel(), atol=0.002)
    for version in ("v1", "v2"):
        file = folder / f"hand_tracking/hand_tracking_results_{version}.csv"
        left = mps.read_wrists(file)["left"].values
        first = theirs.hand_tracking.read_hand_tracking_results(str(file))[0].left_hand
        assert len(left) == 8 and np.isnan(left[-1]).all()
        np.testing.assert_allclose(left[0], first.get_wrist_position_device(), atol=1e-6)


def test_a_point_in_an_aria_picture_is_where_the_fisheye_saw_it(samples, inspected, tmp_path):
    tools = pytest.importorskip("projectaria_tools.core.data_provider")
    assert warned(inspected(samples / "aria"), "different recordings")
    file = shutil.copy(samples / "aria/recording.vrs", tmp_path / "walk.vrs")
    assert warned(inspected(file), "mps_walk_vrs")

    # Glasses that stand still at the origin, so that the camera's pose is its mounting.
    times = np.arange(86_000_000, 87_000_000, 100_000)
    for name, source, row in (
        ("slam/closed_loop_trajectory.csv", "trajectory", "a,{},0,0,0,0,0,0,0,1" + ",0" * 18),
        ("hand_tracking/wrist_and_palm_poses.csv", "hand_tracking", "{},1,1,2,3" + ",0" * 10),
    ):
        path = tmp_path / "mps_walk_vrs" / name
        path.parent.mkdir(parents=True)
        header = (samples / "aria/mps" / source / path.name).read_text().splitlines()[0]
        path.write_text("\n".join([header, *map(row.format, times)]))
    (episode,) = crossmimic.open_dataset(file)
    seen = episode.observations
    assert seen["camera-rgb"].shape == (8, 480, 640, 3)
    assert seen["left_wrist"][0].tolist() == [1, 2, 3] and np.isnan(seen["right_wrist"]).all()

    provider = tools.create_vrs_data_provider(str(file))
    fisheye = provider.get_device_calibration().get_camera_calib("camera-rgb")
    raw = provider.get_image_data_by_index(provider.get_stream_id_from_label("camera-rgb"), 0)
    (fx, fy, cx, cy), pose = seen["observation.intrinsics"][0], seen["observation.camera_pose"][:1]
    errors = []
    for x, y in np.random.default_rng(0).integers((120, 40), (520, 440), (200, 2)):
        point = mps.in_world(pose.astype(float), np.array([[(x - cx) / fx, (y - cy) / fy, 1]]))[0]
        u, v = fisheye.project(fisheye.get_transform_device_camera().inverse() @ point)
        expected = raw[0].to_numpy_array()[round(v), round(u)].astype(int)
        errors.append(np.abs(seen["camera-rgb"][0, y, x] - expected).mean())
    assert np.median(errors) < 3


@pytest.mark.parametrize("compressed", [False, True])
def test_aloha_is_read_in_the_order_of_its_numbers(tmp_path, compressed):
    dataset = crossmimic.open_dataset(lab.write_aloha(tmp_path / "a", 11, 3, compressed))
    episode, done = dataset[10], lab.reach(10, 3)
    assert (dataset.format, dataset.fps, dataset.head) == ("aloha", 50, "cam_high")
    assert episode.action_names[7] == "right.waist"
    np.testing.assert_allclose(episode.actions[:, 7:13], done.joints["right"], atol=1e-6)
    assert np.abs(episode.observations["cam_high"].astype(int) - done.frames).mean() < 3


def test_robomimic_keeps_the_objects_pose_from_the_policy(tmp_path):
    with h5py.File(tmp_path / "low_dim.hdf5", "w") as file:
        for index in (10, 2, 0):
            demo = file.create_group(f"data/demo_{index}")
            demo["actions"], demo["states/joints"] = np.full((4, 7), index), np.zeros((4, 9))
            for key, width in (("object", 10), ("robot0_eef_pos", 3), ("robot0_gripper_qpos", 2)):
                demo[f"obs/{key}"] = np.zeros((4, width))
        file["data"].attrs["env_args"] = json.dumps({"env_kwargs": {"control_freq": 15}})
    dataset = crossmimic.open_dataset(tmp_path / "low_dim.hdf5")
    assert [episode.actions[0, 0] for episode in dataset] == [0, 2, 10]
    assert (dataset.fps, dataset.cameras, dataset[0].rewards) == (15, {}, None)
    assert dataset.state == ("robot0_eef_pos", "robot0_gripper_qpos")
    assert len(set(dataset.body.state_names)) == 5


def test_egoverse_is_cut_at_its_length_and_has_lost_hands(tmp_path, inspected):
    folder = lab.write_egoverse(tmp_path / "person", "aria_bimanual")
    episode = crossmimic.open_dataset(folder)[1]
    assert len(episode) == len(episode.observations["images.front_1"]) == 20
    assert np.isnan(episode.actions).any(1).nonzero()[0].tolist() == [3]
    assert warned(inspected(folder), "left hand is lost in 2 of 40")
    assert inspected(next(folder.iterdir()))["episodes"] == 1

    lab.write_egoverse(tmp_path / "robot", "eva_bimanual", 1)
    next((tmp_path / "robot").iterdir()).rename(folder / "robot.zarr")
    with pytest.raises(crossmimic.UserError, match="a folder of its own"):
        crossmimic.open_dataset(folder)


def test_lerobot_is_read_as_stored_and_not_as_declared(tmp_path):
    columns = {"actions": np.ones((4, 3)), "state": np.arange(4)}
    folder = lab.write_lerobot_v2(tmp_path / "d", lambda _: columns, cameras=["image"])
    info = json.loads((folder / "meta/info.json").read_text())
    info["features"]["actions"] |= {"shape": [7], "names": list("abcdefg")}
    info["features"]["never.stored"] = {"dtype": "float32", "shape": [2]}
    info["data_path"] = info["data_path"].replace("episode_chunk", "chunk_index")
    (folder / "meta/info.json").write_text(json.dumps(info))
    lines = (folder / "meta/episodes.jsonl").read_text().replace("\n", "\r\n\r\n")
    (folder / "meta/episodes.jsonl").write_text(lines, encoding="utf-8-sig")
    episode = crossmimic.open_dataset(folder)[1]
    assert episode.actions.shape == (4, 3) and episode.observations["state"][3] == 3


def test_inspect_tells_what_looks_wrong(tmp_path, inspected):
    steps = np.arange(12)
    turning = (3 + steps / 20 + np.pi) % (2 * np.pi) - np.pi
    odd = {"action": np.c_[steps, 0 * steps, turning], "timestamp": steps / 20}
    found = inspected(lab.write_lerobot_v2(tmp_path / "odd", lambda _: odd))
    assert warned(found, "constant", "2 of 3") and warned(found, "3 of 3", "full turn")
    assert warned(found, "states 30 Hz", "run at 20 Hz") and len(found["warnings"]) == 3
    assert inspected(lab.write_lerobot_v2(tmp_path / "fine", lambda _: ONES))["warnings"] == []

    folder = lab.write_aloha(tmp_path / "dark")
    with h5py.File(folder / "episode_1.hdf5", "r+") as file:
        file["observations/images/cam_low"][:] = 2
    assert warned(inspected(folder), "episode_1.hdf5", "cam_low is black")


@pytest.mark.parametrize(
    ("write", "pattern", "episode"),
    [
        (lab.write_aloha, "episode_1.hdf5", "episode_1.hdf5"),
        (lab.write_egodex, "1.mp4", "1.hdf5"),
        (lambda p: lab.write_lerobot_v2(p, lambda _: ONES), "data/*/*1.parquet", "episode 1"),
        (lambda p: lab.write_lerobot_v2(p, lambda _: ONES), "videos/*/*/*1.mp4", "episode 1"),
        (lambda p: lab.write_egoverse(p, "eva_bimanual"), "*01-000000.zarr/zarr.json", "01-000"),
        (lambda p: lab.write_egoverse(p, "eva_bimanual"), "*01-0*0.zarr/images*/c/0", "01-000"),
    ],
)
def test_a_cut_file_is_named_by_every_command(tmp_path, cli, inspected, write, pattern, episode):
    folder, out = write(tmp_path / "data"), tmp_path / "out"
    file = sorted(folder.glob(pattern))[-1]
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    assert warned(inspected(folder), episode, "Copy it again")
    assert episode in cli("convert", folder, "--out", out, code=2).err
    assert (
        episode in cli("cotrain", "--target", folder, "--out", out, "--preset", "smoke", code=2).err
    )
    assert [*tmp_path.iterdir()] == [folder]


@pytest.mark.parametrize(
    "write",
    [
        lab.write_aloha,
        lambda path: lab.write_egodex(path, lost=(2,)),
        lambda path: lab.write_egoverse(path, "eva_bimanual"),
    ],
)
def test_a_converted_dataset_means_the_same(tmp_path, cli, write):
    folder = write(tmp_path / "before")
    before = {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}
    cli("convert", folder, "--out", tmp_path / "after")
    old, new = map(crossmimic.open_dataset, (folder, tmp_path / "after"))
    assert (new.body, new.fps, new.lengths, new[1].task) == (
        old.body,
        old.fps,
        old.lengths,
        old[1].task,
    )
    np.testing.assert_array_equal(new[1].actions, old[1].actions)
    for key in (key for key in old.columns if key.startswith("observation.")):
        np.testing.assert_array_equal(new[1].observations[key], old[1].observations[key])
    heads = [each[1].observations[each.head or next(iter(each.cameras))] for each in (old, new)]
    assert np.abs(heads[0].astype(int) - heads[1]).mean() < 2

    assert "inside" in cli("convert", folder, "--out", folder / "copy", code=2).err
    assert {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()} == before


def test_one_odd_egoverse_episode_does_not_change_the_others(tmp_path, inspected):
    for kind, key, warning in (
        ("human_bimanual", "left.obs_ee_pose", "left hand is lost in 21 of 40"),
        ("eva_bimanual", "left.cmd_ee_pose", "lacks 'left.cmd_ee_pose'"),
    ):
        folder = lab.write_egoverse(tmp_path / kind, kind)
        file = min(folder.iterdir()) / "zarr.json"
        stated = json.loads(file.read_text())
        del stated["attributes"]["features"][key]
        file.write_text(json.dumps(stated))
        assert key in crossmimic.open_dataset(folder).action and warned(inspected(folder), warning)


def test_a_wrist_camera_does_not_stand_in_for_a_missing_head(tmp_path, cli):
    folder = lab.write_lerobot_v2(tmp_path / "d", lambda _: ONES, ["top", "wrist"])
    shutil.rmtree(folder / "videos/chunk-000/top")
    error = cli("cotrain", "--target", folder, "--out", tmp_path / "run", code=2).err
    assert "No episode" in error and "top" in error
