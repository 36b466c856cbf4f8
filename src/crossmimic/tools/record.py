"""Record an expert. The files are all that passes from it to a learner."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from crossmimic.core.errors import UserError, unknown_name
from crossmimic.core.files import StrPath
from crossmimic.core.types import Body, Episode, Policy, unnamed
from crossmimic.data.lerobot.info import STATE
from crossmimic.data.lerobot.writer import write_lerobot
from crossmimic.data.video import write_video
from crossmimic.envs.random_actions import RandomActions
from crossmimic.envs.registry import Env, find_task, make_env
from crossmimic.envs.simulator import read_proprioception
from crossmimic.training import console, rollout
from crossmimic.training.evaluation import require_fit
from crossmimic.training.folder import require_unused
from crossmimic.training.policies import load_policy, read_policy

_FORMATS = ("mp4", "lerobot")


def shipped_expert(env: str) -> Policy:
    if (expert := find_task(env).expert) is None:
        raise UserError(
            f"No expert ships for {env}. Train one with `crossmimic train-expert --env {env} "
            "--out RUN`, then pass --expert RUN."
        )
    return read_policy(expert) if isinstance(expert, Path) else expert(env)


def demonstrator(env: str, scene: Env, expert: StrPath | None) -> Policy:
    """The shipped expert, a run's policy, or `random` actions."""
    if expert == "random":
        return RandomActions(scene)
    policy = shipped_expert(env) if expert is None else load_policy(expert)
    require_fit(policy, scene, "The expert")
    return policy


def record(
    env: str,
    out: StrPath,
    episodes: int,
    *,
    look: str = "default",
    seed: int = 0,
    format: str | None = None,
    expert: StrPath | None = None,
    size: int | None = None,
    max_steps: int = rollout.MAX_EPISODE_STEPS,
) -> list[float]:
    """Write a frame per control step, as MP4 files or as LeRobot. Returns the episodes' scores."""
    task = find_task(env)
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
        closing(make_env(env, look, size)) as scene,
        console.progress_bar("Recording", episodes) as show,
    ):
        policy = demonstrator(env, scene, expert)

        def rollouts() -> Iterator[rollout.Rollout]:
            for index in range(episodes):
                episode_seed = rollout.RECORDING_SEEDS + 100_000 * seed + index
                played = rollout.play(
                    policy, scene, episode_seed, film_size=size, square=False, steps=max_steps
                )
                scores.append(played.score)
                yield played
                show(index + 1)

        fps = scene.metadata["render_fps"]
        if format == "mp4":
            for index, played in enumerate(rollouts()):
                write_video(folder / f"episode_{index:05}.mp4", played.frames, fps)
        elif task.write_dataset:
            task.write_dataset(env, folder, rollouts(), size)
        else:
            write_lerobot(
                folder,
                (_episode(played, scene) for played in rollouts()),
                fps=fps,
                body=_body(env, scene, policy),
                task=scene.metadata.get("task", env),
            )
    return scores


def _episode(played: rollout.Rollout, env: Env) -> Episode:
    state = np.stack([read_proprioception(env, each) for each in played.observations])
    return Episode(
        np.arange(len(state)) / env.metadata["render_fps"],
        {"observation.image": np.stack(played.frames), **({STATE: state} if state.size else {})},
        np.stack(played.actions).reshape(len(state), -1),
        np.array(played.rewards, np.float32),
    )


def _body(name: str, env: Env, policy: Policy) -> Body:
    state_dim = read_proprioception(env, env.observation_space.sample()).size
    body: Body = env.metadata.get(
        "body", Body(name, unnamed(policy.action_dim), unnamed(state_dim))
    )
    return body
