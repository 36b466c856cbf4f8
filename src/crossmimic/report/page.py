"""report.html: one file that needs no other."""

import base64
import io
import itertools
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from crossmimic.core.files import write_text
from crossmimic.core.online_settings import VisionSettings
from crossmimic.core.types import Frames, Policy
from crossmimic.data import video
from crossmimic.data.chunks import ChunkBatch
from crossmimic.envs.scene import EnvLike
from crossmimic.models.chunk_policy import ChunkPolicy
from crossmimic.report import curves
from crossmimic.report.domains import compare_domains, draw_inferred
from crossmimic.report.motion import plot_motion
from crossmimic.report.pictures import beside_events, enlarged
from crossmimic.training.console import figure
from crossmimic.training.folder import Run
from crossmimic.training.policies import load_policy
from crossmimic.training.rollout import Rollout, play
from crossmimic.training.verdict import Verdict

CLIP_FRAMES = 120
"""Decisions in the clips that compare the expert with the learner."""

_MAX_ROLLOUTS = 4
_NOT_DETAILS = ("step", "wall_s", "return", "held_out", "warnings")
# A page is passed around, and the folders above a dataset are nobody else's business.
_FOLDERS = re.compile(r"(?<![\w.])(?:[A-Z]:)?[/\\](?:[^/\\:,\n]+[/\\])+")
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("crossmimic", "report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
)


def write_report(run: Run, others: Sequence[Run] = (), env: EnvLike | None = None) -> Path:
    """Film the run's policy and write its page. The curves include those of `others`."""
    config, policy, curve = run.config, load_policy(run.path), run.metrics()
    if isinstance(policy, ChunkPolicy):
        shown = _across_bodies(run, policy, env)
    else:
        shown = _alone(run, policy, env)
    unit = "updates" if config.kind == "cotrain" else "control steps"
    compared = dict(zip(_labels([run, *others]), map(Run.metrics, [run, *others]), strict=True))
    logged = dict.fromkeys(name for row in curve for name in row)
    details = [name for name in logged if name not in _NOT_DETAILS]
    verdict = Verdict.of(run)
    page = _TEMPLATES.get_template("report.html.jinja").render(
        {"clips": {}, "comparisons": [], "scores": [], "inferred": None, **shown},
        name=run.path.resolve().name,
        config=config.without_paths(),
        headline=verdict.conclusion if verdict else _headline(curve),
        verdict=verdict,
        motion=plot_motion(verdict.traces) if verdict else None,
        last=curve[-1] if curve else None,
        warnings=list(dict.fromkeys(warning for row in curve for warning in row["warnings"])),
        returns=curves.plot(compared, ["return"], unit) if config.env else None,
        details=curves.plot(compared, details, unit) if details else None,
    )
    write_text(run.report_path, page)
    return run.report_path


def _labels(runs: Sequence[Run]) -> list[str]:
    """As much of the ends of their paths as tells them apart."""
    paths = [each.path.resolve() for each in runs]
    shared = os.path.commonpath([each.parent for each in paths])
    return [str(each.relative_to(shared)) for each in paths]


def _headline(curve: curves.Curve) -> str:
    if not (returns := [row["return"] for row in curve if "return" in row]):
        return "The policy has not been scored."
    headline = f"The policy's return is {figure(returns[-1])}"
    return f"{headline}, from {figure(returns[0])} at first." if returns[1:] else f"{headline}."


def _alone(run: Run, policy: Policy, env: EnvLike | None) -> dict[str, Any]:
    vision = VisionSettings.among(run.config.settings)
    (played,), fps = _film(run, policy, env, vision.size, episodes=1)
    repeat = run.config.settings["action_repeat"]
    clips = {}
    if run.has_tensors("videos"):
        sources = {
            "The videos": run.tensors("videos")["clip"].numpy(),
            "The learner": played.frames[::repeat],
        }
        for title, source in sources.items():
            if len(source) > 1:
                clips[title] = _animation(beside_events(source, vision), fps / repeat)
    return {"clips": clips, **_video(run, [played])}


def _across_bodies(run: Run, policy: ChunkPolicy, env: EnvLike | None) -> dict[str, Any]:
    stored = run.tensors("samples")
    samples = [ChunkBatch(**stored[str(index)]) for index in range(len(stored))]
    shown: dict[str, Any] = {"comparisons": compare_domains(policy, samples)}
    if run.has_tensors("inferred"):
        shown["inferred"] = draw_inferred(samples[-1], policy.rig)
        shown["confidence"] = float(run.tensors("inferred")["confidence"].mean())
    if run.config.env is None:
        return shown
    episodes = min(run.config.settings["eval_episodes"], _MAX_ROLLOUTS)
    return shown | _video(run, _film(run, policy, env, policy.spec.network.size, episodes)[0])


def _film(
    run: Run, policy: Policy, env: EnvLike | None, size: int, episodes: int
) -> tuple[list[Rollout], float]:
    """Write the first evaluation episodes side by side. Returns them, and their frame rate."""
    with closing(run.scene(env).make()) as made:
        played = [play(policy, made, seed, film_size=size) for seed in range(episodes)]
        fps = made.metadata["render_fps"]
    rows = (
        np.concatenate([each.frames[min(step, len(each.frames) - 1)] for each in played], 1)
        for step in range(max(len(each.frames) for each in played))
    )
    video.write_video(run.path / "rollout.mp4", map(enlarged, rows), fps)
    return played, fps


def _video(run: Run, played: list[Rollout]) -> dict[str, Any]:
    scores = [figure(each.score) for each in played]
    return {"rollout": (run.path / "rollout.mp4").read_bytes(), "scores": scores}


def _animation(pictures: Iterable[Frames], fps: float) -> bytes:
    """Lossless, so that every event shows as it is."""
    first, *rest = map(Image.fromarray, itertools.islice(pictures, CLIP_FRAMES))
    file = io.BytesIO()
    first.save(file, "webp", save_all=True, append_images=rest, duration=1000 / fps, lossless=True)
    return file.getvalue()


def _data_url(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


_TEMPLATES.filters["data_url"] = _data_url
_TEMPLATES.filters["without_paths"] = lambda text: _FOLDERS.sub("", text)
