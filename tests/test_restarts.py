"""Episodes that begin where a video seems to be."""

import signal

import numpy as np
import pytest
import safetensors.torch
from test_imitation import same_weights

import crossmimic
from crossmimic.algorithms.eb_laifo.config import resolve
from crossmimic.algorithms.eb_laifo.explorer import PixelExplorer
from crossmimic.algorithms.eb_laifo.learner import ImitationLearner
from crossmimic.algorithms.eb_laifo.restarts import start_near
from crossmimic.envs.joints import Joints
from crossmimic.envs.scene import make_env
from crossmimic.envs.simulator import Simulator
from crossmimic.training.exploration import EpisodeRequest, explore
from crossmimic.training.folder import Run


def test_joints_follow_from_a_state_in_any_turn_of_a_hinge():
    def seen(joints):
        angle, speed = np.moveaxis(joints, -1, 0)
        return np.stack([np.cos(angle), np.sin(angle), speed], -1)

    random = np.random.default_rng(0)
    now = random.uniform((-20, -1), (20, 1), (4000, 2))
    joints = np.stack([now, now + random.normal(0, 0.05, now.shape)])
    wanted = seen(np.array([2.0, 1.5]))
    visited, moved = start_near(wanted, seen(joints), joints)
    assert abs(visited[1]) <= 1
    assert seen(moved) == pytest.approx(wanted, abs=0.05)


@pytest.fixture
def hopper():
    with make_env("Hopper-v5", size=64) as env:
        env.reset(seed=0)
        yield env


def test_a_body_is_placed_within_its_limits_and_not_in_the_floor(hopper):
    joints = Joints.of(hopper)
    standing = joints.read()
    height, knee, speed = np.eye(12)[[1, 4, 6]]

    joints.place(standing, standing + 0.2 * height + knee + 3 * speed)
    assert joints.read()[[1, 4, 6]] == pytest.approx([1.45, 0, 3], abs=0.01)
    joints.place(standing, standing - 0.3 * height)
    assert joints.read()[1] > 1.15


def test_only_mujoco_has_joints():
    assert Joints.of(make_env("toy:Slide-v0")) is None
    with make_env("cartpole-swingup") as env:
        assert Joints.of(env).read().shape == (4,)


@pytest.mark.parametrize(("change", "speed"), [({1: 0.2, 6: 3}, 3), ({2: 1, 6: 3}, 0)])
def test_an_episode_begins_at_its_start_unless_that_would_end_it(hopper, change, speed):
    settings = resolve("eb-laifo", "smoke", {"restart_share": 0.5})
    simulator = Simulator(hopper, settings.action_repeat, settings.size)
    explorer, start = PixelExplorer(simulator, settings), np.stack([simulator.joints.read()] * 2)
    start[1, [*change]] += [*change.values()]
    weights = {name: each.contiguous() for name, each in explorer.state_dict().items()}
    request = EpisodeRequest(0, 0, safetensors.torch.save(weights), start)
    played = explore(hopper, explorer, settings, request).columns
    assert played["state"][0, 5] == pytest.approx(speed, abs=0.1)
    assert np.array_equal(played["joints"][:, 1:], played["state"])


def test_a_run_restarts_some_episodes_and_resumes_them_exactly(tmp_path, monkeypatch):
    crossmimic.record("Hopper-v5", videos := tmp_path / "videos", 1, max_steps=100)

    def run(name):
        chosen = {"preset": "smoke", "steps": 500, "restart_share": 0.9, "eval_every": 1000}
        return crossmimic.imitate(videos, "Hopper-v5", tmp_path / name, **chosen)

    def interrupted(self, step, update=ImitationLearner.update):
        if step == 304:
            signal.raise_signal(signal.SIGINT)
        return update(self, step)

    whole, stopped = run("whole"), tmp_path / "stopped"
    monkeypatch.setattr(ImitationLearner, "update", interrupted)
    with pytest.raises(KeyboardInterrupt):
        run("stopped")
    assert "start" in Run.open(stopped).tensors("checkpoint")["orders"]["0"]
    crossmimic.resume(stopped)
    replay = Run.open(whole).tensors("checkpoint")["learner"]["replay"]
    speeds = replay["columns"]["state"][replay["ages"] == 0, 5:].abs().amax(1)
    assert speeds[0] < 0.01 < speeds.max()
    assert same_weights(whole, stopped)
