"""The Laundry task, its scripted demonstrators and what they log."""

from contextlib import closing

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import crossmimic
from crossmimic.algorithms.egobridge.config import resolve
from crossmimic.algorithms.egobridge.data.demonstrations import Demonstrations, Trajectory
from crossmimic.algorithms.egobridge.data.rigging import new_rig
from crossmimic.data.mapping import read_mapping
from crossmimic.envs.scene import make_env
from crossmimic.envs.simulator import read_state
from crossmimic.kinematics.projection import projection
from crossmimic.tasks.egocentric.logs import HEAD
from crossmimic.tasks.laundry import shirt
from crossmimic.tools.record import shipped_expert
from crossmimic.training import rollout

BODIES = "laundry", "laundry-hands"


@pytest.mark.filterwarnings("ignore:.*symmetric and normalized")
@pytest.mark.parametrize("name", BODIES)
def test_gymnasiums_checker_passes(name):
    with closing(make_env(name, size=32)) as env:
        check_env(env.unwrapped, skip_render_check=True)


def test_folds_are_reflections_and_a_heap_is_none():
    vertices = shirt.FLAT.copy()
    x, y, _ = vertices.T
    assert shirt.folds(vertices) == (False, False, False)
    y[y < -0.08] = -0.16 - y[y < -0.08]
    assert shirt.folds(vertices) == (True, False, False)
    y[y > 0.08] = 0.16 - y[y > 0.08]
    assert shirt.folds(vertices) == (True, True, False)
    x[:] = abs(x)
    assert shirt.folds(vertices) == (True, True, True)
    assert not any(shirt.folds(shirt.FLAT / 10))
    assert not any(shirt.folds(vertices + np.array([0, 0, 0.1])))


@pytest.mark.parametrize("name", BODIES)
def test_a_script_folds_the_shirt_stage_by_stage(name):
    for seed in range(2):
        played = rollout.play(shipped_expert(name), make_env(name), seed)
        assert played.success and [*filter(None, played.rewards)] == [1, 1, 1]


def test_fingers_that_never_close_leave_the_shirt_where_it_lies():
    env, expert = make_env("laundry-hands"), shipped_expert("laundry-hands")
    observation = first = env.reset(seed=0)[0]
    expert.reset()
    for _ in range(100):
        action = expert.act(read_state(env, observation)).copy()
        action[3::4] = 1
        observation, reward, *_ = env.step(action)
        assert reward == 0
    assert observation["shirt"] == pytest.approx(first["shirt"], abs=0.002)


@pytest.mark.slow
@pytest.mark.parametrize("name", BODIES)
def test_each_recorded_side_first_grasps_at_its_own_end_of_the_pictured_shirt(tmp_path, name):
    """Through the reader, the mapping, the kinematics or the tracks, and the lens."""
    crossmimic.record(name, tmp_path, 1, size=64)
    mapping = read_mapping(tmp_path / "mapping.toml") if name == "laundry" else {}
    source = Demonstrations.open(tmp_path, mapping)
    settings = resolve("cotrain", "fast", {"policy": "transformer"})
    motion = Trajectory(source, 0, new_rig(source, settings, 50, calibrated=True))
    sleeves, grasps = np.flatnonzero(motion.numbers["next.reward"])[1], []
    for place, arm in enumerate(motion.rig.arms):
        heights = motion.tracks[place][:sleeves, 2].nan_to_num(9)
        grasp = motion.tracks[place][(heights < heights.min() + 0.01).nonzero()[0, 0]]
        seen = arm.seen(grasp, motion.cameras[0, place], False).numpy()
        grasps.append(projection(motion.rig).project(seen) * 64)

    first = next(source.dataset.frames(0, HEAD)).astype(int)
    column, row = np.mean(grasps, 0).astype(int)
    cloth = np.abs(first - first[row, column]).sum(-1) < 30
    ends = np.flatnonzero(cloth.any(0))[[0, -1]] + 0.5
    assert [across for across, _ in grasps] == pytest.approx(ends, abs=3)
