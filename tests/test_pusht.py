"""PushT against gym-pusht and the public human episodes, and its demonstrator."""

import numpy as np
import pytest
import zarr
from gymnasium.utils.env_checker import check_env

from crossmimic.envs.scene import make_env
from crossmimic.tasks.pusht import scene
from crossmimic.tasks.pusht.picture import Painter
from crossmimic.tools.record import shipped_expert
from crossmimic.training import rollout


def shove(env, seed):
    """Lunge at the block, which meets walls and corners too. Yields each action and its outcome."""
    observation, _ = env.reset(seed=seed)
    random = np.random.default_rng(seed)
    for _ in range(15):
        action = np.clip(observation["block_pose"][:2] + random.normal(0, 50, 2), 0, 512)
        for _ in range(4):
            observation, reward, *_ = env.step(action)
            yield action, observation, reward


@pytest.mark.parametrize("seed", range(10))
def test_the_circle_is_gym_pushts_task(stock_pusht, seed):
    stock_pusht.reset(seed=seed)
    for action, ours, reward in shove(make_env("pusht-circle"), seed):
        theirs, stock_reward, _, _, info = stock_pusht.step(action)
        np.testing.assert_allclose(ours["agent_pos"], theirs["agent_pos"], atol=1e-9)
        np.testing.assert_allclose(ours["block_pose"][:2], info["block_pose"][:2], atol=1e-9)
        assert reward == pytest.approx(stock_reward)
        assert np.abs(ours["pixels"].astype(int) - theirs["pixels"]).mean() < 0.5


def test_pictures_are_those_of_the_human_episodes(samples):
    data = zarr.open_group(samples / "pusht" / "pusht_cchi_v7_replay.zarr", mode="r")["data"]
    painter = Painter(scene.PUSHERS["pusht-circle"], scene.LOOKS["default"], 96)
    for state, picture in zip(
        data["state"][:160:8].astype(float), data["img"][:160:8], strict=True
    ):
        assert np.abs(painter.draw(state[:2], state[2:]) - picture).mean() < 0.5


@pytest.mark.parametrize("name", scene.PUSHERS)
def test_gymnasiums_checker_passes(name):
    check_env(make_env(name).unwrapped, skip_render_check=False)


def test_the_pusher_changes_the_physics_and_the_look_does_not():
    def last(name, look):
        return list(shove(make_env(name, look), 0))[-1][1]

    plain, dressed = last("pusht", "default"), last("pusht", "purple-mirrored")
    np.testing.assert_array_equal(plain["block_pose"], dressed["block_pose"])
    assert dressed["goal_pose"][2] == -plain["goal_pose"][2]
    assert tuple(np.median(dressed["pixels"], (0, 1))) == (128, 0, 128)
    assert np.abs(plain["block_pose"] - last("pusht-circle", "default")["block_pose"]).max() > 5


def test_an_episodes_score_is_its_best_reward():
    played = rollout.play(shipped_expert("pusht"), make_env("pusht"), seed=3, steps=100)
    assert 0 < played.score == max(played.rewards) < sum(played.rewards)
    assert played.success == (played.score >= 0.9)


@pytest.mark.parametrize(("name", "look"), [("pusht", "mirrored"), ("pusht-circle", "default")])
def test_the_demonstrator_succeeds(name, look):
    assert rollout.score(shipped_expert(name), make_env(name, look), 20, 0).success >= 0.9
