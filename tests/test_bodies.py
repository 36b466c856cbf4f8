"""Rotations, kinematics, and one frame of reference for hands and robots."""

import shutil
import tomllib

import h5py
import hypothesis
import lab
import numpy as np
import pytest
import torch
from hypothesis import strategies
from PIL import Image
from scipy.spatial.transform import Rotation

from crossmimic.algorithms.egobridge.config import resolve
from crossmimic.algorithms.egobridge.data.demonstrations import Demonstrations, Trajectory
from crossmimic.algorithms.egobridge.data.rigging import new_rig
from crossmimic.data.mapping import read_mapping
from crossmimic.kinematics import rigid
from crossmimic.kinematics.chain import Chain
from crossmimic.kinematics.reach import Reach

ANGLE = strategies.floats(-np.pi, np.pi) | strategies.sampled_from(
    [0, np.pi / 2, -np.pi / 2, np.pi]
)


def opened(path, mapping=None, episode=0, **settings):
    source = Demonstrations.open(path, read_mapping(mapping))
    settings = resolve("cotrain", "paper", {"policy": "transformer", **settings})
    rig = new_rig(source, settings, source.dataset.fps, calibrated=True)
    return rig, Trajectory(source, episode, rig)


def chunk(rig, motion, row, *names):
    chunks, mask = motion.chunks(torch.tensor([row]))
    return chunks[0][:, [*map(rig.body.action_names.index, names)]].numpy(), mask[0].numpy()


def resampled(values, times):
    return np.stack([np.interp(times, np.arange(len(values)), each) for each in values.T], 1)


@hypothesis.given(strategies.tuples(ANGLE, ANGLE, ANGLE), strategies.tuples(ANGLE, ANGLE, ANGLE))
def test_rotations_agree_with_scipy(angles, vector):
    def same(turn, rotation):
        return (Rotation.from_quat(turn, scalar_first=True) * rotation.inv()).magnitude() < 1e-6

    a, b = Rotation.from_euler("ZYX", angles), Rotation.from_rotvec(vector)
    p = rigid.from_euler(torch.tensor(angles, dtype=torch.float64))
    q = rigid.from_rotation_vector(torch.tensor(vector, dtype=torch.float64))
    assert same(p, a) and same(q, b) and same(rigid.multiply(p, q), a * b)
    assert same(p, Rotation.from_euler("ZYX", rigid.to_euler(p).numpy()))
    assert same(q, Rotation.from_rotvec(rigid.to_rotation_vector(q).numpy()))
    outer, inner = lab.matrix(angles, a), lab.matrix(vector, b)
    poses = [rigid.from_matrix(torch.tensor(each)) for each in (outer, inner)]
    found, expected = rigid.compose(rigid.inverse(poses[0]), poses[1]), np.linalg.inv(outer) @ inner
    np.testing.assert_allclose(found[:3], expected[:3, 3], atol=1e-9)
    assert same(found[3:], Rotation.from_matrix(expected[:3, :3]))


def test_a_real_urdf_gives_its_true_positions_and_is_reached(samples):
    chain = Chain((samples / "robots/vx300s.urdf").read_text(), "ee_gripper_link")
    joints = torch.tensor([[0.0] * 6, [0.3, -0.5, 0.7, 0.2, -0.4, 0.1]])
    expected = [[0.536494, 0, 0.427050], [0.362866, 0.097918, 0.393081]]
    np.testing.assert_allclose(chain.pose(joints)[:, :3], expected, atol=2e-6)

    start = torch.tensor([0, -0.3, 0.4, 0, 0.9, 0])
    moved = start + torch.rand(200, 6, generator=torch.Generator().manual_seed(0)) * 1.2 - 0.6
    goals = chain.pose(moved)
    reached = chain.pose(Reach(chain)(goals, start))
    assert (reached - goals)[:, :3].norm(dim=1).max() < 0.002
    assert (reached * goals)[:, 3:].sum(1).abs().min() > np.cos(np.radians(1) / 2)


def test_a_goal_out_of_reach_stretches_the_arm_within_its_limits():
    chain, start = Chain(lab.URDF, "link6"), torch.tensor(lab.READY, dtype=torch.float32)
    goal = chain.pose(start[None]) + torch.tensor([1.0, 0, 0, 0, 0, 0, 0])
    joints = Reach(chain)(goal, start)
    assert joints.abs().max() <= 3 and chain.pose(joints)[0, 0] > chain.pose(start[None])[0, 0]


def test_a_hand_is_seen_from_the_head_at_the_chunks_start(tmp_path):
    rig, motion = opened(lab.write_egodex(tmp_path / "p", 1, 40, lost=(10,)))
    assert rig.body.action_names == ("left.x", "left.y", "left.z", "right.x", "right.y", "right.z")
    head, times = lab.swaying(40), 5 + 0.9 * 30 * np.arange(100) / 100
    seen = np.linalg.inv(head[5]) @ head[0] @ lab.reach(100, 40).seen["right"]
    found, mask = chunk(rig, motion, 5, "right.x", "right.y", "right.z")
    np.testing.assert_allclose(found, resampled(seen[:, :3, 3], times), atol=1e-5)
    assert mask.all() and chunk(rig, motion, 30, "right.x")[1].sum() == 34
    lost = np.isnan(chunk(rig, motion, 5, "left.x")[0][:, 0])
    assert (lost == (np.abs(times - 10) < 1)).all()


def test_joints_become_poses_in_the_cameras_frame_and_joints_again(tmp_path):
    folder = lab.write_aloha(tmp_path / "robot", 1, 120)
    rig, motion = opened(folder, lab.write_mapping(tmp_path))
    assert len(rig.body.action_names) == 14 and rig.steps == 100
    found, _ = chunk(rig, motion, 7, "left.x", "left.y", "left.z")
    np.testing.assert_allclose(found, lab.reach(0, 120).seen["left"][7:107, :3, 3], atol=1e-5)

    chunks, _ = motion.chunks(torch.tensor([7]))
    state = torch.tensor(motion.numbers["qpos"][7], dtype=torch.float32)
    commands = rig.commands(chunks[0], state, motion.cameras[7])
    np.testing.assert_allclose(commands, motion.actions[7:107], atol=0.003)


@pytest.mark.parametrize("kind", ["qx qy qz qw", "yaw pitch roll", "rx ry rz"])
def test_a_gripper_that_turns_through_a_half_turn_does_not_jump(tmp_path, kind):
    def columns(index):
        turns = Rotation.from_euler(
            "ZYX", np.linspace([170, 0, 175], [200, 5, 185 + index], 70), True
        )
        angles = {
            "q": turns.as_quat(True),
            "y": turns.as_euler("ZYX", True),
            "r": turns.as_rotvec(True),
        }
        return {"action": np.c_[np.linspace([300, 0, 100], [400, 50, 200], 70), angles[kind[0]]]}

    names = [f"right.{name}" for name in f"x y z {kind}".split()]
    lab.write_lerobot_v2(tmp_path / "robot", columns)
    (tmp_path / "m.toml").write_text(
        f"[robot]\nnames.action = {names}\ndegrees = true\nmillimetres = true\n"
        f"right.camera = {lab.CAMERAS['right'].tolist()}"
    )
    rig, motion = opened(tmp_path / "robot", tmp_path / "m.toml", horizon=60)
    chunks, _ = motion.chunks(torch.arange(70))
    assert chunks[..., 3:].abs().max() < 0.4 and chunks[..., :3].abs().max() < 1

    commands = rig.commands(chunks[0], torch.zeros(0), motion.cameras[0])
    found, expected = rig.tracks(commands)[0], motion.tracks[0][:60]
    np.testing.assert_allclose(found[:, :3], expected[:, :3], atol=1e-5)
    assert (found * expected)[:, 3:].sum(1).abs().min() > 1 - 1e-6
    assert commands.diff(dim=0).abs().max() < 2


def test_egoverse_and_egomimic_need_no_mapping(tmp_path):
    done, times = lab.reach(0, 70), 0.6 * np.arange(100)
    rig, motion = opened(lab.write_egoverse(tmp_path / "robot", "eva_bimanual", 1, 70))
    found, _ = chunk(rig, motion, 0, "right.x", "right.y", "right.z")
    np.testing.assert_allclose(found, resampled(done.seen["right"][:, :3, 3], times), atol=1e-5)

    stored = np.random.default_rng(0).random((4, 100, 6))
    with h5py.File(tmp_path / "person.hdf5", "w") as file:
        file["data/demo_0/actions_xyz_act"], file["data/demo_0/obs/ee_pose"] = stored, stored[:, 0]
        for name in ("front_img_1", "front_img_1_line"):
            file[f"data/demo_0/obs/{name}"] = done.frames[:4]
    rig, motion = opened(tmp_path / "person.hdf5")
    found, mask = chunk(rig, motion, 3, "right.x", "right.y", "right.z")
    np.testing.assert_allclose(found, stored[3, :, 3:], atol=1e-6)
    assert mask.all() and rig.body.name == "human"


def test_the_overlay_follows_a_real_hand(samples, cli, tmp_path):
    printed = cli("overlay", samples / "egodex", "--out", tmp_path / "hands.png")
    drawn = np.asarray(Image.open(tmp_path / "hands.png")).astype(int)
    with h5py.File(samples / "egodex/0.hdf5") as file:
        seen = np.linalg.inv(file["transforms/camera"][47]) @ file["transforms/rightHand"][47]
        x, y, depth = file["camera/intrinsic"][()] @ seen[:3, 3]
    assert drawn[round(y / depth / 3), 2 * 640 + round(x / depth / 3)].tolist() == [255, 140, 0]
    assert drawn.shape == (360, 4 * 640, 3) and not printed.err


def test_the_overlay_tells_of_a_camera_with_opengls_axes(recordings, cli, tmp_path):
    folder = shutil.copytree(recordings, tmp_path / "lab")
    command = "overlay", folder / "robot", folder / "person", "--out", tmp_path / "o.mp4"
    assert "Describe its arm" in cli(*command, code=2).err
    assert "Warning" not in cli(*command, "--mapping", folder / "mapping.toml").err
    (tmp_path / "o.mp4").unlink()
    text = (folder / "mapping.toml").read_text()
    for camera in lab.CAMERAS.values():
        text = text.replace(str(camera.tolist()), str((camera * [1, -1, -1, 1]).tolist()))
    (folder / "mapping.toml").write_text(text)
    assert "other axes" in cli(*command, "--mapping", folder / "mapping.toml").err


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('["robot"]', '["robots"]', "does not exist"),
        ("intrinsics", "intrinsic", "Did you mean 'intrinsics'"),
        ("left.link", "left.lnk", "Did you mean 'link'"),
        ('"link6"', '"link66"', "Did you mean 'link6'"),
        ('"arm.urdf"', '"mapping.toml"', "URDF cannot be read"),
        ("left.camera", "# left.camera", "left.camera"),
        ("1.0]]", "2.0]]", "last row"),
        ("intrinsics", 'head = "cam_hi"\nintrinsics', "Did you mean 'cam_high'"),
        ("intrinsics", 'left.joints = ["left.waist"]\nintrinsics', "list the 6 actions"),
        ("intrinsics", 'names.action = ["a"]\nintrinsics', "14 different names"),
        ("intrinsics", "fps = 0\nintrinsics", "fps is wrong"),
    ],
)
def test_a_bad_mapping_is_explained(recordings, cli, tmp_path, old, new, cause):
    folder = shutil.copytree(recordings, tmp_path / "lab")
    mapping, out = folder / "mapping.toml", tmp_path / "run"
    mapping.write_text(mapping.read_text().replace(old, new))
    datasets = "--target", folder / "robot", "--source", folder / "person"
    error = cli("cotrain", *datasets, "--mapping", mapping, "--out", out, code=2).err
    assert cause in error and not out.exists()


def test_an_ambiguous_dataset_stops_training_until_its_draft_is_filled_in(tmp_path, cli, inspected):
    columns = dict.fromkeys(("action.joints", "action.pose"), np.arange(16.0).reshape(8, 2))
    folder = lab.write_lerobot_v2(tmp_path / 'a "b"', lambda _: columns, ["side", "top", "wrist"])
    assert len(inspected(folder)["warnings"]) == 1
    flags = "--target", folder, "--out", tmp_path / "run", "--preset", "smoke", "--steps", 1
    error = cli("cotrain", *flags, code=2).err
    assert "action.joints, action.pose" in error

    text = cli("inspect", folder, "--draft").out
    assert tomllib.loads(text) == {str(folder): {"wrists": ["wrist"], "fps": 30}}
    for choice in ('head = "top"', 'action = "action.pose"'):
        text = text.replace(f"# {choice}", choice)
    (tmp_path / "m.toml").write_text(text)
    assert "using top, wrist" in cli("cotrain", *flags, "--mapping", tmp_path / "m.toml").err


def test_a_joint_that_wraps_does_not_jump(tmp_path, inspected):
    turning = np.linspace(2.9, 3.5, 40)[:, None]
    columns = dict.fromkeys(
        ("action", "observation.state"), (turning + np.pi) % (2 * np.pi) - np.pi
    )
    folder = lab.write_lerobot_v2(
        tmp_path / "d", lambda _: columns, names={k: ["spin"] for k in columns}
    )
    (mapping := tmp_path / "m.toml").write_text('d.angles = "spin"')
    assert inspected(folder)["warnings"] and not inspected(folder, "--mapping", mapping)["warnings"]
    rig, motion = opened(folder, mapping, seconds=1)
    chunks, _ = motion.chunks(torch.arange(40))
    assert chunks.max() - chunks.min() < 0.61 and (chunks[:, 0] - motion.state).abs().max() < 1e-5
    commands = rig.commands(chunks[0], torch.tensor([2.9]), motion.cameras[0])
    np.testing.assert_allclose(commands, turning[:30], atol=1e-4)


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ('degrees = true\nright.camera = "observation.transposed"', "row by row"),
        ('unit = "metres"', "m from the camera"),
    ],
)
def test_poses_in_other_units_or_orders_are_refused(tmp_path, cli, entry, cause):
    columns = {
        "action": np.linspace([300, 0, 100, 170, 0, 50], [400, 0, 100, 170, 9, 50], 5),
        "observation.transposed": np.tile(lab.CAMERAS["right"].T.ravel(), (5, 1)),
    }
    names = {"action": [f"right.{name}" for name in ("x", "y", "z", "roll", "pitch", "yaw")]}
    folder = lab.write_lerobot_v2(tmp_path / "d", lambda _: columns, names=names)
    (mapping := tmp_path / "m.toml").write_text(f"[d]\nstate = []\n{entry}")
    flags = "--target", folder, "--mapping", mapping, "--out", tmp_path / "run"
    assert cause in cli("cotrain", *flags, code=2).err
