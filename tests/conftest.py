import json
import os
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import hypothesis
import lab
import pytest
import torch
import toy

from crossmimic.algorithms.eb_laifo.train import imitate
from crossmimic.algorithms.egobridge.train import cotrain
from crossmimic.cli.main import main
from crossmimic.data.video import write_video
from crossmimic.envs.scene import make_env
from crossmimic.tools.record import record
from crossmimic.training.rollout import play

# Ray reads these on import. They keep it on the loopback address, and from reporting anything.
os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0")

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None
)
hypothesis.settings.load_profile("seeded")


HAS_CUDA = torch.cuda.is_available()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Only the tests that ask for a GPU see one. The others count on a CPU's exact results."""
    with pytest.MonkeyPatch.context() as patch:
        if HAS_CUDA and not item.get_closest_marker("cuda"):
            patch.setattr(torch.cuda, "is_available", lambda: False)
            patch.setenv("CUDA_VISIBLE_DEVICES", "")
        return (yield)


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not HAS_CUDA:
        pytest.skip("needs a CUDA device")


@pytest.fixture
def stock_pusht(monkeypatch):
    """gym-pusht counts contacts with a call that pymunk 7 lacks, and nothing reads the count."""
    handler = "pymunk.Space.add_collision_handler"
    monkeypatch.setattr(handler, lambda *_: SimpleNamespace(), raising=False)
    return gymnasium.make("gym_pusht:gym_pusht/PushT-v0", obs_type="pixels_agent_pos")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["CROSSMIMIC_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def spare_reports(request, monkeypatch):
    """Drawing one takes as long as a smoke run's training."""
    for route in () if request.node.get_closest_marker("report") else ("eb_laifo", "egobridge"):
        monkeypatch.setattr(
            f"crossmimic.algorithms.{route}.train.write_report", lambda *_, **__: None
        )


@pytest.fixture(scope="session")
def samples():
    if "CROSSMIMIC_SAMPLES" not in os.environ:
        pytest.skip("CROSSMIMIC_SAMPLES does not name a folder of real recordings")
    return Path(os.environ["CROSSMIMIC_SAMPLES"])


@pytest.fixture(scope="session")
def toy_videos(tmp_path_factory):
    """Scripted demonstrations, in another look than the learner's."""
    folder, env = tmp_path_factory.mktemp("videos"), make_env("toy:Slide-v0", "other")
    for seed in range(100, 140):
        frames = play(toy.ScriptedExpert(), env, seed, film_size=toy.SIZE).frames
        write_video(folder / f"{seed}.mp4", frames, toy.FPS)
    return folder


@pytest.fixture(scope="session")
def smoke(toy_videos):
    def train(out, env="Slide", videos=toy_videos, **settings):
        return imitate(videos, f"toy:{env}-v0", out, **{"preset": "smoke", "size": 32, **settings})

    return train


@pytest.fixture(scope="session")
def finished_run(smoke, tmp_path_factory):
    """Shared, so copy it before changing it."""
    return smoke(tmp_path_factory.mktemp("runs") / "run")


@pytest.fixture
def cli(capsys):
    """Run a command, check its exit code and return what it printed."""

    def run(*arguments, code=0):
        capsys.readouterr()
        exit_code = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert exit_code == code, printed.err
        return printed

    return run


@pytest.fixture(scope="session")
def pusht_data(tmp_path_factory):
    """Two short episodes of each pusher. Shared, so copy them before changing them."""
    folder = tmp_path_factory.mktemp("pusht")
    record("pusht", folder / "pusht", 2, max_steps=40)
    record("pusht-circle", folder / "pusht-circle", 2, look="purple", max_steps=40)
    return {each.name: each for each in folder.iterdir()}


@pytest.fixture(scope="session")
def recordings(tmp_path_factory):
    """A two-armed robot, a person and their mapping. Shared, so copy them before changing them."""
    folder = tmp_path_factory.mktemp("lab")
    lab.write_aloha(folder / "robot")
    lab.write_egodex(folder / "person", lost=(4, 5))
    lab.write_mapping(folder)
    return folder


@pytest.fixture(scope="session")
def arms_run(recordings, tmp_path_factory):
    return cotrain(
        recordings / "robot",
        tmp_path_factory.mktemp("runs") / "arms",
        source=recordings / "person",
        method="egobridge",
        mapping=recordings / "mapping.toml",
        preset="smoke",
    )


@pytest.fixture
def inspected(cli):
    return lambda *arguments: json.loads(cli("inspect", *arguments, "--json").out)


@pytest.fixture(scope="session")
def drawer_data(tmp_path_factory):
    """The start of an episode of each body. Shared, so copy them before changing them."""
    folder = tmp_path_factory.mktemp("drawer")
    record("drawer", folder / "drawer", 1, max_steps=150)
    record("drawer-hand", folder / "drawer-hand", 1, max_steps=50)
    return {each.name: each for each in folder.iterdir()}
