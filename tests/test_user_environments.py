"""Environments as other people write them."""

import gymnasium
import numpy as np
import pytest
import toy

import crossmimic
from crossmimic.core.errors import ImpossibleObservation
from crossmimic.envs.scene import make_env
from crossmimic.tools.record import record
from crossmimic.training import rollout


@pytest.fixture
def registered(monkeypatch):
    """The id of a Slide with other attributes."""

    def register(**attributes):
        entry = type("Own", (toy.Slide,), attributes)
        spec = gymnasium.envs.registration.EnvSpec(
            "Own-v0", entry, max_episode_steps=8, disable_env_checker=True
        )
        monkeypatch.setitem(gymnasium.registry, spec.id, spec)
        return spec.id

    return register


def test_pendulum_is_recorded_at_the_rate_of_its_steps(tmp_path):
    record("Pendulum-v1", tmp_path, 1, expert="random", max_steps=4)
    (episode,) = crossmimic.open_dataset(tmp_path)
    assert episode.timestamps == pytest.approx([0, 0.05, 0.1, 0.15])
    assert gymnasium.make("Pendulum-v1").metadata["render_fps"] == 30


@pytest.mark.parametrize(
    ("attributes", "rate"),
    [
        ({}, toy.FPS),
        ({"dt": None}, toy.FPS),
        ({"dt": np.float32(0.25)}, 4),
        ({"dt": 0.02, "metadata": {"render_modes": ["rgb_array"]}}, 50),
        ({"dt": 0.02, "frame_skip": 5}, toy.FPS),
        ({"dt": 0.002, "control_freq": 25}, 25),
        ({"control_timestep": lambda self: 0.04}, 25),
    ],
)
def test_the_rate_is_that_of_the_step(registered, attributes, rate):
    assert make_env(registered(**attributes)).metadata["render_fps"] == rate


def test_reused_arrays_are_kept_as_they_were(registered):
    frame, state = np.zeros((toy.SIZE, toy.SIZE, 3), np.uint8), np.zeros(2, np.float32)
    reusing = registered(
        render=lambda self: np.add(toy.Slide.render(self), 0, out=frame),
        observation=lambda self: np.add(toy.Slide.observation(self), 0, out=state),
    )
    found, expected = (
        rollout.play(toy.ScriptedExpert(), make_env(name), 0, film_size=toy.SIZE, steps=5)
        for name in (reusing, "toy:Slide-v0")
    )
    np.testing.assert_array_equal(found.frames, expected.frames)
    np.testing.assert_array_equal(found.observations, expected.observations)


@pytest.mark.parametrize("error", [RuntimeError, OSError, SystemExit])
def test_a_constructor_that_raises_is_named(cli, registered, tmp_path, error):
    def fail(self, render_mode):
        raise error("no licence")

    asked = "--env", registered(__init__=fail), "--episodes", 1, "--out", tmp_path
    message = cli("record", *asked, code=2).err
    assert "Own-v0" in message and f"{error.__name__}: no licence" in message


@pytest.mark.parametrize(("code", "error"), [("1 / 0", "ZeroDivision"), ("def", "Syntax")])
def test_a_module_that_raises_is_named(tmp_path, monkeypatch, code, error):
    (tmp_path / "faulty.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(crossmimic.UserError, match=f"faulty:Own-v0.*{error}Error"):
        make_env("faulty:Own-v0")


@pytest.mark.parametrize(("info", "rate"), [({"success": 1.0}, 1), ({"success": 0}, 0), ({}, None)])
def test_success_may_be_called_so(registered, info, rate):
    env = make_env(registered(step=lambda self, action: (*toy.Slide.step(self, action)[:4], info)))
    assert rollout.score(toy.ScriptedExpert(), env, 2, 0).success == rate


class Refusing(toy.ScriptedExpert):
    def __init__(self, after):
        self.left = after

    def act(self, position):
        if not self.left:
            raise ImpossibleObservation("Too far out.")
        self.left -= 1
        return super().act(position)


def test_a_refusal_fails_the_episode_unless_it_is_the_first_step():
    env = make_env("toy:Slide-v0")
    whole, cut = (rollout.play(each, env, 0) for each in (toy.ScriptedExpert(), Refusing(20)))
    assert whole.success and cut.success is False
    assert cut.score == sum(whole.rewards[:20])
    with pytest.raises(ImpossibleObservation):
        rollout.play(Refusing(0), env, 0)


def test_an_imitation_policy_refuses_a_black_picture_but_not_a_dot(finished_run):
    policy, frame = crossmimic.load_policy(finished_run), np.zeros((480, 640, 3), np.uint8)
    frame[200, 300] = 255
    assert policy.act(frame).shape == (2,)
    with pytest.raises(ImpossibleObservation, match="'pixels' is all black"):
        policy.act(np.zeros_like(frame))
