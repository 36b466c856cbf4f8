"""The built-in tasks and Gymnasium's own, as general code meets them."""

import gymnasium
import numpy as np
import pytest
import toy

from crossmimic.core.errors import ImpossibleObservation, Setback
from crossmimic.envs.guard import Guarded
from crossmimic.envs.scene import make_env
from crossmimic.tasks.dm_control import NAMES
from crossmimic.training import rollout


def test_the_suites_names_are_dm_controls_own():
    make_env("cartpole-balance").close()
    from dm_control import suite

    assert set(NAMES) == {"-".join(each) for each in suite.ALL_TASKS if each[0] != "lqr"}


@pytest.mark.parametrize(
    ("name", "steps", "size"),
    [("walker-walk", None, 64), ("adroit-hammer", 200, 64), ("drawer-hand", 240, 96)],
)
def test_gymnasium_makes_a_task_by_its_id(name, steps, size):
    with gymnasium.make(
        f"crossmimic.envs:crossmimic/{name}-v0", render_mode="rgb_array_list"
    ) as env:
        env.reset(seed=0)
        assert env.spec.max_episode_steps == steps
        assert np.shape(env.render()) == (1, size, size, 3)


@pytest.mark.parametrize("name", ["Hopper-v4", "Humanoid-v5", "InvertedPendulum-v5", "Reacher-v5"])
def test_the_rate_is_that_of_mujocos_clock(name):
    with make_env(name) as env:
        env.reset(seed=0)
        env.step(env.action_space.sample())
        assert env.metadata["render_fps"] == pytest.approx(1 / env.unwrapped.data.time)


def test_a_step_in_the_old_gym_style_is_reported():
    old = type("Old", (toy.Slide,), {"step": lambda self, action: (action, 0, False, {})})
    with pytest.raises(Setback, match=r"Old-v0 failed in step\(\).*expected 5, got 4"):
        Guarded(old(), "Old-v0").step(np.zeros(2))


class Idle:
    """Applies no torque, and refuses once it has acted so often."""

    observes = "state"

    def __init__(self, steps):
        self.left = steps

    def reset(self):
        pass

    def act(self, state):
        if not self.left:
            raise ImpossibleObservation("Too far out.")
        self.left -= 1
        return np.zeros(1, np.float32)


def test_a_refusal_spares_no_penalty():
    env = make_env("Pendulum-v1")
    whole, second_cut = (rollout.score(Idle(steps), env, 2, 0) for steps in (400, 203))
    assert whole.mean < -500 and second_cut.scores == pytest.approx(whole.scores)
    assert (whole.refused, second_cut.refused) == (0, 1)
