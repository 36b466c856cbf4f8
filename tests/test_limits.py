"""What a co-trained policy sends to a robot, and what it refuses to answer."""

import shutil
from pathlib import Path

import lab
import numpy as np
import pytest

import crossmimic
from crossmimic.core.types import ActionMeaning, Body
from crossmimic.kinematics.rig import RigSpec
from crossmimic.kinematics.rotations import Rotations
from crossmimic.models.controller import Controller
from crossmimic.models.limits import ActionLimit, Limits

STATE, CAMERA, NAMES = "observation.state", "observation.images.top", ("pan", "lift", "elbow")
PICTURE = lab.reach(0, 2).frames[0]
RELEASED = Path(__file__).with_name("released") / "1"


def train(folder, episode, names=NAMES, episodes=3, **settings):
    """`episode` gives a state and actions."""

    def columns(index):
        return dict(zip((STATE, "action"), episode(index), strict=True))

    named = dict.fromkeys((STATE, "action"), names)
    lab.write_lerobot_v2(folder / "data", columns, episodes=episodes, names=named)
    settings = {"preset": "smoke", "steps": 2, **settings}
    return crossmimic.cotrain(folder / "data", folder / "run", **settings)


def sweep(index):
    """0.02 rad a step, between 0.5 and 2.5."""
    path = np.linspace(0.5, 2.5, 101)[:: 1 if index % 2 else -1, None] + [0, 0.1, 0.2]
    return path[:-1], path[1:]


def seeing(state, picture=PICTURE):
    return {CAMERA: picture, STATE: np.float32(state)}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    # Untrained and absolute, so that its plans are far from the state.
    return train(tmp_path_factory.mktemp("sweep"), sweep, relative_actions=False)


def test_commands_start_at_the_measured_state_and_keep_to_the_demonstrated_step(run):
    policy, state = crossmimic.load_policy(run), np.float32([0.5, 0.6, 0.7])
    assert np.abs(policy.plan(seeing(state))[0] - state).max() > 0.5
    path = [state]
    for _ in range(2 * policy.executed + 5):
        path.append(policy.act(seeing(path[-1])))
    assert np.abs(np.diff(path, axis=0)).max() == pytest.approx(0.02, abs=1e-4)


def test_a_robot_that_was_moved_is_not_snapped_back(run):
    controller = crossmimic.load_policy(run).controller()
    controller.chunk(seeing([0.5, 0.6, 0.7]))
    chunk = controller.chunk(seeing(moved := [2.5, 2.6, 2.7]))
    assert np.abs(chunk.actions[0] - moved).max() <= 0.0201 and chunk.limited[0].all()


@pytest.mark.parametrize("state", [np.degrees([1, 1, 1]), [0, 0, 0], [1, 1e30, 1], [1, 1, -5]])
def test_a_state_far_from_training_is_refused_with_its_joint_and_range(run, state):
    policy = crossmimic.load_policy(run)
    for answer in (policy.plan, policy.act):
        with pytest.raises(crossmimic.UserError, match=r"(pan|lift|elbow) is .* from 0\.\d to 2"):
            answer(seeing(state))
    assert np.isfinite(policy.act(seeing([0.3, 2.9, 1]))).all()


def test_radians_are_refused_by_a_policy_of_degrees(tmp_path):
    policy = crossmimic.load_policy(train(tmp_path, lambda n: map(np.degrees, sweep(n))))
    with pytest.raises(crossmimic.UserError, match="units"):
        policy.act(seeing([1.5, 1.6, 1.7]))


@pytest.mark.parametrize(("level", "kind"), [(0, "black"), (255, "blank")])
def test_a_blank_picture_is_refused_even_within_a_chunk(run, level, kind):
    policy = crossmimic.load_policy(run)
    policy.act(seeing([1, 1, 1]))
    with pytest.raises(crossmimic.UserError, match=f"{CAMERA} is {kind}"):
        policy.act(seeing([1, 1, 1], np.full_like(PICTURE, level)))


def test_a_camera_that_was_black_in_training_may_be_so(tmp_path, monkeypatch):
    dark = np.zeros_like(PICTURE)
    monkeypatch.setattr(lab, "reach", lambda _, steps: lab.Reach({}, {}, [dark] * steps))
    policy = crossmimic.load_policy(train(tmp_path, sweep))
    assert np.isfinite(policy.act(seeing([1, 1, 1], dark))).all()


def test_a_gripper_may_snap_shut_but_one_glitch_allows_no_jump(tmp_path):
    def episode(index):
        state, actions = (each.copy() for each in sweep(index))
        actions[:, 2], state[:, 2] = np.arange(100) < 50, np.arange(100) < 51
        actions[30, 0] += 2 * (index == 1)
        return state, actions

    run = train(tmp_path, episode, ("pan", "lift", "gripper"), episodes=4)
    steps = [each.step for each in crossmimic.load_policy(run).spec.limits.actions]
    assert steps == pytest.approx([0.02, 0.02, 1], abs=1e-4)


def test_changes_that_share_the_states_names_stay_small(tmp_path):
    def episode(index):
        changes = 0.01 * np.sin(np.arange(90)[:, None] / 15 + [index, index + 1, index + 2])
        return 0.5 + changes.cumsum(0) - changes, changes

    policy = crossmimic.load_policy(train(tmp_path, episode, ("x", "y", "z")))
    observation = seeing([0.4, 0.5, 0.6])
    assert np.abs([*policy.plan(observation), policy.act(observation)]).max() <= 0.01 + 1e-6


def test_no_recorded_action_is_out_of_reach(tmp_path):
    def episode(index):
        return (each / 10 + index for each in sweep(1))

    policy = crossmimic.load_policy(train(tmp_path, episode, episodes=2))
    held_out = np.float32([*episode(1)][1])
    low, high = policy.normalizers[0].action_bounds.numpy()
    assert (low <= held_out + 1e-6).all() and (held_out <= high + 1e-6).all()


def controller(plans, limit, *, names=("a",), executed=8, **rig):
    spec = RigSpec(body=Body("", names, names), fps=10, horizon=16, seconds=1.6, **rig)
    limits = Limits(actions=[limit] * len(names), state=[], blanks=[])
    plans = iter(plans)

    def plan(observation):
        return np.tile(np.float32(next(plans)), (16, 1)), np.float32(observation["state"])

    return Controller(plan, limits, Rotations(names, spec), executed)


def test_a_chunk_fades_in_over_the_last():
    blending = controller([[0], [3]], ActionLimit())
    blending.chunk({"state": [0]})
    assert blending.chunk({"state": [0]}).actions[:4, 0] == pytest.approx([1, 2, 3, 3])


def test_a_client_that_stops_early_goes_on_from_there():
    ramp = controller([[9], [9]], ActionLimit(step=0.25, measured=0, lead=5))
    ramp.chunk({"state": [0]})
    assert ramp.chunk({"state": [0.5], "executed": 2}).actions[0, 0] == 0.75


def test_an_angle_that_wraps_takes_the_short_way():
    limit = ActionLimit(step=0.1, measured=0, lead=0.2)
    turning = controller([[3.1], [-3.1]], limit, angles={"a": 3.0})
    turning.chunk({"state": [3.1]})
    chunk = turning.chunk({"state": [-3.14]})
    assert np.abs(chunk.actions + 3.14).max() < 0.05 and not chunk.limited.any()


@pytest.mark.parametrize(("unit", "turn"), [("degrees", 360), ("ticks", 4096)])
def test_an_angle_wraps_in_its_own_unit(unit, turn):
    rig = {"angles": {"a": 0.0}, "meanings": [ActionMeaning("position", unit, 0)]}
    turning = controller([[turn / 4], [turn - 9]], ActionLimit(step=2, measured=0, lead=4), **rig)
    assert turning.chunk({"state": [0]}).actions[:3, 0].tolist() == [2, 4, 6]
    turning.reset()
    assert turning.chunk({"state": [1]}).actions[:3, 0].tolist() == [turn - 1, turn - 3, turn - 5]


def test_a_run_of_format_1_is_protected_by_its_stored_ranges(tmp_path):
    run = shutil.copytree(RELEASED / "keypoints", tmp_path / "run")
    (run / "samples.safetensors").unlink()
    policy, given = crossmimic.load_policy(run), {"pixels": PICTURE, "agent_pos": [300, 300]}
    for change in ({"agent_pos": [3e4, 300]}, {"pixels": 0 * PICTURE}):
        with pytest.raises(crossmimic.UserError, match="training"):
            policy.act(given | change)
    low, high = policy.normalizers[0].action_bounds.numpy()
    assert (np.abs(policy.act(given) - 300) <= (high - low) / 5 + 1e-3).all()
