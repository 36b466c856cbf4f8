"""What a GPU needs of an update. The meta device has no values, so reading one there fails."""

import copy

import numpy as np
import pytest
import safetensors.torch
import torch

import crossmimic
from crossmimic.algorithms.ddpg.learner import ExpertLearner
from crossmimic.algorithms.eb_laifo import config as imitation
from crossmimic.algorithms.eb_laifo.assembly import build_learner
from crossmimic.algorithms.eb_laifo.buffers import PRIORS
from crossmimic.algorithms.eb_laifo.learner import ImitationLearner
from crossmimic.algorithms.eb_laifo.videos import read_videos
from crossmimic.algorithms.egobridge import config as cotraining
from crossmimic.algorithms.egobridge.learner import CotrainLearner
from crossmimic.algorithms.egobridge.preparation import prepare
from crossmimic.algorithms.egobridge.train import open_all
from crossmimic.data.footage import Footage
from crossmimic.envs.scene import make_env
from crossmimic.envs.simulator import Simulator
from crossmimic.models.devices import best_device
from crossmimic.training.exploration import EpisodeRequest, explore
from crossmimic.training.folder import Run

IMITATORS = [("eb-laifo", "SlidePixels")] + [
    (method, "Slide") for method in ("eb-laifo", "eb-laifo-plain", "c-laifo", "disentangail")
]
NETWORKS = ["keypoints", "unet", "transformer"]


class OneDevice(torch.overrides.TorchFunctionMode):
    """The meta device forgives an index on the CPU, for which CUDA would wait."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        given = torch.utils._pytree.tree_leaves((args, kwargs))
        devices = {each.device for each in given if isinstance(each, torch.Tensor) and each.ndim}
        assert len(devices) < 2, function
        return function(*args, **kwargs or {})


@pytest.fixture
def online(toy_videos):
    def build(method, name, device="cpu"):
        env = make_env(f"toy:{name}-v0")
        settings = imitation.resolve(method.replace("expert", "eb-laifo"), "smoke", {"size": 32})
        simulator = Simulator(env, settings.action_repeat, 32)

        def on(device):
            there = settings.model_copy(update={"device": device})
            if method == "expert":
                return ExpertLearner(simulator, there)
            stored = dict.fromkeys(("videos", *PRIORS), videos)
            return build_learner(imitation.METHODS[method], simulator, there, stored)

        here = settings.model_copy(update={"device": "cpu"})
        footage = Footage([toy_videos / "100.mp4"], 10, here.size, here)
        videos = read_videos(footage.files, footage, here)
        explorer, learner = on("cpu").explorer, on(device)
        order = EpisodeRequest(0, 0, safetensors.torch.save(explorer.state_dict()))
        learner.replay.add(explore(env, explorer, settings, order).columns)
        return learner

    return build


@pytest.fixture
def cloning(pusht_data):
    def build(network, device="cpu"):
        chosen = {"policy": network, "device": "cpu"}
        settings = cotraining.resolve("cotrain", "smoke", chosen)
        opened = open_all([pusht_data["pusht"]], [pusht_data["pusht-circle"]], None)
        prepared = prepare(*opened, settings)
        settings = settings.model_copy(update={"device": device, "optimizer": "adamw"})
        return CotrainLearner(prepared.learner.policy, prepared.datasets, settings)

    return build


@pytest.mark.parametrize(
    ("method", "env"), [*IMITATORS, ("patchail", "Slide"), ("expert", "Slide")]
)
def test_an_online_update_stays_on_its_device(online, method, env):
    learner = online(method, env, "meta")
    # The meta device has no fused Adam.
    learner._adam = torch.optim.Adam([{"params": learner.parameters(), "peak": 1e-3}])
    with OneDevice():
        assert all(value.is_meta for value in learner.update(100).values())


@pytest.mark.parametrize("network", NETWORKS)
def test_a_cloning_update_stays_on_its_device(cloning, network):
    learner = cloning(network, "meta")
    with OneDevice():
        losses = learner.losses(learner.sample(), align=False)
        learner.find_gradients(losses["cloning"])
    assert all(value.is_meta for value in losses.values())


def assert_one_graph(function, *arguments):
    results = []
    for version in (function, torch.compile(function, fullgraph=True, backend="eager")):
        torch.manual_seed(0)
        results.append(version(*copy.deepcopy(arguments)))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("method", "env"), IMITATORS)
def test_the_imitation_losses_compile_whole(online, method, env):
    learner = online(method, env)
    batch = learner.sample(100, np.random.default_rng(0))
    assert_one_graph(ImitationLearner.losses, learner, batch, torch.tensor(0.2))


@pytest.mark.parametrize("network", NETWORKS)
def test_the_cloning_networks_compile_whole(cloning, network):
    learner = cloning(network)
    learner.policy.train()
    assert_one_graph(learner.predict, learner.sample())


def test_the_best_device_is_the_processs_own_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert best_device() == "cpu"
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setenv("LOCAL_RANK", "3")
    assert [*map(best_device, ["auto", "cpu", "cuda:1"])] == ["cuda:3", "cpu", "cuda:1"]


@pytest.mark.cuda
@pytest.mark.parametrize("route", ["imitate", "cotrain"])
def test_a_compiled_update_never_waits_for_the_gpu(online, cloning, route):
    learner = online(*IMITATORS[0], "cuda") if route == "imitate" else cloning("unet", "cuda")
    learner.update(1)
    torch.cuda.set_sync_debug_mode("error")
    try:
        metrics = learner.update(2)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert all(value.is_cuda and value.isfinite() for value in metrics.values())


@pytest.mark.cuda
@pytest.mark.parametrize("route", ["imitate", "cotrain"])
def test_a_run_trains_and_resumes_on_a_gpu_and_acts_without(
    cli, smoke, pusht_data, tmp_path, route
):
    run, options = tmp_path / "run", {"device": "cuda", "background": True}
    if route == "imitate":
        smoke(run, simulators=2, **options)
    else:
        target, source = pusht_data["pusht"], pusht_data["pusht-circle"]
        crossmimic.cotrain(
            target, run, source=source, env="pusht", method="egobridge", preset="smoke", **options
        )
    cli("resume", run, "--steps", 300)
    assert Run.open(run).metrics()[-1]["step"] == 300
    assert np.isfinite(crossmimic.evaluate(run, episodes=1).mean)
