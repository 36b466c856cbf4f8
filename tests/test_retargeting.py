"""From a hand's videos to a robot's episodes, against the simulator's own camera and poses."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from tslearn.metrics import dtw_path_from_metric

import crossmimic
from crossmimic import UserError
from crossmimic.algorithms.egobridge.data.demonstrations import Demonstrations
from crossmimic.algorithms.egobridge.from_hands import sources
from crossmimic.algorithms.egobridge.from_hands.arm import Arm, displaced
from crossmimic.algorithms.egobridge.from_hands.attempts import Attempt
from crossmimic.algorithms.egobridge.from_hands.camera import through_points
from crossmimic.algorithms.egobridge.from_hands.following import Follower
from crossmimic.algorithms.egobridge.from_hands.matching import warping_path
from crossmimic.algorithms.egobridge.from_hands.recognition import shown_task
from crossmimic.algorithms.egobridge.from_hands.registration import Registration
from crossmimic.algorithms.egobridge.from_hands.teleoperation import Teleoperation
from crossmimic.data.mapping import Entry
from crossmimic.data.video import write_video
from crossmimic.envs.scene import Scene, make_env
from crossmimic.tasks.so101.arm import JOINTS, PAN_AXIS, reaching
from crossmimic.tools.record import shipped_expert
from crossmimic.training import rollout
from crossmimic.training.folder import Run

BASE = np.append(PAN_AXIS, 0)
RANGES = np.array([110, 100, 96.8, 95, 160])


def true_pixels(places):
    """By the camera in so101's scene.xml, at 96 pixels. Places are from the first joint's axis."""
    right, up = (np.divide(it, np.linalg.norm(it)) for it in ((33, 22, 0), (-68, 102, 157)))
    seen = (places + BASE - (0.42, -0.3, 0.33)) @ np.array([right, -up, np.cross(up, right)]).T
    return 48 + 48 / np.tan(np.radians(18)) * seen[:, :2] / seen[:, 2:]


def workspace(count, seed=0):
    return np.random.default_rng(seed).uniform((0.14, -0.1, 0.01), (0.21, 0.06, 0.06), (count, 3))


@pytest.fixture(scope="module")
def robot(tmp_path_factory):
    folder = tmp_path_factory.mktemp("so101") / "robot"
    crossmimic.record("so101-pick", folder, 5, embodiment="robot")
    return Demonstrations.open(folder, {})


def converted(robot, names, convert, unit=None):
    """The same episodes under other names, and in other units."""
    dataset, keys = robot.dataset, ("action", "observation.state")

    def stored(index):
        numbers = dataset.numbers(index)
        for key in keys:
            numbers[key][:, :5] = convert(numbers[key][:, :5])
        return replace(dataset.stored[index], numbers=lambda: numbers)

    columns = dataset.columns | dict.fromkeys(keys, tuple(map(names.format, JOINTS)))
    dataset = replace(dataset, stored=[*map(stored, range(len(dataset)))], columns=columns)
    return replace(robot, dataset=dataset, entry=Entry(unit=unit))


@pytest.mark.parametrize(
    ("names", "convert", "unit"),
    [
        ("{}.pos", lambda degrees: degrees, None),
        ("{}", np.radians, None),
        ("{}.pos", lambda degrees: 2048 + degrees * 4096 / 360, None),
        ("{}.pos", lambda degrees: 100 * (degrees - (0, 0, 0, 0, 2.8)) / RANGES, "-100..100"),
        ("main_{}", lambda degrees: degrees * (1, -1, 1, 1, 1) + (0, 90, 90, 0, 0), None),
    ],
)
def test_an_so101_is_known_in_each_of_lerobots_units(robot, names, convert, unit):
    arm = Arm.of(converted(robot, names, convert, unit))
    places = workspace(20)
    joints = np.array([reaching(each + BASE, 45) for each in places])
    joints[:, :5] = convert(joints[:, :5])
    found, _ = arm.poses(joints)
    # The simulator grasps 9 mm further from the fixed jaw.
    assert np.linalg.norm(found - places, axis=1) == pytest.approx(0.009, abs=5e-4)
    shifts = np.random.default_rng(1).uniform(-0.015, 0.015, found.shape)
    moved = displaced(arm.measured, joints, shifts)
    assert arm.poses(moved)[0] == pytest.approx(found + shifts, abs=1e-3)
    assert (moved[:, 5] == 45).all()


def test_another_arm_with_the_same_joints_is_not_taken_for_one(robot):
    assert Arm.of(replace(robot, dataset=replace(robot.dataset, robot="koch"))) is None


def test_an_arm_with_a_urdf_learns_waypoints_in_its_own_joints(robot, tmp_path):
    """As poses, the replays of five joints taught nothing."""
    urdf, mapping = Path(crossmimic.__file__).parent / "kinematics/so101.urdf", tmp_path / "m.toml"
    mapping.write_text(
        f"['{robot.dataset.path}']\ndegrees = true\nright.urdf = '{urdf}'\nright.link = 'pinch'"
    )
    chosen = {"mapping": mapping, "policy": "waypoints", "preset": "smoke"}
    run = crossmimic.cotrain(robot.dataset.path, tmp_path / "run", **chosen)
    assert not crossmimic.load_policy(run).rig.spec.arms


def test_the_warping_path_is_tslearns():
    costs = np.random.default_rng(0).random((30, 30))
    path, _ = dtw_path_from_metric(costs, metric="precomputed")
    assert warping_path(costs, 0.0).tolist() == [*map(list, path)]


def test_six_clicks_give_the_camera():
    clicked, others = workspace(6), workspace(30, seed=1)
    camera, missed = through_points(clicked, true_pixels(clicked).round(), (96, 96))
    assert missed < 0.5
    assert abs(camera.project(others) - true_pixels(others)).max() < 2


def test_a_wider_phone_in_other_light_is_brought_onto_the_robots_picture():
    table = ndimage.gaussian_filter(np.random.default_rng(0).random((240, 320, 3)), (4, 4, 0))
    table = (128 + 40 * (table - table.mean()) / table.std()).clip(0, 255).astype(np.uint8)
    seen = np.array(Image.fromarray(table[40:200, 90:250]).resize((96, 96)))
    filmed = (table * (0.9, 0.7, 0.6)).astype(np.uint8)
    attempt = Attempt(Path(), *[np.zeros(1)] * 4, filmed[None], np.zeros((240, 320), bool))
    found = Registration.fit([attempt], seen)
    corners = found.places(np.array([(90, 40), (250, 200)]))
    assert corners == pytest.approx(np.array([(0, 0), (96, 96)]), abs=2)
    assert abs(found.scenes(attempt)[0] - seen.astype(int)).mean() < 12


@pytest.mark.parametrize("share", [0.5, 0.1])
def test_a_replay_of_changes_takes_meta_worlds_gripper_to_the_shifted_place(tmp_path, share):
    """The shift is made in that `share` of the episode. Most of a sudden one is within the lag."""
    crossmimic.record("metaworld-reach", tmp_path, 2, embodiment="robot", size=32)
    robot = Demonstrations.open(tmp_path, {})
    arm = Arm.of(robot)
    episodes = [Teleoperation.read(robot, index, arm) for index in range(2)]
    count, shift = len(episodes[0].places), np.array([0.12, -0.03, 0.08])
    shifts = (np.arange(count) / (share * count)).clip(max=1)[:, None] * shift
    replay = Follower(arm, episodes, robot.dataset.fps).replay(
        episodes[0], shifts, np.zeros(count), np.random.default_rng(0)
    )
    with make_env("metaworld-reach") as env:
        env.reset(seed=0)
        ends = [env.step(action)[0]["agent_pos"][:3] for action in replay.actions]
    assert ends[-1] == pytest.approx(episodes[0].places[-1] + shift, abs=0.02)
    assert abs(replay.actions).max() <= 1 + 1e-6


def test_a_replay_whose_way_has_shrunk_does_not_stand_still(robot):
    arm = Arm.of(robot)
    episode = Teleoperation.read(robot, 0, arm)
    count, over = len(episode.places), 24
    shifts = episode.places[0] - episode.places[np.arange(count).clip(max=over)]
    replay = Follower(arm, [episode], robot.dataset.fps).replay(
        episode, shifts, np.zeros(count), np.random.default_rng(0)
    )
    assert (replay.rows < over).sum() < over / 2
    assert (replay.rows > 2 * over).sum() == pytest.approx(count - 2 * over, abs=3)


def test_meta_worlds_robot_keeps_to_a_corner_and_is_scored_everywhere():
    with (
        Scene("metaworld-push", kwargs={"corner": True}).make() as corner,
        make_env("metaworld-push") as whole,
    ):
        near, anywhere = (
            np.array([env.reset(seed=seed)[0]["state"][4:6] for seed in range(8)])
            for env in (corner, whole)
        )
        played = rollout.play(shipped_expert("metaworld-push"), whole, seed=0)
    assert (near <= (-0.033, 0.634)).all() and np.ptp(anywhere[:, 0]) > 0.12
    assert played.success and played.score == 1


def test_footage_with_no_hand_is_refused_as_such(robot, tmp_path):
    (videos := tmp_path / "videos").mkdir()
    noise = np.random.default_rng(0).integers(256, size=(12, 128, 128, 3), dtype=np.uint8)
    write_video(videos / "noise.mp4", noise, 30)
    for method in (None, "egobridge"):
        with pytest.raises(UserError, match="No hand is found"):
            crossmimic.cotrain(
                robot.dataset.path, tmp_path / "run", source=videos, method=method, preset="smoke"
            )
    assert not (tmp_path / "run").exists()


def test_a_handheld_gripper_is_another_body_that_moves_alike(tmp_path):
    for look in ("default", "handheld"):
        crossmimic.record("metaworld-reach", tmp_path / look, 1, look=look, size=64)
    arm, held = (crossmimic.open_dataset(tmp_path / look) for look in ("default", "handheld"))
    assert (arm.body.name, held.body.name) == ("sawyer", "handheld-gripper")
    assert np.array_equal(arm[0].actions, held[0].actions)


def test_a_hand_is_filmed_only_where_one_can_be(tmp_path):
    with pytest.raises(UserError, match="No hand can be filmed at pusht"):
        crossmimic.record("pusht", tmp_path, 1, embodiment="hand")


def test_a_hands_videos_lead_the_robot_to_where_the_cubes_were(robot, cli, tmp_path, monkeypatch):
    videos, run, made = tmp_path / "videos", tmp_path / "run", []
    crossmimic.record("so101-pick", videos, 11, embodiment="hand", size=240)
    retarget = sources.retarget
    monkeypatch.setattr(sources, "retarget", lambda *it: made.append(retarget(*it)) or made[-1])
    monkeypatch.setattr("crossmimic.algorithms.egobridge.from_hands.episodes._EPISODES", 1)
    crossmimic.cotrain(robot.dataset.path, run, source=videos, preset="smoke")
    config, (hands,) = Run.open(run).config, made
    assert (config.method, config.settings["policy"]) == ("cotrain", "waypoints")
    assert "waypoint_loss" in Run.open(run).metrics()[-1]
    assert [each.index for each in hands.episodes] == [0, 1, 2, 3], "the fifth is held out"

    places = workspace(30)
    errors = hands.camera.project(places) - true_pixels(places)
    assert np.linalg.norm(errors, axis=1).mean() < 3
    grasps, cubes = [], []
    with make_env("so101-pick") as env:
        for match in hands.matches:
            # As the studio draws it.
            seed = rollout.RECORDING_SEEDS + int(match.attempt.file.stem[-5:])
            seed = int(np.random.default_rng(seed).integers(2**32, 2**33))
            cubes.append(env.reset(seed=seed)[0]["cube"] - BASE)
            replay = hands.replay(match, 0, np.random.default_rng(0))
            grasps.append(replay.path[np.argmax(replay.actions[:, 5] < 40)])
    assert np.median(np.linalg.norm(np.subtract(grasps, cubes), axis=1)) < 0.02

    monkeypatch.setattr(sources, "retarget", lambda *_: hands)
    mixed = [robot.dataset.path, videos]
    both = crossmimic.cotrain(robot.dataset.path, tmp_path / "both", source=mixed, preset="smoke")
    assert len(crossmimic.load_policy(both).bodies) == 3, "only one source has waypoints"
    cli("resume", run, "--steps", 24)
    assert Run.open(run).metrics()[-1]["step"] == 24
    cli("overlay", videos, robot.dataset.path, "--out", tmp_path / "pairs.png")
    assert Image.open(tmp_path / "pairs.png").height == 3 * 360

    attempts = [each.attempt for each in hands.matches]
    backwards = [
        replace(it, frames=it.frames[::-1], places=it.places[::-1], grip=it.grip[::-1])
        for it in hands.episodes
    ]
    assert (
        shown_task(videos, attempts, {"take out": backwards, "put in": hands.episodes}) == "put in"
    )
    with pytest.raises(UserError, match=r"could show either .* name its `task`"):
        shown_task(videos, attempts[:2], {"put in": hands.episodes, "drop in": hands.episodes})
    wrong = [(0, 20 * n, 10 + 70 * (n % 2), 15 * (n * 4 % 6)) for n in range(6)]
    with pytest.raises(UserError, match=r"no pose of .* fits .* Check the `gripper_pixels`"):
        retarget(replace(robot, entry=Entry(gripper_pixels=wrong)), robot.dataset, videos, attempts)
    with pytest.raises(UserError, match="in only 3 attempts"):
        retarget(robot, robot.dataset, videos, attempts[:3])


@pytest.mark.slow
def test_a_real_hand_in_another_room_is_refused(robot, samples, tmp_path):
    (videos := tmp_path / "videos").mkdir()
    for number in range(10):
        shutil.copy(samples / "egodex/0.mp4", videos / f"{number}.mp4")
    with pytest.raises(UserError, match="does not show the scene"):
        crossmimic.cotrain(robot.dataset.path, tmp_path / "run", source=videos)


@pytest.mark.slow
def test_the_hand_teaches_where_the_robot_never_went(cli, tmp_path):
    lines = cli("demo", "hand", "--out", tmp_path).out.splitlines()
    alone, taught = (int(line.split()[2].rstrip("%")) for line in lines[::2])
    assert taught >= max(75, alone + 25)
