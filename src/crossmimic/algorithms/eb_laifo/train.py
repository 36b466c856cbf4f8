"""Start and continue an imitation run."""

import itertools
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import torch

from crossmimic.algorithms.eb_laifo.adaptation import adapt
from crossmimic.algorithms.eb_laifo.assembly import assemble, build_learner, learner_class
from crossmimic.algorithms.eb_laifo.background import swap_background
from crossmimic.algorithms.eb_laifo.buffers import PRIORS
from crossmimic.algorithms.eb_laifo.config import FROM_INIT, METHODS, ImitationSettings, resolve
from crossmimic.algorithms.eb_laifo.monitor import Monitor
from crossmimic.algorithms.eb_laifo.priors import random_replay, read_priors
from crossmimic.algorithms.eb_laifo.videos import frame_bytes, read_videos
from crossmimic.algorithms.eb_laifo.warm_start import play_earlier
from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath
from crossmimic.core.types import Tree
from crossmimic.data.footage import Footage
from crossmimic.data.video_files import open_videos
from crossmimic.envs.scene import EnvLike, Scene
from crossmimic.envs.simulator import Simulator
from crossmimic.report.page import CLIP_FRAMES, write_report
from crossmimic.training import console
from crossmimic.training.folder import Run, RunConfig, require_unused
from crossmimic.training.online import OnlineLoop, prepare_online
from crossmimic.training.room import require_disk, require_memory


def imitate(
    videos: StrPath,
    env: EnvLike,
    out: StrPath,
    *,
    env_kwargs: Mapping[str, Any] = {},
    look: str = "default",
    method: str = "eb-laifo",
    preset: str = "fast",
    prior_videos: StrPath | None = None,
    init: StrPath | None = None,
    **overrides: Any,
) -> Path:
    """Learn a policy for `env` from `videos`, and return the run's folder, `out`.

    Args:
        videos: a video or an event camera's file, or a folder of them; one episode a file.
        env: a task's name, Gymnasium's `[module:]Id`, an environment, or a function that makes one.
        out: a new or empty folder.
        env_kwargs: for the environment's constructor.
        look: the appearance of the learner's own simulator.
        method: `eb-laifo`, or another that `crossmimic imitate --help` lists.
        preset: `fast`, `paper` or `smoke`.
        prior_videos: for `disentangail`: videos in the same look that show no skill.
        init: a run, such as a co-trained one, whose behaviour to start from.
        overrides: any setting of `crossmimic imitate --help-all`, such as `steps` or `sensors`.

    Raises:
        UserError: on bad input, before anything is written.
    """
    overrides = {**FROM_INIT, **overrides} if init else overrides
    settings = resolve(method, preset, overrides)
    if METHODS[method].needs_priors and prior_videos is None:
        raise UserError(
            f"{method} also needs videos in the same look that do not show the task done. "
            "Give --prior-videos; `crossmimic record --expert random` films some."
        )
    if prior_videos is not None and not METHODS[method].needs_priors:
        raise UserError(f"{method} has no use for --prior-videos. Leave it out.")
    require_unused(out)
    files = _find(videos)
    priors = _find(prior_videos) if prior_videos is not None else []
    scene = Scene(env, look, settings.size, env_kwargs)
    with closing(scene.make()) as trial:
        adapted = adapt(trial, [*files, *priors], method, preset, overrides)
        settings, simulator, footage = adapted.settings, adapted.simulator, adapted.footage
        if settings.task_weight:
            simulator.reset(0)
            simulator.step(np.zeros(simulator.action_dim, np.float32))
        config = RunConfig(
            kind="imitate",
            env=scene.name,
            env_kwargs=dict(env_kwargs),
            look=look,
            method=method,
            preset=preset,
            videos=str(videos),
            init=str(Path(init).absolute()) if init else None,
            settings=settings.model_dump(),
        )
        settings = prepare_online(settings)
        _require_room(simulator, settings, out)
        _require_parts(method, simulator, settings)
        stored = {"videos": _read(files, priors, footage, simulator, settings)}
    console.say(f"For this simulator and these videos: {adapted}")
    if init:
        stored["videos"]["init"] = play_earlier(init, scene, settings)
    with Run.create(out, config, **stored) as run:
        stored.clear()
        continue_imitation(run, env)
    return run.path


def continue_imitation(run: Run, env: EnvLike | None = None) -> None:
    method = METHODS[run.config.method]
    settings = prepare_online(method.settings.parse(run.config.settings))
    scene = run.scene(env)
    with closing(scene.make()) as made:
        simulator = Simulator(made, settings.action_repeat, settings.size)
    learner = build_learner(method, simulator, settings, run.tensors("videos"))
    OnlineLoop(run, settings, learner, scene, Monitor(run, learner, settings, scene)).train()
    write_report(run, env=env)


def _require_parts(method: str, simulator: Simulator, settings: ImitationSettings) -> None:
    """A part or a sensor that is amiss shows now, before the videos are read."""
    learner_class(METHODS[method])
    with torch.random.fork_rng([]):
        sources = {each.source for each in assemble(simulator, settings).requests.values()}
    if sources & {*PRIORS} and not METHODS[method].needs_priors:
        raise UserError(
            f"A part of this run needs --prior-videos, which {method} does not take. "
            "Choose a --method that does."
        )


def _require_room(simulator: Simulator, settings: ImitationSettings, out: StrPath) -> None:
    row = frame_bytes(settings) + 4 * (simulator.state_dim + simulator.action_dim)
    filled = row * min(settings.replay_rows, settings.steps // settings.action_repeat)
    # Only on a CPU do the rows that are never written take no memory.
    held = filled if settings.device == "cpu" else row * settings.replay_rows
    require_memory(settings.device, {"the replay (--replay-steps, --size)": held})
    require_disk(out, filled)


def _find(path: StrPath) -> Sequence[Path]:
    videos = open_videos(path)
    for warning in videos.warnings:
        console.warn(warning)
    return videos.files


def _read(
    files: Sequence[Path],
    priors: Sequence[Path],
    footage: Footage,
    simulator: Simulator,
    settings: ImitationSettings,
) -> Tree:
    stored = {"videos": read_videos(files, footage, settings)}
    if settings.swap_background and settings.event_shift and settings.perception != "rgb":
        on_cpu = settings.model_copy(update={"device": "cpu"})
        swap_background(stored["videos"], random_replay(simulator, on_cpu).snapshot())
    if priors:
        stored |= read_priors(priors, footage, simulator, settings)
    for warning in footage.warnings:
        console.warn(warning)
    clip = itertools.islice(footage.read(files[0]), CLIP_FRAMES)
    return stored | {"clip": torch.from_numpy(np.stack(list(clip)))}
