"""One function per command. Each imports what it needs, so that --help is instant."""

import dataclasses
import json
import tomllib
from pathlib import Path
from typing import Any

from crossmimic.core.errors import UserError
from crossmimic.core.settings import RunSettings, Settings, VisionSettings
from crossmimic.cotraining.settings import CotrainSettings
from crossmimic.imitation.settings import ImitationSettings

_MAX_CONFIG_BYTES = 2**20


def demo(route: str, out: str | None = None, **options: Any) -> None:
    """Record demonstrations and learn from them: the walker from video, or PushT across bodies."""
    from crossmimic.recipes.demo import cotrain_demo, video_demo

    if route == "video":
        _conclude(video_demo(out, **options))
        return
    for run, outcomes in cotrain_demo(out, **options).items():
        rates = ", ".join(f"{each.success:.0%} on {name}" for name, each in outcomes.items())
        print(f"{run.name} succeeds: {rates}\n  Report: {run / 'report.html'}")


def record(**options: Any) -> None:
    """Record an expert, as MP4 files or as a LeRobot dataset."""
    from crossmimic.experts.recording import record
    from crossmimic.run.console import figure

    scores = record(**options)
    mean = figure(sum(scores) / len(scores))
    print(f"{len(scores)} episodes in {options['out']}, mean return {mean}")


def inspect(path: str, as_json: bool = False) -> None:
    """Describe videos or a dataset, and say what looks wrong."""
    from crossmimic.data.inspection import inspect

    found = inspect(path)
    if as_json:
        print(json.dumps(dataclasses.asdict(found)))
        return
    for name in ("format", "episodes", "frames", "seconds", "fps"):
        print(f"{name:10}{getattr(found, name)}")
    for name, (height, width) in found.cameras.items():
        print(f"{name:9} {width} wide, {height} high")
    if found.action_dim is not None:
        print(f"{'actions':10}{found.action_dim}")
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


def cotrain(config: str | None = None, **options: Any) -> None:
    """Learn one policy from a robot's demonstrations and those of other bodies."""
    from crossmimic.cotraining.training import cotrain

    _conclude(cotrain(**_read_config(config, CotrainSettings) | options))


def resume(run: str, steps: int | None = None) -> None:
    """Go on with a run from its last checkpoint."""
    from crossmimic.recipes.resuming import resume

    _conclude(resume(run, steps).path)


def eval(run: str, as_json: bool = False, **options: Any) -> None:
    """Score a run's policy."""
    from crossmimic.run.console import figure
    from crossmimic.run.evaluation import evaluate

    result = evaluate(run, **options)
    if as_json:
        names = "episodes", "scores", "mean", "success"
        print(json.dumps({name: getattr(result, name) for name in names}))
        return
    mean, low, high = map(figure, (result.mean, min(result.scores), max(result.scores)))
    print(f"Return: {mean} (mean of {result.episodes} episodes, {low} to {high})")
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
    from crossmimic.run.folder import Run

    if Run.open(run).config.env:
        eval(str(run))
    if (page := run / "report.html").exists():
        print(f"Report: {page}")


def _read_config(path: str | None, model: type[RunSettings]) -> dict[str, Any]:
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
