import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import crossmimic
from crossmimic.algorithms.eb_laifo.config import resolve
from crossmimic.envs.scene import make_env
from crossmimic.experiments.results import read_results
from crossmimic.tools.record import shipped_expert
from crossmimic.training import rollout

TASKS = "adroit-door", "adroit-hammer"


@pytest.mark.parametrize("name", TASKS)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_gymnasiums_checker_passes(name):
    check_env(make_env(name).unwrapped)


@pytest.mark.parametrize(
    ("name", "original", "sensed"),
    [("adroit-door", "Door", slice(4, -2)), ("adroit-hammer", "Hammer", slice(2, -7))],
)
def test_the_hand_moves_as_gymnasium_robotics_own(name, original, sensed):
    ours = make_env(name)
    theirs = gymnasium.make(f"gymnasium_robotics:AdroitHand{original}-v1").unwrapped
    ours.reset(seed=0), theirs.reset(seed=0)
    for action in np.random.default_rng(0).uniform(-1, 1, (10, *ours.action_space.shape)):
        observation, *_ = ours.step(action)
        theirs.step(action)
    assert observation["agent_pos"] == pytest.approx(theirs.data.qpos[sensed], abs=1e-4)


@pytest.mark.parametrize(
    ("name", "idle"), [("adroit-door", -200 * 0.1 * 1.57**2 / 20), ("adroit-hammer", -1.82)]
)
def test_the_expert_succeeds_and_an_idle_hand_gets_the_dense_term(name, idle):
    env = make_env(name)
    played = rollout.score(shipped_expert(name), env, 10, 0)
    assert played.success >= 0.9 and 140 < played.mean < 200
    env.reset(seed=0)
    steps = [env.step(np.zeros(env.action_space.shape)) for _ in range(200)]
    assert sum(step[1] for step in steps) == pytest.approx(idle, abs=0.05)
    assert steps[-1][2:] == (False, True, {"is_success": False})


@pytest.mark.parametrize("name", TASKS)
def test_a_look_changes_the_picture_and_not_the_physics(name):
    stock, light, color = (
        rollout.play(shipped_expert(name), make_env(name, look), 0, film_size=64, steps=30)
        for look in ("default", "light", "color")
    )
    assert np.array_equal(stock.actions, light.actions)
    assert np.array_equal(stock.actions, color.actions)
    assert np.mean(light.frames) < 0.7 * np.mean(stock.frames)
    red, _, blue = color.frames[0][30, 14].astype(int)
    assert blue > red + 100


def test_sensors_and_the_reward_are_on_for_adroit_alone():
    def chosen(env, **overrides):
        settings = resolve("eb-laifo", "fast", overrides, make_env(env).metadata)
        return settings.sensors, settings.task_weight

    assert chosen("adroit-hammer") == (("agent_pos",), 1)
    assert chosen("adroit-door", sensors=[], task_weight=0) == chosen("walker-walk") == ((), 0)


@pytest.mark.slow
def test_a_sweep_films_the_settings_own_task(cli, tmp_path):
    chosen = "--methods", "eb-laifo", "--settings", "hammer-color", "--workers", 1
    cli("sweep", "adroit", "--preset", "smoke", *chosen, "--out", tmp_path, "--results", tmp_path)
    scores = {row["method"]: float(row["score"]) for row in read_results(tmp_path / "adroit.csv")}
    assert scores["expert"] > 140 and scores["eb-laifo"] < 0
    policy = crossmimic.load_policy(tmp_path / "eb-laifo_hammer-color_smoke_0")
    assert (policy.action_dim, policy.state_dim, policy.vision.event_shift) == (26, 24, 1)
