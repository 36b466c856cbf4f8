"""The Drawer task, its scripted demonstrators and what they log."""

from collections import Counter
from contextlib import closing

import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env

import crossmimic
from crossmimic.algorithms.egobridge.config import resolve
from crossmimic.algorithms.egobridge.data.demonstrations import Demonstrations, Trajectory
from crossmimic.algorithms.egobridge.data.rigging import new_rig
from crossmimic.data.mapping import read_mapping
from crossmimic.envs.scene import make_env
from crossmimic.envs.simulator import read_state
from crossmimic.experiments.results import read_results
from crossmimic.kinematics.chain import Chain
from crossmimic.kinematics.projection import projection
from crossmimic.tasks.drawer import scene
from crossmimic.tasks.egocentric.bodies import BASES, TIP, URDF
from crossmimic.tasks.egocentric.logs import HEAD, tracked
from crossmimic.tools.record import shipped_expert
from crossmimic.training import rollout

WRIST = "observation.images.wrist"


@pytest.mark.filterwarnings("ignore:.*symmetric and normalized")
@pytest.mark.parametrize("name", scene.BODIES)
def test_gymnasiums_checker_passes(name):
    with closing(make_env(name, size=32)) as env:
        check_env(env.unwrapped, skip_render_check=True)
        assert env.unwrapped.render().shape == (32, 32, 3)


def test_both_scripts_succeed_and_the_hand_takes_half_the_time():
    seconds = []
    for name in scene.BODIES:
        env = make_env(name)
        played = [rollout.play(shipped_expert(name), env, seed) for seed in range(24)]
        assert np.mean([each.success for each in played]) >= 0.95
        assert all(each.score == 3 for each in played if each.success)
        seconds.append(np.mean([len(each.rewards) for each in played]) / env.metadata["render_fps"])
    assert seconds[0] / seconds[1] == pytest.approx(2, abs=0.2)


def test_a_drawer_that_is_shut_empty_earns_nothing_and_ends_the_episode():
    env, expert = make_env(scene.HAND), shipped_expert(scene.HAND)
    observation, _ = env.reset(seed=0)
    expert.reset()
    score, over = 0, False
    while not over:
        never_pinching = np.float32([*expert.act(read_state(env, observation))[:3], 1])
        observation, reward, over, out_of_time, info = env.step(never_pinching)
        score += reward
        assert not out_of_time
    assert score == 0 and not info["is_success"] and observation["toy"][2] < 0.02


def test_48_seeds_open_each_drawer_twice_and_the_top_right_is_held_out():
    def opened(look):
        env = make_env(scene.HAND, look)
        return Counter(tuple(env.reset(seed=s)[0]["drawer"][1:].round(3)) for s in range(48))

    every, seen, held_out = map(opened, ("default", "seen", "held-out"))
    assert [*every.values()] == [2] * 24
    middle_y, middle_z = np.mean([*every], 0)
    assert {*held_out} == {(y, z) for y, z in every if y < middle_y and z > middle_z}
    assert {*seen} == {*every} - {*held_out}


def test_a_look_changes_the_picture_and_not_the_physics():
    first, *others = (
        rollout.play(shipped_expert(scene.HAND), make_env(scene.HAND, look), 5, film_size=96)
        for look in ("default", "new-object", "new-scene")
    )
    toy_alone, everything = ((each.frames[0] != first.frames[0]).any(-1).mean() for each in others)
    assert 0 < toy_alone < 0.01 and everything > 0.7
    for other in others:
        assert np.array_equal(other.observations[-1]["toy"], first.observations[-1]["toy"])


def test_the_urdf_moves_as_the_simulated_arm_does():
    env, chain = make_env(scene.ARM), Chain(URDF.read_text(), TIP)
    env.reset(seed=0)
    env.action_space.seed(0)
    assert np.allclose(
        [chain.low, chain.high], [env.action_space.low[:6], env.action_space.high[:6]]
    )
    for _ in range(10):
        seen = env.step(env.action_space.sample())[0]
        pose = chain.pose(torch.tensor(seen["agent_pos"][None, :6]).float())[0].numpy()
        assert pose[:3] + BASES["right"] == pytest.approx(seen["tip"][:3], abs=1e-5)
        assert abs(pose[3:] @ seen["tip"][3:]) == pytest.approx(1, abs=1e-5)


def test_the_tracker_is_noisy_and_loses_the_hand_at_times():
    still = np.tile([0, 0, 0, 1.0, 0, 0, 0], (5000, 1))
    hands, heads = tracked(still, still, np.random.default_rng(0))
    assert np.nanstd(hands[:, :3], 0) == pytest.approx([0.003] * 3, rel=0.1)
    assert np.isnan(heads[:, 0]).mean() < 0.02 < np.isnan(hands[:, 0]).mean() < 0.08


@pytest.mark.parametrize("name", scene.BODIES)
def test_a_recorded_body_is_where_its_own_picture_shows_the_toy_that_it_lifts(drawer_data, name):
    """Through the reader, the mapping, the kinematics or the tracks, and the lens."""
    mapping = read_mapping(drawer_data[scene.ARM] / "mapping.toml")
    source = Demonstrations.open(drawer_data[name], mapping)
    assert source.cameras == ((HEAD, WRIST) if name == scene.ARM else (HEAD,))
    settings = resolve("cotrain", "fast", {"policy": "transformer"})
    motion = Trajectory(source, 0, new_rig(source, settings, 50, calibrated=True))
    first = next(source.dataset.frames(0, HEAD)).astype(int)
    toy = np.argwhere(first[..., 0] > 3 * first[..., 1]).mean(0)[::-1] + 0.5

    # Seen from the episode's first camera pose, the body's lowest point is at the toy.
    lifted = int(motion.numbers["next.reward"].argmax())
    grasp = motion.tracks[0][:lifted, 2].nan_to_num(9).argmin()
    seen = motion.rig.arms[0].seen(motion.tracks[0][grasp], motion.cameras[0, 0], False).numpy()
    pixel = projection(motion.rig).project(seen) * first.shape[1::-1]
    assert pixel == pytest.approx(toy, abs=2)


@pytest.mark.slow
def test_a_sweep_records_trains_and_scores_with_the_wrist_camera(cli, tmp_path):
    chosen = "--methods", "egobridge", "--seeds", 0, "--settings", "held-out", "--workers", 1
    folders = "--out", tmp_path, "--results", tmp_path
    cli("sweep", "drawer", "--preset", "smoke", *chosen, *folders)
    scores = {row["method"]: float(row["score"]) for row in read_results(tmp_path / "drawer.csv")}
    assert scores == {"expert": 3, "egobridge": 0}
    policy = crossmimic.load_policy(tmp_path / "egobridge_drawer_smoke_0")
    assert policy.spec.inputs.cameras == (HEAD, WRIST)
