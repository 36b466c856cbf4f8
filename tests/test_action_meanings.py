"""Positions, changes and velocities, told apart by the data."""

import numpy as np
import pytest
import synthetic
from synthetic import wander

from crossmimic.core.errors import UserError
from crossmimic.data.actions import action_meanings
from crossmimic.data.formats import open_dataset
from crossmimic.data.mapping import Entry


def meanings(episode, names=None, **entry):
    found = action_meanings(synthetic.dataset(episode, names=names), Entry(**entry))
    return [(each.kind, each.measured) for each in found]


def ahead(state):
    return np.diff(state, axis=0, append=state[-1:])


def servo(goals, share):
    state = [goals[0]]
    for goal in goals[:-1]:
        state.append(state[-1] + share * (goal - state[-1]))
    return np.array(state)


@pytest.mark.parametrize("names", [None, ["x", "y", "z"]])
@pytest.mark.parametrize(
    ("kind", "command"),
    [
        ("position", lambda state: state + ahead(state)),
        ("position", lambda state: state),
        ("change", ahead),
        ("change", lambda state: np.diff(state, axis=0, prepend=state[:1])),
        ("change", lambda state: 80 * ahead(state)),
        ("velocity", lambda state: 10 * ahead(state)),
        ("velocity", lambda state: np.degrees(10 * ahead(state))),
    ],
)
@pytest.mark.parametrize("centre", [0, 0.5])
def test_the_kind_comes_from_the_numbers(kind, command, names, centre):
    def episode(index):
        state = centre + 0.3 * wander(index)
        return {"action": command(state), "state": state}

    assert meanings(episode, names) == [(kind, 0), (kind, 1), (kind, 2)]


@pytest.mark.parametrize("share", [0.05, 0.3, 1])
def test_a_servo_that_lags_and_sags_is_found_in_any_order(share):
    def episode(index):
        goals = np.c_[wander(index), np.full(120, 0.7)]
        return {"action": goals, "state": (servo(goals, share) - 0.02)[:, [1, 0, 2, 3]]}

    assert meanings(episode) == [("position", place) for place in (1, 0, 2, 3)]


@pytest.mark.parametrize("measure", [np.degrees, lambda goals: goals + 1, np.negative])
def test_a_state_with_another_unit_or_zero_is_no_origin(measure):
    def episode(index):
        return {"action": wander(index), "state": measure(wander(index))}

    assert meanings(episode) == [("position", None)] * 3


def test_velocities_beside_an_idle_joint_a_gripper_and_measured_velocities():
    def episode(index):
        joints = np.c_[wander(index), np.ones(120)]
        speeds, grip = 10 * ahead(joints), np.arange(120) > 30 + 10 * index
        return {"action": np.c_[speeds, grip], "state": np.c_[joints, speeds]}

    assert meanings(episode) == [*(("velocity", n) for n in range(4)), ("position", None)]


def test_a_grippers_changes_are_told_from_its_joints():
    def episode(index):
        joints = wander(index)
        return {"action": ahead(joints) @ [[1, 1, -1], [1, -1, 1], [-1, 1, 1]], "state": joints}

    assert [kind for kind, _ in meanings(episode)] == ["change"] * 3


def test_forces_have_no_kind():
    def episode(index):
        forces = np.random.default_rng(index).normal(size=(120, 2))
        speeds = np.cumsum(forces, 0) / 10 - forces / 10
        return {"action": forces, "state": np.c_[np.cumsum(speeds, 0) / 10, speeds]}

    assert meanings(episode) == [(None, None)] * 2


def test_the_mapping_overrules_the_numbers():
    def episode(index):
        return {"action": ahead(wander(index)), "state": wander(index)}

    names = ["a", "b", "gripper"]
    assert meanings(episode, names, kind="velocity")[:2] == [("velocity", 0), ("velocity", 1)]
    assert meanings(episode, names, kind={"b": "position"})[1] == ("position", None)
    with pytest.raises(UserError, match="Did you mean 'gripper'"):
        meanings(episode, names, kind={"griper": "position"})


@pytest.mark.parametrize(
    ("path", "count", "unit"),
    [
        ("lerobot/v21_unitree_g1", 26, "radians"),
        ("lerobot/v21_koch_screwdriver_novideo", 5, "-100..100"),
        ("lerobot/v30_rebot_b601", 7, None),
        ("pusht/pusht_cchi_v7_replay.zarr", 2, None),
    ],
)
def test_real_positions(samples, path, count, unit):
    found = action_meanings(open_dataset(samples / path), Entry())[:count]
    assert [(each.kind, each.measured) for each in found] == [("position", n) for n in range(count)]
    assert found[0].unit == unit
