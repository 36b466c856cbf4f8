"""One function per command. Each imports what it needs, so that --help is instant."""

import dataclasses
import json
import os
from pathlib import Path
from typing import Any

from crossmimic.algorithms.eb_laifo.config import ImitationSettings
from crossmimic.algorithms.egobridge.config import CotrainSettings
from crossmimic.core.errors import UserError
from crossmimic.core.files import read_toml, replacing, require_new_file
from crossmimic.core.online_settings import Framing, Settings, VisionSettings
from crossmimic.core.settings import RunSettings


def demo(route: str, out: str | None = None, **options: Any) -> None:
    """Record demonstrations and learn from them: the walker from video, or PushT across bodies."""
    from crossmimic.experiments.demo import cotrain_demo, video_demo

    if route == "video":
        _conclude(video_demo(out, **options))
        return
    for run, outcomes in cotrain_demo(out, **options).items():
        rates = ", ".join(f"{each.success:.0%} on {name}" for name, each in outcomes.items())
        print(f"{run.name} succeeds: {rates}\n  Report: {run / 'report.html'}")


def record(**options: Any) -> None:
    """Record an expert, as MP4 files or as a LeRobot dataset."""
    from crossmimic.tools.record import record
    from crossmimic.training.console import figure

    scores = record(**options)
    mean = figure(sum(scores) / len(scores))
    print(f"{len(scores)} episodes in {options['out']}, mean return {mean}")


def inspect(
    path: str,
    as_json: bool = False,
    draft: bool = False,
    mapping: str | None = None,
    everything: bool = False,
    **options: Any,
) -> None:
    """Describe videos or a dataset, and say what is missing and what looks wrong."""
    from crossmimic.data.draft import draft_mapping
    from crossmimic.data.formats import open_demonstrations
    from crossmimic.data.inspection import inspect

    if "env" not in options and (idle := sorted(options.keys() - {"sensor", "out"})):
        raise UserError(
            f"--{idle[0].replace('_', '-')} is for comparing with a simulator. Add --env."
        )
    if draft:
        print(draft_mapping(open_demonstrations(path)))
        return
    sheet = None if "env" in options else options.get("out")
    sensor = Framing.among(options).sensor
    found = inspect(path, mapping, everything=everything, sensor=sensor, out=sheet)
    if "env" in options:
        from crossmimic.tools.compare_footage import compare

        comparison, warnings = compare(path, **options)
        found = dataclasses.replace(
            found, comparison=comparison, warnings=[*found.warnings, *warnings]
        )
    print(json.dumps(dataclasses.asdict(found)) if as_json else found)


def convert(**options: Any) -> None:
    """Write a dataset of any format as LeRobot v3.0."""
    from crossmimic.tools.convert import convert

    print(f"{convert(**options)} episodes in {options['out']}")


def overlay(**options: Any) -> None:
    """Draw each dataset's coming actions on its own pictures, to check its calibration."""
    from crossmimic.tools.overlay import overlay

    overlay(**options)
    print(options["out"])


def events(path: str, out: str, fps: float = 20, **settings: Any) -> None:
    """Write a video's frames beside the events that a learner would see."""
    from crossmimic.report.pictures import preview_events

    preview_events(path, out, fps, VisionSettings.among(settings), Framing.among(settings))
    print(out)


def imitate(config: str | None = None, **options: Any) -> None:
    """Learn a policy from videos alone."""
    from crossmimic.algorithms.eb_laifo.train import imitate

    _conclude(imitate(**_read_config(config, ImitationSettings) | options))


def cotrain(config: str | None = None, **options: Any) -> None:
    """Learn one policy from a robot's demonstrations and those of other bodies."""
    from crossmimic.algorithms.egobridge.train import cotrain

    _conclude(cotrain(**_read_config(config, CotrainSettings) | options))


def resume(run: str, steps: int | None = None) -> None:
    """Go on with a run from its last checkpoint."""
    from crossmimic.tools.resume import resume

    _conclude(resume(run, steps).path)


def eval(run: str, as_json: bool = False, **options: Any) -> None:
    """Score a run's policy in a simulator, or on recorded episodes that it has not trained on."""
    if "data" in options:
        _refuse(options, ("env", "look", "episodes", "seed"), "a simulator. Leave it or --data out")
        _eval_on_data(run, as_json, **options)
        return
    _refuse(options, ("mapping", "out"), "recorded episodes. Add --data")
    from crossmimic.training.console import figure
    from crossmimic.training.evaluation import evaluate

    result = evaluate(run, **options)
    if as_json:
        names = "episodes", "scores", "mean", "success"
        print(json.dumps({name: getattr(result, name) for name in names}))
        return
    mean, low, high = map(figure, (result.mean, min(result.scores), max(result.scores)))
    print(f"Return: {mean} (mean of {result.episodes} episodes, {low} to {high})")
    if result.success is not None:
        print(f"Success: {result.success:.0%}")


def serve(run: str, **options: Any) -> None:
    """Answer a robot's program over openpi's websocket protocol, until Ctrl-C."""
    if "recording" in options:
        _refuse(options, ("host", "port"), "a robot. Leave it or --dry-run out")
        _dry_run(run, **options)
        return
    _refuse(options, ("mapping", "json"), "replaying a recording. Add --dry-run")
    from crossmimic.deploy.server import open_server

    with open_server(run, **options) as server:
        host, port, *_ = server.socket.getsockname()
        print(f"Serving {run} on ws://{host}:{port}", flush=True)
        server.serve_forever()


def export(**options: Any) -> None:
    """Write a run's policy as ONNX, from raw observations to the robot's own commands."""
    from crossmimic.deploy.export import export

    print(export(**options))


def report(runs: list[str]) -> None:
    """Write each run's report.html. With several runs, the curves compare them."""
    from crossmimic.report.page import write_report
    from crossmimic.training.folder import Run

    opened = [Run.open(run) for run in runs]
    for run in opened:
        print(write_report(run, [other for other in opened if other is not run]))


def sweep(**options: Any) -> None:
    """Run a table of results on the free cores, skipping what is finished."""
    from crossmimic.experiments.sweep import sweep

    print(sweep(**options))


def doctor() -> None:
    """Check the renderer, the codecs, the device and the extras, and say how to mend each."""
    from crossmimic.tools.doctor import examine

    findings = examine()
    for finding in findings:
        print(finding)
    if any(finding.status == "broken" for finding in findings):
        raise SystemExit(1)


def train_expert(config: str | None = None, **options: Any) -> None:
    """Learn a demonstrator from state and the task's reward."""
    from crossmimic.algorithms.ddpg.train import train_expert

    _conclude(train_expert(**_read_config(config, Settings) | options))


def _eval_on_data(run: str, as_json: bool, out: str | None = None, **options: Any) -> None:
    from crossmimic.algorithms.egobridge.scoring.judging import evaluate_on_data
    from crossmimic.report.motion import plot_motion

    if out and require_new_file(out).suffix.lower() != ".png":
        raise UserError(f"--out is {out}. End it in .png.")
    verdict = evaluate_on_data(run, **options)
    if out:
        with replacing(Path(out)) as draft:
            draft.write_bytes(plot_motion(verdict.traces))
    print(json.dumps(verdict.model_dump(exclude={"traces"})) if as_json else verdict)


def _dry_run(run: str, **options: Any) -> None:
    from crossmimic.tools.dry_run import dry_run

    as_json = options.pop("json", False)
    result = dry_run(run, **options)
    print(json.dumps(result.model_dump()) if as_json else result)


def _refuse(options: dict[str, Any], names: tuple[str, ...], purpose: str) -> None:
    if given := [name for name in names if name in options]:
        raise UserError(f"--{given[0]} is for {purpose}.")


def _conclude(run: Path) -> None:
    from crossmimic.training.folder import Run
    from crossmimic.training.verdict import Verdict

    if os.environ.get("RANK", "0") != "0":
        return  # Under torchrun, the first process speaks for all.
    opened = Run.open(run)
    if opened.config.env:
        eval(str(run))
    elif verdict := Verdict.of(opened):
        print(verdict)
    if (page := run / "report.html").exists():
        print(f"Report: {page}")


def _read_config(path: str | None, model: type[RunSettings]) -> dict[str, Any]:
    if path is None:
        return {}
    named = {name.replace("-", "_"): value for name, value in read_toml(path).items()}
    return model.parse(named).model_dump(exclude_unset=True)
