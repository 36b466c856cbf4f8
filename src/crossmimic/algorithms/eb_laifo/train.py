"""Start and continue an imitation run."""

import itertools
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import torch

from crossmimic.algorithms.eb_laifo.assembly import assemble, build_learner, learner_class
from crossmimic.algorithms.eb_laifo.buffers import PRIORS
from crossmimic.algorithms.eb_laifo.config import FROM_INIT, METHODS, ImitationSettings, resolve
from crossmimic.algorithms.eb_laifo.priors import read_priors
from crossmimic.algorithms.eb_laifo.videos import frame_bytes, read_videos
from crossmimic.algorithms.eb_laifo.warm_start import play_earlier
from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath
from crossmimic.core.types import Tree
from crossmimic.data.event_files import is_event_file
from crossmimic.data.footage import Footage
from crossmimic.data.video_files import open_videos
from crossmimic.envs.registry import Scene, imitate_defaults, make_env
from crossmimic.envs.simulator import Simulator, picture_aspect
from crossmimic.report.page import CLIP_FRAMES, write_report
from crossmimic.training import console
from crossmimic.training.folder import Run, RunConfig, require_unused
from crossmimic.training.online import OnlineLoop, prepare_online
from crossmimic.training.room import require_disk, require_memory


def imitate(
    videos: StrPath,
    env: str,
    out: StrPath,
    *,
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
        env: a built-in name, or a Gymnasium `Id` or `module:Id`.
        out: a new or empty folder.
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
    with closing(make_env(env, look, settings.size)) as trial:
        settings = resolve(method, preset, overrides, trial.metadata, imitate_defaults(env))
        simulator = Simulator(trial, settings.action_repeat, settings.size, settings.task_reward)
        simulator.reset(0)
        if settings.task_weight:
            simulator.step(np.zeros(simulator.action_dim, np.float32))
        # An event camera has no earlier frame to shift.
        shifts = trial.metadata.get("static_camera") and not any(map(is_event_file, files))
        if shifts and "event_shift" not in overrides:
            settings = settings.model_copy(update={"event_shift": 1})
        aspect = picture_aspect(trial) if overrides.get("sees_whole", True) else 1
        rate = simulator.decision_rate
        footage = Footage([*files, *priors], rate, settings.size, settings, aspect)
        if footage.sees_whole:
            settings = settings.model_copy(update={"sees_whole": True})
        config = RunConfig(
            kind="imitate",
            env=env,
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
    if init:
        stored["videos"]["init"] = play_earlier(init, env, look, settings)
    with Run.create(out, config, **stored) as run:
        stored.clear()
        continue_imitation(run)
    return run.path


def continue_imitation(run: Run) -> None:
    method = METHODS[run.config.method]
    settings = prepare_online(method.settings.parse(run.config.settings))
    assert run.config.env is not None
    scene = Scene(run.config.env, run.config.look, settings.size)
    with closing(scene.make()) as env:
        simulator = Simulator(env, settings.action_repeat, settings.size)
    learner = build_learner(method, simulator, settings, run.tensors("videos"))
    OnlineLoop(run, settings, learner, scene).train()
    write_report(run)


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
    if priors:
        stored |= read_priors(priors, footage, simulator, settings)
    for warning in footage.warnings:
        console.warn(warning)
    clip = itertools.islice(footage.read(files[0]), CLIP_FRAMES)
    return stored | {"clip": torch.from_numpy(np.stack(list(clip)))}
