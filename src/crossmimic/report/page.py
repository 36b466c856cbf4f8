"""report.html: one file that needs no other."""

import base64
import io
import itertools
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path

import jinja2
from PIL import Image

from crossmimic.core.files import write_text
from crossmimic.core.settings import VisionSettings
from crossmimic.core.types import Frames
from crossmimic.data import video
from crossmimic.envs.registry import make_env
from crossmimic.report import curves
from crossmimic.report.pictures import beside_events, enlarged
from crossmimic.run import rollout
from crossmimic.run.folder import Run
from crossmimic.run.policies import load_policy

CLIP_FRAMES = 120
"""Decisions in the clips that compare the expert with the learner."""

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("crossmimic", "report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
)


def write_report(run: Run, others: Sequence[Run] = ()) -> Path:
    """Film the run's policy and write its page. The curves include those of `others`."""
    config = run.config
    vision = VisionSettings.among(config.settings)
    with closing(make_env(config.env, config.look, vision.size)) as env:
        played = rollout.play(load_policy(run.path), env, seed=0, film_size=vision.size)
        fps = env.metadata["render_fps"]
    video.write_video(run.path / "rollout.mp4", map(enlarged, played.frames), fps)

    repeat = config.settings["action_repeat"]
    clips = {}
    if run.has_tensors("videos"):
        sources = {
            "The videos": run.tensors("videos")["clip"].numpy(),
            "The learner": played.frames[::repeat],
        }
        for title, source in sources.items():
            if len(source) > 1:
                clips[title] = _animation(beside_events(source, vision), fps / repeat)

    curve = run.metrics()
    compared = {str(each.path): each.metrics() for each in (run, *others)}
    logged = dict.fromkeys(name for row in curve for name in row)
    details = [name for name in logged if name not in ("step", "wall_s", "return", "warnings")]
    page = _TEMPLATES.get_template("report.html.jinja").render(
        name=run.path.resolve().name,
        config=config,
        last=curve[-1] if curve else None,
        warnings=list(dict.fromkeys(warning for row in curve for warning in row["warnings"])),
        score=played.score,
        rollout=_data_url("video/mp4", (run.path / "rollout.mp4").read_bytes()),
        clips=clips,
        returns=_data_url("image/png", curves.plot(compared, ["return"])),
        details=_data_url("image/png", curves.plot(compared, details)) if details else None,
    )
    write_text(run.report_path, page)
    return run.report_path


def _animation(pictures: Iterable[Frames], fps: float) -> str:
    """Lossless, so that every event shows as it is."""
    first, *rest = map(Image.fromarray, itertools.islice(pictures, CLIP_FRAMES))
    file = io.BytesIO()
    first.save(file, "webp", save_all=True, append_images=rest, duration=1000 / fps, lossless=True)
    return _data_url("image/webp", file.getvalue())


def _data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
