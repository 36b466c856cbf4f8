"""One function per command. Each imports what it needs, so that --help is instant."""

import dataclasses
import json
import tomllib
from pathlib import Path
from typing import Any

from crossmimic.core.errors import UserError
from crossmimic.core.settings import Settings, VisionSettings
from crossmimic.imitation.settings import ImitationSettings

_MAX_CONFIG_BYTES = 2**20


def demo(route: str, out: str | None = None, **options: Any) -> None:
    """Film the walker in one look and learn from the videos in another."""
    from crossmimic.recipes.demo import video_demo

    _conclude(video_demo(out, **options))


def record(format: str = "mp4", **options: Any) -> None:
    """Film an expert, one MP4 file per episode."""
    from crossmimic.experts.recording import record

    scores = record(**options)
    print(
        f"{len(scores)} episodes in {options['out']}, mean return {sum(scores) / len(scores):.1f}"
    )


def inspect(path: str, as_json: bool = False) -> None:
    """Describe videos, and say what looks wrong."""
    from crossmimic.data.inspection import inspect

    found = inspect(path)
    if as_json:
        print(json.dumps(dataclasses.asdict(found)))
        return
    for name in ("format", "episodes", "frames", "seconds", "fps"):
        print(f"{name:10}{getattr(found, name)}")
    for name, (height, width) in found.cameras.items():
        print(f"{name:10}{width} wide, {height} high")
    for warning in found.warnings:
        print(f"{'warning':10}{warning}")


def events(path: str, out: str, fps: float = 20, **settings: Any) -> None:
    """Write a video's frames beside the events that a learner would see."""
    from crossmimic.report.pictures import preview_events

    preview_events(path, out, fps, VisionSettings.parse(settings))
    print(out)


def imitate(config: str | None = None, **options: Any) -> None:
    """Learn a policy from videos alone."""
    from crossmimic.imitation.training import imitate

    _conclude(imitate(**_read_config(config, ImitationSettings) | options))


def resume(run: str, steps: int | None = None) -> None:
    """Go on with a run from its last checkpoint."""
    from crossmimic.recipes.resuming import resume

    _conclude(resume(run, steps).path)


def eval(run: str, as_json: bool = False, **options: Any) -> None:
    """Score a run's policy."""
    from crossmimic.run.evaluation import evaluate

    result = evaluate(run, **options)
    if as_json:
        names = "episodes", "scores", "mean", "success"
        print(json.dumps({name: getattr(result, name) for name in names}))
        return
    low, high = min(result.scores), max(result.scores)
    print(
        f"Return: {result.mean:.1f} (mean of {result.episodes} episodes, {low:.0f} to {high:.0f})"
    )
    if result.success is not None:
        print(f"Success: {result.success:.0%}")


def report(runs: list[str]) -> None:
    """Write each run's report.html. With several runs, the curves compare them."""
    from crossmimic.report.page import write_report
    from crossmimic.run.folder import Run

    opened = [Run.open(run) for run in runs]
    for run in opened:
        print(write_report(run, [other for other in opened if other is not run]))


def sweep(**options: Any) -> None:
    """Run a table of results on the free cores, skipping what is finished."""
    from crossmimic.recipes.sweep import sweep

    print(sweep(**options))


def train_expert(config: str | None = None, **options: Any) -> None:
    """Learn a demonstrator from state and the task's reward."""
    from crossmimic.experts.training import train_expert

    _conclude(train_expert(**_read_config(config, Settings) | options))


def _conclude(run: Path) -> None:
    eval(str(run))
    if (page := run / "report.html").exists():
        print(f"Report: {page}")


def _read_config(path: str | None, model: type[Settings]) -> dict[str, Any]:
    if path is None:
        return {}
    if Path(path).stat().st_size > _MAX_CONFIG_BYTES:
        raise UserError(f"{path} is larger than 1 MiB, too large for settings. Check --config.")
    try:
        values = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise UserError(
            f"{path} is not valid TOML: {error}. Write lines like steps = 1000."
        ) from error
    named = {name.replace("-", "_"): value for name, value in values.items()}
    return model.parse(named).model_dump(exclude_unset=True)
