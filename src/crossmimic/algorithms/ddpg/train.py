"""Start and continue an expert's run."""

from contextlib import closing
from pathlib import Path
from typing import Any

from crossmimic.algorithms.ddpg.learner import ExpertLearner
from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath
from crossmimic.core.online_settings import OnlineSettings
from crossmimic.envs.registry import Scene, make_env
from crossmimic.envs.simulator import Simulator
from crossmimic.training.folder import Run, RunConfig
from crossmimic.training.online import OnlineLoop, prepare_online


def train_expert(env: str, out: StrPath, **overrides: Any) -> Path:
    """Learn `env` from its state and reward, for `record` to film. Returns the run's folder."""
    settings = OnlineSettings.parse(overrides)
    prepare_online(settings)
    with closing(make_env(env)) as trial:
        if not Simulator(trial, 1, None).state_dim:
            raise UserError(f"{env} observes only pictures. An expert needs state to learn from.")
    config = RunConfig(
        kind="expert", env=env, method="expert", preset="fast", settings=settings.model_dump()
    )
    with Run.create(out, config) as run:
        continue_expert(run)
    return run.path


def continue_expert(run: Run) -> None:
    settings = prepare_online(OnlineSettings.parse(run.config.settings))
    assert run.config.env is not None
    scene = Scene(run.config.env)
    with closing(scene.make()) as env:
        learner = ExpertLearner(Simulator(env, settings.action_repeat, None), settings)
    OnlineLoop(run, settings, learner, scene).train()
