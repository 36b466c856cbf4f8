"""Start and continue an expert's run."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from crossmimic.algorithms.ddpg.learner import ExpertLearner
from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath
from crossmimic.core.online_settings import OnlineSettings
from crossmimic.envs.scene import EnvLike, Scene
from crossmimic.envs.simulator import Simulator
from crossmimic.training.folder import Run, RunConfig
from crossmimic.training.online import OnlineLoop, prepare_online


def train_expert(
    env: EnvLike, out: StrPath, *, env_kwargs: Mapping[str, Any] = {}, **overrides: Any
) -> Path:
    """Learn `env` from its state and reward, for `record` to film. Returns the run's folder."""
    settings, scene = OnlineSettings.parse(overrides), Scene(env, kwargs=env_kwargs)
    prepare_online(settings)
    with closing(scene.make()) as trial:
        if not Simulator(trial, 1, None).state_dim:
            raise UserError(
                f"{scene.name} observes only pictures. An expert needs state to learn from."
            )
    config = RunConfig(
        kind="expert",
        env=scene.name,
        env_kwargs=dict(env_kwargs),
        method="expert",
        preset="fast",
        settings=settings.model_dump(),
    )
    with Run.create(out, config) as run:
        continue_expert(run, env)
    return run.path


def continue_expert(run: Run, env: EnvLike | None = None) -> None:
    settings, scene = prepare_online(OnlineSettings.parse(run.config.settings)), run.scene(env)
    with closing(scene.make()) as made:
        learner = ExpertLearner(Simulator(made, settings.action_repeat, None), settings)
    OnlineLoop(run, settings, learner, scene).train()
