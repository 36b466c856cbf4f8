"""Start and continue an imitation run."""

import itertools
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import torch

from crossmimic.core.files import StrPath
from crossmimic.core.types import Tree
from crossmimic.data import video
from crossmimic.data.video_files import find_videos
from crossmimic.envs.registry import Scene, make_env
from crossmimic.envs.simulator import Simulator
from crossmimic.imitation.demonstrations import read_demonstrations
from crossmimic.imitation.learner import ImitationLearner
from crossmimic.imitation.room import require_room
from crossmimic.imitation.settings import ImitationSettings, resolve
from crossmimic.nn.parts import find_part
from crossmimic.report.page import CLIP_FRAMES, write_report
from crossmimic.run.folder import Run, RunConfig, require_unused
from crossmimic.run.online import OnlineLoop, prepare_online


def imitate(
    videos: StrPath,
    env: str,
    out: StrPath,
    *,
    look: str = "default",
    method: str = "eb-laifo",
    preset: str = "fast",
    **overrides: Any,
) -> Path:
    """Learn a policy for `env` from `videos`, and return the run's folder, `out`.

    Args:
        videos: a video file or a folder of them, one episode a file.
        env: a built-in name, or a Gymnasium `Id` or `module:Id`.
        out: a new or empty folder.
        look: the appearance of the learner's own simulator.
        method: `eb-laifo`, `eb-laifo-plain` or `laifo`.
        preset: `fast`, `paper` or `smoke`.
        overrides: any setting of `crossmimic imitate --help`, such as `steps` or `seed`.

    Raises:
        UserError: on bad input, before anything is written.
    """
    settings = resolve(method, preset, overrides)
    require_unused(out)
    files = find_videos(videos)
    find_part("reward model", settings.reward_model)
    with closing(make_env(env, look, settings.size)) as trial:
        simulator = Simulator(trial, settings.action_repeat, settings.size)
        simulator.reset(0)
        if trial.metadata.get("static_camera") and "event_shift" not in overrides:
            settings = settings.model_copy(update={"event_shift": 1})
    config = RunConfig(
        kind="imitate",
        env=env,
        look=look,
        method=method,
        preset=preset,
        videos=str(videos),
        settings=settings.model_dump(),
    )
    settings = prepare_online(settings)
    require_room(simulator, settings, out)
    with Run.create(out, config, videos=_read(files, simulator.decision_rate, settings)) as run:
        continue_imitation(run)
    return run.path


def continue_imitation(run: Run) -> None:
    settings = prepare_online(ImitationSettings.parse(run.config.settings))
    assert run.config.env is not None
    scene = Scene(run.config.env, run.config.look, settings.size)
    with closing(scene.make()) as env:
        simulator = Simulator(env, settings.action_repeat, settings.size)
    learner = ImitationLearner(simulator, settings, run.tensors("videos")["replay"])
    OnlineLoop(run, settings, learner, scene).train()
    write_report(run)


def _read(files: list[Path], rate: float, settings: ImitationSettings) -> Tree:
    replay = read_demonstrations(files, rate, settings)
    clip = itertools.islice(video.resample(files[0], rate, settings.size), CLIP_FRAMES)
    return {"replay": replay, "clip": torch.from_numpy(np.stack(list(clip)))}
