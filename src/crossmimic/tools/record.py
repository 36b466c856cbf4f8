"""Record an expert. The files are all that passes from it to a learner."""

import os
import pkgutil
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from crossmimic.core.errors import UserError, unknown_name
from crossmimic.core.files import StrPath
from crossmimic.core.types import Body, Episode, Policy, unnamed
from crossmimic.data.lerobot.info import STATE
from crossmimic.data.lerobot.writer import write_lerobot
from crossmimic.data.video import write_video
from crossmimic.envs.demonstrators import Model, RandomActions, UsersExpert
from crossmimic.envs.guard import located
from crossmimic.envs.registry import find_task
from crossmimic.envs.scene import Env, EnvLike, Scene
from crossmimic.envs.simulator import read_proprioception
from crossmimic.training import console, rollout
from crossmimic.training.evaluation import require_fit
from crossmimic.training.folder import require_unused
from crossmimic.training.policies import load_policy, read_policy

Expert = StrPath | Callable[[Any], Any] | Model

_FORMATS, _EMBODIMENTS = ("mp4", "lerobot"), ("hand", "robot")
_PHONE_SIZE, _TRIES = 288, 20


def shipped_expert(env: str) -> Policy:
    if (expert := find_task(env).expert) is None:
        raise UserError(
            f"No expert ships for {env}. Train one with `crossmimic train-expert --env {env} "
            "--out RUN`, then pass --expert RUN."
        )
    if isinstance(expert, Path):
        return read_policy(expert)
    try:
        policy = expert(env)
        policy.reset()
    except (AttributeError, TypeError, IndexError) as error:
        raise UserError(
            f"The expert of {env} must be a function from that name to a policy, {located(error)}"
        ) from error
    return policy


def demonstrator(name: str, env: Env, expert: Expert | None) -> Policy:
    if expert == "random":
        return RandomActions(env)
    if isinstance(expert, str | os.PathLike) and not Path(expert).is_dir():
        if Path(expert).suffix == ".zip":
            raise UserError(
                f"{expert} would have to be unpickled, which can run any code. If you trust it, "
                "load it in Python, and give the model to crossmimic.record as expert=."
            )
        if re.fullmatch(r"[\w.]+:[\w.]+", str(expert)):
            expert = _imported(str(expert))
    if callable(expert) or isinstance(expert, Model):
        return UsersExpert(env, expert)
    policy = shipped_expert(name) if expert is None else load_policy(expert)
    require_fit(policy, env, "The expert")
    return policy


def _imported(name: str) -> Any:
    try:
        found = pkgutil.resolve_name(name)
    except Exception as error:  # The module is the user's.
        raise UserError(f"Cannot load the expert {name}, {located(error)}") from error
    if not (callable(found) or isinstance(found, Model)):
        raise UserError(f"The expert {name} is no function, and no Stable-Baselines3 model.")
    return found


def record(
    env: EnvLike,
    out: StrPath,
    episodes: int,
    *,
    env_kwargs: Mapping[str, Any] = {},
    look: str = "default",
    seed: int = 0,
    format: str | None = None,
    expert: Expert | None = None,
    embodiment: str | None = None,
    size: int | None = None,
    max_steps: int = rollout.MAX_EPISODE_STEPS,
) -> list[float]:
    """Film an expert, a frame per control step, and return the episodes' scores.

    Args:
        env: a task's name, Gymnasium's `[module:]Id`, an environment, or a function that makes one.
        out: a new or empty folder.
        episodes: how many to play.
        env_kwargs: for the environment's constructor.
        look: its appearance.
        seed: another one gives other episodes.
        format: `mp4` or `lerobot`, which adds actions and states. By default the task's own.
        expert: a run, `random`, a function from observations to actions, a Stable-Baselines3
            model, or either of those as `module:name`. By default the task's own.
        embodiment: `hand` films a rendered hand in the robot's place, as a phone would. `robot`
            keeps to a corner of the workspace, as the few episodes that go with those videos do.
        size: the frames' shorter side.
        max_steps: where episodes are cut.
    """
    name = Scene(env).name
    task = find_task(name)
    if embodiment is not None:
        _require_embodiment(name, embodiment, format)
    if embodiment == "hand":
        size = _PHONE_SIZE if size is None else size
    elif embodiment == "robot":
        env_kwargs = {"corner": True, **env_kwargs}
    format, size = format or task.format, task.size if size is None else size
    if format not in _FORMATS:
        raise unknown_name("format", format, _FORMATS)
    if not 1 <= episodes <= 100_000 or not 0 <= seed < 10_000:
        raise UserError("--episodes must be from 1 to 100000, and --seed from 0 to 9999.")
    if size % 2 or not 32 <= size <= 1024:
        raise UserError(f"--size is {size}. Choose an even number from 32 to 1024.")
    if not 1 <= max_steps <= rollout.MAX_EPISODE_STEPS:
        raise UserError(f"--max-steps must be from 1 to {rollout.MAX_EPISODE_STEPS}.")
    folder, scores = require_unused(out), []
    with (
        closing(Scene(env, look, size, env_kwargs).make()) as scene,
        console.progress_bar("Recording", episodes) as show,
    ):
        policy = demonstrator(name, scene, expert)
        seeds = [rollout.RECORDING_SEEDS + 100_000 * seed + index for index in range(episodes)]
        if embodiment == "hand" and task.studio:
            with closing(task.studio(scene, policy, size, seed)) as studio:
                for index, episode_seed in enumerate(seeds):
                    write_video(
                        _video(folder, index), studio.film(episode_seed), studio.fps, crf=23
                    )
                    show(index + 1)
            # Only successes are filmed.
            return [1.0] * episodes

        def rollouts() -> Iterator[rollout.Rollout]:
            for index, episode_seed in enumerate(seeds):
                # Of the few that a person teleoperates, none that failed is kept.
                for attempt in range(_TRIES if embodiment else 1):
                    again = episode_seed + attempt * 2**40
                    played = rollout.play(
                        policy, scene, again, film_size=size, square=False, steps=max_steps
                    )
                    if played.success:
                        break
                scores.append(played.score)
                yield played
                show(index + 1)

        fps = scene.metadata["render_fps"]
        if format == "mp4":
            for index, played in enumerate(rollouts()):
                write_video(_video(folder, index), played.frames, fps)
        elif task.write_dataset:
            task.write_dataset(name, folder, rollouts(), size)
        else:
            write_lerobot(
                folder,
                (_episode(played, scene) for played in rollouts()),
                fps=fps,
                body=_body(name, scene),
                task=scene.metadata.get("task", name),
            )
    return scores


def _require_embodiment(name: str, embodiment: str, format: str | None) -> None:
    if embodiment not in _EMBODIMENTS:
        raise unknown_name("embodiment", embodiment, _EMBODIMENTS)
    if find_task(name).studio is None:
        raise UserError(
            f"No hand can be filmed at {name}. Leave out --embodiment, or choose so101-pick or a "
            "task of Meta-World, such as metaworld-push."
        )
    if embodiment == "hand" and format not in (None, "mp4"):
        raise UserError("A hand is filmed as plain video. Leave out --format.")


def _video(folder: Path, index: int) -> Path:
    return folder / f"episode_{index:05}.mp4"


def _episode(played: rollout.Rollout, env: Env) -> Episode:
    state = np.stack([read_proprioception(env, each) for each in played.observations])
    camera = env.metadata.get("camera", "observation.image")
    return Episode(
        np.arange(len(state)) / env.metadata["render_fps"],
        {camera: np.stack(played.frames), **({STATE: state} if state.size else {})},
        np.array(played.actions, np.float32).reshape(len(state), -1),
        np.array(played.rewards, np.float32),
    )


def _body(name: str, env: Env) -> Body:
    state_dim = read_proprioception(env, env.observation_space.sample()).size
    body: Body = env.metadata.get(
        "body", Body(name, unnamed(np.size(env.action_space.sample())), unnamed(state_dim))
    )
    return body
