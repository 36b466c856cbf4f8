import os
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from crossmimic import UserError
from crossmimic.envs.looks import LOOKS
from crossmimic.envs.scene import make_env
from crossmimic.envs.simulator import Simulator


def trajectory(look):
    with make_env("walker-walk", look) as env:
        env.reset(seed=3)
        env.action_space.seed(3)
        return [env.step(env.action_space.sample())[:2] for _ in range(60)], env.render()


@pytest.mark.parametrize("look", [look for look in LOOKS if look != "default"])
def test_a_look_changes_the_picture_and_not_the_physics(look):
    (stock_steps, stock_frame), (steps, frame) = trajectory("default"), trajectory(look)
    np.testing.assert_equal(steps, stock_steps)
    assert (np.abs(frame.astype(int) - stock_frame).max(2) > 15).mean() > 0.02


def test_physics_and_picture_are_dm_controls_own():
    with make_env("walker-walk") as env:
        from dm_control import suite

        env.reset(seed=0)
        stock = suite.load("walker", "walk")
        stock.reset()
        with stock.physics.reset_context():
            stock.physics.set_state(env.unwrapped._env.physics.get_state())
        for action in np.random.default_rng(0).uniform(-1, 1, (20, 6)):
            assert env.step(action)[1] == pytest.approx(stock.step(action).reward, abs=1e-6)
        ours = env.render()
    assert np.abs(ours.astype(int) - stock.physics.render(64, 64, camera_id=0)).mean() < 10
    stock.physics.free()


@pytest.mark.filterwarnings("ignore:.*infinity")
@pytest.mark.parametrize("task", ["walker-walk", "cartpole-swingup", "finger-spin"])
def test_passes_gymnasiums_checker(task):
    with gymnasium.make(f"crossmimic/{task}-v0", render_mode="rgb_array") as env:
        check_env(env.unwrapped)
        env.reset()
        assert env.render().shape == (64, 64, 3)


@pytest.mark.parametrize("first", ["", "import mujoco"])
def test_renders_with_no_display_and_no_variable(first):
    hidden = ("DISPLAY", "MUJOCO_GL", "PYOPENGL_PLATFORM")
    variables = {name: value for name, value in os.environ.items() if name not in hidden}
    program = f"""{first}
from crossmimic.envs.scene import make_env
env = make_env("walker-walk"); env.reset(); print(env.render().std() > 10)"""
    done = subprocess.run([sys.executable, "-c", program], env=variables, capture_output=True)
    assert done.stdout.strip() == b"True" and b"Traceback" not in done.stderr


def test_environments_that_are_left_open_exit_quietly():
    program = """from crossmimic.envs.scene import make_env
kept = []
for name in "Hopper-v5", "walker-walk":
    kept.append(env := make_env(name)); env.reset(); env.render()"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert b"Traceback" not in done.stderr


def test_the_simulator_scales_and_repeats_actions():
    simulator = Simulator(make_env("toy:Slide-v0"), action_repeat=3, size=64)
    start = simulator.reset(1).state
    step = simulator.step(np.array([0.25, -0.5], np.float32))
    assert step.state - start == pytest.approx([3 * 0.1 * 0.5, 3 * 0.1 * -1])
    assert step.control_steps == 3 and step.frame.shape == (64, 64, 3)


def test_pictures_are_not_state():
    simulator = Simulator(make_env("toy:SlidePixels-v0"), 1, 32)
    assert simulator.state_dim == 0 and simulator.reset(0).state.size == 0


@pytest.mark.parametrize(
    ("name", "look", "message"),
    [
        ("walker-wlak", "default", "Did you mean 'walker-walk'"),
        ("walker-walk", "ful", "Did you mean 'full'"),
        ("Pendulum-v1", "purple", "in the look 'purple'"),
        ("no_such_module:Id-v0", "default", "PYTHONPATH"),
    ],
)
def test_says_why_an_environment_cannot_be_used(name, look, message):
    with pytest.raises(UserError, match=message):
        make_env(name, look)
