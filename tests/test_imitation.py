import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.torch
import torch
import toy

import crossmimic
from crossmimic.algorithms.eb_laifo.config import METHODS, resolve
from crossmimic.algorithms.eb_laifo.diagnosis import diagnose
from crossmimic.algorithms.eb_laifo.learner import td_targets
from crossmimic.algorithms.eb_laifo.reward import AdversarialReward
from crossmimic.algorithms.eb_laifo.videos import ExpertVideos, read_videos
from crossmimic.core.online_settings import VisionSettings
from crossmimic.data import packed_frames
from crossmimic.data.footage import Footage
from crossmimic.data.replay import Replay
from crossmimic.data.video import resample, write_video
from crossmimic.data.video_files import open_videos
from crossmimic.envs.demonstrators import RandomActions, UsersExpert
from crossmimic.envs.scene import make_env
from crossmimic.models.critics import Critics, n_step_returns
from crossmimic.ops.patches import in_patches
from crossmimic.training.folder import Run
from crossmimic.training.rollout import score


def weights(run):
    return safetensors.torch.load_file(run / "policy.safetensors")


def scripted(env):
    return UsersExpert(env, lambda _: toy.ScriptedExpert().act(env.unwrapped.position))


def same_weights(one, other):
    one, other = weights(one), weights(other)
    return all(torch.equal(one[name], other[name]) for name in one)


@pytest.mark.parametrize("env", ["Slide", pytest.param("SlidePixels", marks=pytest.mark.slow)])
def test_the_defaults_learn_from_videos_in_another_look(toy_videos, tmp_path, env):
    """Of 24, random actions get about 6 and the scripted expert 23. SlidePixels has no state."""
    scene = f"toy:{env}-v0"
    untrained, trained = (
        crossmimic.imitate(toy_videos, scene, tmp_path / str(steps), steps=steps, background=False)
        for steps in (2, 5000)
    )
    assert crossmimic.evaluate(untrained, episodes=20).mean < 9
    assert crossmimic.evaluate(trained, episodes=20).mean > 15

    rewarded = crossmimic.LearnedReward(make_env(scene), trained)
    skilled, clumsy = (
        score(policy, rewarded, 20, 0) for policy in (scripted(rewarded), RandomActions(rewarded))
    )
    assert np.median(skilled.scores) > np.quantile(clumsy.scores, 0.9)


@pytest.mark.parametrize("env", ["Slide", "SlidePixels"])
def test_the_tasks_reward_never_reaches_the_weights(smoke, tmp_path, env):
    usual, opposite = smoke(tmp_path / "usual", env), smoke(tmp_path / "other", f"{env}Opposite")
    assert crossmimic.evaluate(opposite).mean == -crossmimic.evaluate(usual).mean != 0
    assert same_weights(usual, opposite)


def test_the_videos_do_reach_the_weights(smoke, finished_run, toy_videos, tmp_path):
    """Played backwards they have the same lengths, so both runs draw the same random numbers."""
    for file in open_videos(toy_videos).files:
        frames = list(resample(file, toy.FPS, toy.SIZE))
        write_video(tmp_path / "backwards" / file.name, frames[::-1], toy.FPS)
    assert not same_weights(finished_run, smoke(tmp_path / "run", videos=tmp_path / "backwards"))


def test_an_ending_is_worth_its_last_reward_for_ever():
    """So a constant that is added to the reward makes no ending better or worse."""
    settings = resolve("eb-laifo", "fast", {"discount": 0.5, "n_step": 1})
    alive, mask = torch.tensor([True, False]), torch.ones(2, 1, dtype=torch.bool)
    batch = SimpleNamespace(alive=alive, aftermath=0, mask=mask, task=None, progress=None)
    plain, raised = (
        td_targets(batch, torch.full((2,), -1.0 + c), torch.full((2,), 8.0 + 2 * c), settings)
        for c in (0, 5)
    )
    assert plain.tolist() == [-1 + 0.5 * 8, -1 / (1 - 0.5)]
    assert (raised - plain).tolist() == [10, 10]


def test_an_ending_is_not_a_time_limit(smoke, tmp_path):
    terminated = smoke(tmp_path / "terminated", "SlideTerminated")
    assert not same_weights(terminated, smoke(tmp_path / "truncated", "SlideTruncated"))


@pytest.mark.parametrize("method", [*METHODS])
@pytest.mark.parametrize("env", ["Slide", "SlidePixels"])
def test_every_method_trains_its_encoder_and_actor(smoke, toy_videos, tmp_path, method, env):
    chosen = {
        "method": method,
        "prior_videos": toy_videos if METHODS[method].needs_priors else None,
    }
    before = weights(smoke(tmp_path / "before", env, steps=2, **chosen))
    after = weights(smoke(tmp_path / "after", env, steps=100, **chosen))
    assert not any(torch.equal(before[name], after[name]) for name in before)


@pytest.mark.slow
def test_the_paper_preset_has_the_papers_networks(smoke, tmp_path):
    short = {"steps": 12, "random_steps": 6, "update_from": 8, "batch": 4, "expert_batch": 4}
    run = smoke(tmp_path / "run", preset="paper", size=64, eval_episodes=1, **short)
    shapes = [tuple(weight.shape) for weight in weights(run).values() if weight.ndim > 1]
    convolutions = [(32, 3, 3, 3), *[(32, 32, 3, 3)] * 3]
    linear = [(50, 32 * 25 * 25), (1024, 50), (1024, 1024), (2, 1024)]
    assert sorted(shapes) == sorted(convolutions + linear)
    assert "critic_loss" in Run.open(run).metrics()[-1]


@pytest.mark.parametrize(
    "switch",
    [
        {"state_weight": 0},
        {"state_critics": False},
        {"state_reward": False},
        {"true_state_reward": False},
        {"teacher_weight": 0},
        {"student_weight": 0},
        {"guided": False},
        {"seen_batch": 4},
        {"cooldown": 0},
        {"reward": "paper"},
        {"penalty": "paper"},
    ],
    ids=str,
)
def test_each_addition_has_a_switch(smoke, finished_run, tmp_path, switch):
    assert not same_weights(finished_run, smoke(tmp_path / "run", **switch))


@pytest.mark.parametrize("switch", [{"inverse_weight": 0}, {"cloning_weight": 0}], ids=str)
def test_each_addition_for_want_of_a_state_has_a_switch(smoke, tmp_path, switch):
    whole = smoke(tmp_path / "whole", "SlidePixels")
    assert not same_weights(whole, smoke(tmp_path / "run", "SlidePixels", **switch))


@pytest.mark.parametrize(("until", "longest"), [(1000, 10), (0, toy.STEPS)])
def test_short_episodes_have_a_switch(smoke, tmp_path, until, longest):
    run = smoke(tmp_path / "run", short_episode_steps=10, short_episodes_until=until)
    ages = Run.open(run).tensors("checkpoint")["learner"]["replay"]["ages"]
    assert 2 * ages.max() == longest


@pytest.mark.parametrize(("share", "step", "extra"), [(0.6, 0, 0.6), (0.6, 50, 0.3), (0, 0, 0)])
def test_the_videos_starts_are_drawn_more_often_at_first(
    toy_videos, monkeypatch, share, step, extra
):
    monkeypatch.setattr("crossmimic.algorithms.eb_laifo.videos.START_STEPS", 2)
    chosen = {"start_share": share, "start_fade_steps": 100, "action_repeat": 1}
    settings = resolve(
        "eb-laifo", "smoke", {**chosen, "size": 32, "expert_batch": 4000, "device": "cpu"}
    )
    footage = Footage([toy_videos / "100.mp4"], 10, settings.size, settings)
    videos = ExpertVideos(read_videos(footage.files, footage, settings), settings)
    starts = videos.sample(step, np.random.default_rng(0)).rows[:, 0]
    expected = extra + (1 - extra) * 2 / (toy.STEPS - 1)
    assert np.mean(starts < 2) == pytest.approx(expected, abs=0.02)


class Constant(torch.nn.Module):
    def __init__(self, dim, settings):
        super().__init__()
        self.unused = torch.nn.Parameter(torch.zeros(()))

    def forward(self, transitions):
        return torch.ones(len(transitions))

    def loss(self, learner, expert):
        return self.unused.square(), {}


def test_a_constant_reward_is_worth_the_same_however_soon_episodes_end(smoke, tmp_path):
    """1 a decision is worth 1 / (1 - discount) to a learner for which an ending costs nothing."""
    settings = {"discount": 0.8, "n_step": 1, "update_every": 1, "action_repeat": 1}
    settings |= {"target_rate": 0.5, "learning_rate": 0.003, "steps": 350, "batch": 32}
    settings |= {"failure_cost": 0, "goal_bonus": 0}
    run = smoke(tmp_path / "run", "SlideBrief", reward_model="test_imitation:Constant", **settings)
    assert Run.open(run).metrics()[-1]["value"] == pytest.approx(5, abs=0.5)


class Distance(torch.nn.Module):
    """A user's own reward model: closeness to the mean of the expert's transitions."""

    def __init__(self, dim, settings):
        super().__init__()
        self.centre = torch.nn.Parameter(torch.zeros(dim))

    def forward(self, transitions):
        return -(transitions - self.centre).square().mean(1)

    def loss(self, learner, expert):
        return -self(expert).mean(), {"centre": self.centre.norm()}


def test_a_user_can_bring_a_reward_model(smoke, tmp_path):
    run = smoke(tmp_path / "run", reward_model="test_imitation:Distance")
    assert Run.open(run).metrics()[-1]["centre"] > 0


def test_the_papers_reward_is_minus_log_one_minus_d():
    model = AdversarialReward(4, resolve("eb-laifo", "paper", {}))
    transitions = torch.randn(5, 4)
    chance = model.last(model.second(model.first(transitions).relu()).relu())[:, 0].sigmoid()
    torch.testing.assert_close(model(transitions), -(1 - chance).log())


@pytest.mark.parametrize("penalty", ["flat", "paper"])
def test_the_discriminators_slopes_and_their_gradients_are_autograds(penalty):
    model = AdversarialReward(4, resolve("eb-laifo", "fast", {"penalty": penalty}))
    transitions = torch.randn(5, 4, requires_grad=True)
    outputs = model(transitions).sigmoid() if penalty == "paper" else model(transitions)
    (expected,) = torch.autograd.grad(outputs.sum(), transitions, create_graph=True)
    found = model.slopes(transitions)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(each.norm(), model.first.weight) for each in (found, expected))
    )


def test_the_actors_climb_leaves_the_critics_and_their_inputs_alone():
    critics = Critics(3, 2, resolve("eb-laifo", "smoke", {}))
    inputs, actions = (torch.rand(5, dim, requires_grad=True) for dim in (3, 2))
    critics.value(inputs, actions, torch.tensor(0.1)).backward()
    assert actions.grad.any() and all(w.grad is None for w in (inputs, *critics.parameters()))


def test_n_step_returns_stop_where_the_episode_does():
    rewards, mask = torch.tensor([[1.0, 2, 4]] * 2), torch.tensor([[1, 1, 1], [1, 0, 0]]).bool()
    returns = n_step_returns(rewards, mask, torch.tensor([8.0, 8]), 0.5)
    assert returns.tolist() == [1 + 1 + 1 + 1, 1 + 4]


def test_the_patches_are_those_of_pixel_unshuffle():
    pictures = torch.randint(-128, 128, (2, 3, 32, 32), dtype=torch.int8)
    patches = in_patches(pictures, 4).permute(0, 3, 1, 2)
    assert torch.equal(patches, torch.nn.functional.pixel_unshuffle(pictures, 4))


def test_videos_and_the_deployed_policy_are_perceived_alike(finished_run, toy_videos):
    file, policy = open_videos(toy_videos).files[0], crossmimic.load_policy(finished_run)
    settings = resolve("eb-laifo", "smoke", {"size": 32, "device": "cpu", "event_shift": 1})
    assert VisionSettings.among(settings.model_dump()) == policy.vision
    replay = Replay(toy.STEPS, settings.stack)
    replay.restore(read_videos([file], Footage([file], toy.FPS, settings.size, settings), settings))
    rows = replay.with_history(np.arange(toy.STEPS))
    stacks = packed_frames.unpack(replay.take("planes", rows), 2, np.zeros((toy.STEPS, 2), int), 4)
    for frame, stack in zip(resample(file, toy.FPS, 32), stacks, strict=True):
        policy.perceive(frame)
        assert torch.equal(policy.features(), policy.encoder.read(stack[None]))


@pytest.mark.report
def test_warns_when_the_videos_give_no_events(smoke, tmp_path, capsys):
    write_video(tmp_path / "grey.mp4", np.full((30, 32, 32, 3), 90, np.uint8), toy.FPS)
    run = smoke(tmp_path / "run", videos=tmp_path / "grey.mp4")
    assert capsys.readouterr().err.count("hardly any events") == 1
    assert "hardly any events" in (run / "report.html").read_text()


def test_warns_when_the_features_collapse(smoke, tmp_path, capsys):
    smoke(tmp_path / "run", event_threshold=99)
    assert "collapsed" in capsys.readouterr().err


def test_warns_when_the_discriminator_wins_and_not_of_a_healthy_run(finished_run):
    healthy = Run.open(finished_run).metrics()[-1]
    assert diagnose(healthy) == []
    (warning,) = diagnose({**healthy, "discriminator_accuracy": 0.999})
    assert "discriminator" in warning


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda file: file.write_bytes(b""), "is empty"),
        (lambda file: file.write_bytes(file.read_bytes()[:600]), "cut short"),
        (lambda file: write_video(file, np.zeros((3, 32, 32, 3), np.uint8), 10), "too short"),
    ],
)
def test_one_bad_video_stops_training_before_it_starts(cli, toy_videos, tmp_path, damage, cause):
    videos = shutil.copytree(toy_videos, tmp_path / "videos")
    damage(videos / "120.mp4")
    run = tmp_path / "run"
    error = cli("imitate", "--videos", videos, "--env", "toy:Slide-v0", "--out", run, code=2).err
    assert cause in error and "120.mp4" in error
    assert not run.exists()
