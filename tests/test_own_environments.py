"""An environment, an expert and a learning loop that the user brings."""

import json

import gymnasium
import numpy as np
import pytest
import safetensors.torch
import toy
from PIL import Image

import crossmimic
from crossmimic.envs.looks import LOOKS
from crossmimic.envs.scene import Scene, make_env
from crossmimic.training.folder import Run

SMALL = {"preset": "smoke", "size": 32, "steps": 80}


def slide(**kwargs):
    return gymnasium.wrappers.TimeLimit(toy.Slide(**kwargs), toy.STEPS)


def weights(run):
    stored = safetensors.torch.load_file(run / "policy.safetensors")
    return {name: each.tolist() for name, each in stored.items()}


@pytest.mark.report
def test_an_object_and_a_factory_learn_what_an_id_does(toy_videos, tmp_path):
    made = slide()
    made.close = lambda: pytest.fail("It is the user's to close.")
    runs = [
        crossmimic.imitate(toy_videos, env, tmp_path / name, **SMALL)
        for name, env in {"id": "toy:Slide-v0", "object": made, "factory": slide}.items()
    ]
    assert weights(runs[0]) == weights(runs[1]) == weights(runs[2])
    with pytest.raises(crossmimic.UserError, match=r"slide, given in Python.* env="):
        crossmimic.resume(runs[2], 96)
    crossmimic.resume(runs[0], 96), crossmimic.resume(runs[2], 96, env=slide)
    assert crossmimic.evaluate(runs[2], env=slide) == crossmimic.evaluate(runs[0])


def test_a_run_keeps_its_env_kwargs(cli, toy_videos, tmp_path):
    def score(*flags):
        return json.loads(cli("eval", tmp_path, "--json", *flags).out)["mean"]

    given = "--env", "toy:Slide-v0", "--env-kwargs", '{"reward_sign": -1}'
    cli("imitate", "--videos", toy_videos, *given, "--out", tmp_path, "--preset", "smoke")
    assert Run.open(tmp_path).metrics()[-1]["return"] < 0
    assert score() == -score("--env-kwargs", "{}") < 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [("{g: 5}", "no JSON object"), ("[5]", "no JSON object"), ('{"h": 5}', "'h'")],
)
def test_bad_env_kwargs_are_named(cli, tmp_path, text, cause):
    asked = "--env", "Pendulum-v1", "--env-kwargs", text, "--expert", "random", "--episodes", 1
    assert cause in cli("record", *asked, "--out", tmp_path, code=2).err


@pytest.mark.slow
def test_discrete_actions_are_learned(tmp_path):
    """Of 24, random keys get about 6."""
    env, videos = "toy:SlideKeys-v0", tmp_path / "videos"
    assert np.mean(crossmimic.record(env, videos, 30, look="other", expert=toy.press, size=32)) > 19
    settings = {"steps": 1600, "random_steps": 400, "update_from": 400, "noise_steps": 900}
    settings |= {"size": 32, "update_every": 1, "discount": 0.9, "batch": 48, "width": 64}
    run = crossmimic.imitate(videos, env, tmp_path / "run", background=False, **settings)
    assert crossmimic.evaluate(run, episodes=20).mean > 14
    with pytest.raises(crossmimic.UserError, match="has 5 actions"):
        crossmimic.evaluate(run, env="toy:Slide-v0")


def test_a_stable_baselines_model_is_filmed_as_it_plays(tmp_path):
    model = pytest.importorskip("stable_baselines3").PPO("MlpPolicy", slide(), seed=0, device="cpu")
    crossmimic.record(slide, tmp_path, 1, expert=model, format="lerobot")
    (episode,) = crossmimic.open_dataset(tmp_path)
    expected, _ = model.predict(episode.observations["observation.state"], deterministic=True)
    np.testing.assert_allclose(episode.actions, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("expert", "cause"),
    [
        ("model.zip", "unpickled"),
        ("toy:nobody", "Cannot load the expert"),
        ("toy:SIZE", "no function"),
        (lambda position: 1 / 0, "ZeroDivisionError"),
        (lambda position: [1, 2], r"gave \[1, 2\].*Discrete"),
        (lambda position: 0, "gave 0"),
        (lambda position: 1.5, "gave 1.5"),
    ],
)
def test_a_bad_expert_is_named(tmp_path, expert, cause):
    with pytest.raises(crossmimic.UserError, match=cause):
        crossmimic.record("toy:SlideKeys-v0", tmp_path, 1, expert=expert)


def test_stock_mujoco_is_drawn_as_gymnasium_draws_it_and_the_camera_follows():
    stock = gymnasium.make(
        "Hopper-v5", render_mode="rgb_array", camera_name="track", width=64, height=64
    )
    ours, frames = make_env("Hopper-v5", size=64), []
    for env in (ours, stock):
        env.reset(seed=0)
        data = env.unwrapped.data
        env.unwrapped.set_state(data.qpos + 3 * np.eye(6)[0], data.qvel)
        frames.append(np.array(Image.fromarray(env.render()).resize((16, 16)), float))
        env.close()
    assert np.corrcoef(*(each.ravel() for each in frames))[0, 1] > 0.95
    assert not ours.metadata["static_camera"]


@pytest.mark.parametrize(
    ("name", "looks"), [("Hopper-v5", LOOKS), ("Pendulum-v1", ["default", "full"])]
)
def test_a_look_changes_the_picture_and_not_the_physics(name, looks):
    frames, states = set(), set()
    for look in looks:
        with make_env(name, look, 32) as env:
            env.reset(seed=0)
            states.add(env.step(env.action_space.high)[0].tobytes())
            frames.add(env.render().tobytes())
    assert (len(frames), len(states)) == (len(looks), 1)


def test_a_users_object_is_left_as_it_was():
    env = gymnasium.make("InvertedPendulum-v5", render_mode="rgb_array", width=48, height=32)
    colours = env.unwrapped.model.geom_rgba.copy()
    with Scene(env, "full", 64).make() as dressed:
        dressed.reset(seed=0)
        assert dressed.render().shape == (64, 96, 3)
    assert (env.unwrapped.model.geom_rgba == colours).all() and env.render().shape == (32, 48, 3)
    env.close()
