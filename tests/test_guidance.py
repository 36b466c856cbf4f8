"""What the videos teach the teacher beyond a reward."""

import numpy as np
import pytest
import torch

from crossmimic.algorithms.eb_laifo.assembly import build_learner
from crossmimic.algorithms.eb_laifo.config import EB_LAIFO, ImitationSettings
from crossmimic.algorithms.eb_laifo.guidance import drawn
from crossmimic.envs.simulator import Simulator
from crossmimic.training.folder import Run


def learner_of(path):
    run = Run.open(path)
    settings = ImitationSettings.parse(run.config.settings | {"device": "cpu"})
    with run.scene(None).make() as env:
        simulator = Simulator(env, settings.action_repeat, settings.size)
        learner = build_learner(EB_LAIFO, simulator, settings, run.tensors("videos"))
    learner.restore(run.tensors("checkpoint")["learner"])
    return learner


def test_the_videos_alone_teach_the_critics_what_their_states_are_worth(smoke, tmp_path):
    """1 a decision is worth 1 / (1 - discount)."""
    chosen = {"discount": 0.8, "n_step": 1, "target_rate": 0.5, "steps": 52}
    learner = learner_of(smoke(tmp_path / "run", reward_model="test_imitation:Constant", **chosen))
    critics, random = learner.critics, np.random.default_rng(0)
    guide = learner.parts.encoder_losses[-1]
    adam = torch.optim.Adam([*critics.parameters(), *learner.explorer.teacher.parameters()], 0.005)
    for _ in range(200):
        latents = learner.encode(batch := learner.sample(0, random))
        terms = guide(learner.policy, batch, latents).values()
        adam.zero_grad()
        sum(weight * loss for weight, loss in terms).backward()
        adam.step()
        critics.move_targets()
    states, actions = learner.predictor(latents["expert"][0]), learner.inverse(latents["expert"])
    assert critics.value(states, actions, torch.zeros(())).item() == pytest.approx(5, abs=0.5)


def test_with_a_tasks_reward_the_videos_stay_out_of_the_critics(smoke, finished_run, tmp_path):
    alone, beside = finished_run, smoke(tmp_path / "run", task_weight=1)
    assert "video_critic_loss" in Run.open(alone).metrics()[-1]
    assert "video_critic_loss" not in Run.open(beside).metrics()[-1]


def test_labels_are_drawn_with_the_spread_of_their_errors():
    torch.manual_seed(0)
    errors = torch.randn(2, 4000, 3) * torch.tensor([0, 0.5, 2])
    labels = drawn(torch.ones(4000, 3), errors)
    assert labels.mean(0) == pytest.approx([1, 1, 1], abs=0.1)
    assert labels.std(0) == pytest.approx([0, 0.5, 2], rel=0.05)
