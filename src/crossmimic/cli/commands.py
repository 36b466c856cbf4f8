"""The commands, each below its flags. Each imports what it needs, so that --help is instant."""

import dataclasses
import os
import sys
import typing
from collections.abc import Callable, Iterable
from contextlib import redirect_stdout
from importlib.metadata import version
from inspect import signature
from json import dumps
from pathlib import Path
from typing import Any

from crossmimic.algorithms.eb_laifo import config as imitation
from crossmimic.algorithms.egobridge import config as cotraining
from crossmimic.cli.flags import Flag, setting_flags
from crossmimic.cli.parser import Parser
from crossmimic.core.errors import UserError
from crossmimic.core.files import read_toml, replacing, require_new_file
from crossmimic.core.online_settings import Framing, OnlineSettings, VisionSettings
from crossmimic.experiments.tables import TABLES

_ROUTES = """\
Teach a robot from demonstrations that don't look or move like it.

With videos of the task, and a simulator:
  crossmimic imitate --videos VIDEOS --env ENV --out RUN
With a robot's demonstrations, and those of people or other robots:
  crossmimic cotrain --target ROBOT --source OTHERS --out RUN"""
PARSER = Parser(prog="crossmimic", description=_ROUTES)
PARSER.add_argument("--version", action="version", version=version("crossmimic"))
command = PARSER.command


def _method(names: Iterable[str], default: str) -> dict[str, Flag]:
    return {"--method": Flag("NAME", f"{', '.join(names)}. Default: {default}.")}


def _cotraining_defaults() -> dict[str, Any]:
    """Where the networks differ, the value of each."""
    networks = typing.get_args(cotraining.CotrainSettings.model_fields["policy"].annotation)
    values = {it: dict(cotraining.resolve("egobridge", "fast", {"policy": it})) for it in networks}
    values["ensemble"] |= dict.fromkeys(("size", "executed"), "suited to the data")
    defaults = {}
    for name, usual in values[networks[0]].items():
        others = [f"{it} {each[name]}" for it, each in values.items() if each[name] != usual]
        defaults[name] = f"{usual} ({', '.join(others)})" if others else usual
    return defaults | {"policy": None}


_IMITATION = setting_flags(imitation.ImitationSettings, imitation.PRESETS["fast"])
_COTRAINING = setting_flags(cotraining.CotrainSettings, _cotraining_defaults())
_COTRAINING.pop("--design", None)
_SIGHT = setting_flags(Framing) | {
    name: flag
    for name, flag in _IMITATION.items()
    if name.startswith(("--size", "--perception", "--event-"))
}


@command(
    "--videos PATH --env ENV --out PATH",
    _IMITATION | _method(imitation.METHODS, "eb-laifo"),
    inputs="--videos --crop --trim --prior-videos",
    simulator="--env --env-kwargs --look --sensors --task-weight",
    training="--out --method --preset --config --init --steps --seed --device",
)
def imitate(**options: Any) -> None:
    """Learn a policy in a simulator from videos alone (EB-LAIfO).

    The preset, the method and the environment may change the defaults shown.
    """
    from crossmimic.algorithms.eb_laifo.train import imitate

    _train(imitate, **options)


@command(
    "--target PATH --out PATH",
    _COTRAINING
    | _method(
        cotraining.METHODS,
        "cotrain; for --preset paper, egobridge; for videos, egobridge-video; alone, target-only",
    ),
    inputs="--target --source --mapping --only --skip",
    training="--out --method --policy --preset --config --init --steps --seed --device",
    scoring="--env --env-kwargs --look",
)
def cotrain(**options: Any) -> None:
    """Learn one policy from a robot and other bodies (EgoBridge).

    The preset and the method may change the defaults shown.
    """
    from crossmimic.algorithms.egobridge.train import cotrain

    _train(cotrain, **options)


@command("[video|cotrain|hand]", flags="route --out --seed")
def demo(route: str, out: str | None = None, **options: Any) -> None:
    """Record demonstrations, and learn from them by either route.

    The folder is by default runs/demo.
    """
    from crossmimic.experiments.demo import cotrain_demo, video_demo

    if route == "video":
        _conclude(video_demo(out, **options))
        return
    for run, outcomes in cotrain_demo(out, name=route, **options).items():
        rates = ", ".join(f"{each.success:.0%} on {name}" for name, each in outcomes.items())
        print(f"{run.name} succeeds: {rates}\n  Report: {run / 'report.html'}")


@command(
    "PATH",
    _SIGHT | {"--action-repeat": _IMITATION["--action-repeat"]},
    inputs="path --mapping --all",
    output="--json --draft --out",
    comparison="--env --env-kwargs --look --expert --crop --trim",
)
def inspect(
    path: str, json: bool = False, draft: bool = False, all: bool = False, **options: Any
) -> None:
    """Describe videos or a dataset, and say what looks wrong.

    With --env, it compares the videos' events with that simulator's.
    --out takes thumbnails (.png), or with --env both side by side (.mp4).
    """
    from crossmimic.data.draft import draft_mapping
    from crossmimic.data.formats import open_demonstrations
    from crossmimic.data.hub import local_dataset
    from crossmimic.data.inspection import inspect
    from crossmimic.tools.find_hands import with_hands

    path, mapping = str(local_dataset(path)), options.pop("mapping", None)
    if "env" not in options:
        _refuse(options.keys() - {"sensor", "out"}, "comparing with a simulator. Add --env")
    if draft:
        print(draft_mapping(open_demonstrations(path)))
        return
    sheet = None if "env" in options else options.get("out")
    found = inspect(path, mapping, everything=all, sensor=Framing.among(options).sensor, out=sheet)
    if "env" in options:
        from crossmimic.tools.compare_footage import compare

        with redirect_stdout(sys.stderr):
            comparison, warnings = compare(path, **options)
        found = dataclasses.replace(
            found, comparison=comparison, warnings=[*found.warnings, *warnings]
        )
    else:
        found = with_hands(found, path, everything=all)
    print(dumps(dataclasses.asdict(found)) if json else found)


@command("PATH --out PATH", _SIGHT, flags="path --out --fps --size --crop --trim --event-threshold")
def events(path: str, out: str, fps: float = 20, **settings: Any) -> None:
    """Write the first video beside its events, as an .mp4."""
    from crossmimic.report.pictures import preview_events

    preview_events(path, out, fps, VisionSettings.among(settings), Framing.among(settings))
    print(out)


@command("PATH... --out PATH", flags="paths --out --mapping --episode")
def overlay(**options: Any) -> None:
    """Draw datasets' actions, and videos' hands, as .mp4 or .png."""
    from crossmimic.tools.overlay import overlay

    overlay(**options)
    print(options["out"])


@command("PATH --out PATH", flags="path --out --mapping --episode --run")
def view(**options: Any) -> None:
    """Write an episode, its hands and a policy's plans for Rerun (.rrd)."""
    from crossmimic.tools.view import view

    print(view(**options))


@command("PATH --out PATH", flags="path --out --mapping")
def convert(**options: Any) -> None:
    """Write a dataset of any format as LeRobot v3.0."""
    from crossmimic.tools.convert import convert

    print(f"{convert(**options)} episodes in {options['out']}")


@command(
    "--env ENV --episodes N --out PATH",
    episodes="--env --env-kwargs --look --embodiment --expert --episodes --max-steps --seed",
    output="--out --format --size",
)
def record(**options: Any) -> None:
    """Record an expert, as MP4 files or as a LeRobot dataset."""
    from crossmimic.tools.record import record
    from crossmimic.training.console import figure

    scores = record(**options)
    mean = figure(sum(scores) / len(scores))
    print(f"{len(scores)} episodes in {options['out']}, mean return {mean}")


@command(
    "--env ENV --out PATH",
    setting_flags(OnlineSettings),
    flags="--env --env-kwargs --out --config --steps --seed",
)
def train_expert(**options: Any) -> None:
    """Learn an expert to record, from state and the task's reward."""
    from crossmimic.algorithms.ddpg.train import train_expert

    _train(train_expert, **options)


@command("RUN", flags="run --steps")
def resume(run: str, steps: int | None = None) -> None:
    """Go on with a run from its last checkpoint."""
    from crossmimic.tools.resume import resume

    _conclude(resume(run, steps))


@command(
    "RUN",
    flags="run --json",
    simulator="--env --env-kwargs --look --episodes --seed",
    recordings="--data --mapping --out",
)
def eval(run: str, json: bool = False, **options: Any) -> None:
    """Score a policy in a simulator, or on new recordings.

    By default it plays 10 episodes, with the run's environment and look.
    With --data, --out draws planned against recorded motion (.png).
    """
    import torch

    from crossmimic.training.folder import Run

    # On a busy machine, more threads than training had take several times as long.
    torch.set_num_threads(Run.open(run).config.settings["threads"])
    if "data" in options:
        _refuse(options.keys() - {"data", "mapping", "out"}, "a simulator. Leave it or --data out")
        _eval_on_data(run, json, **options)
        return
    _refuse(options.keys() & {"mapping", "out"}, "recorded episodes. Add --data")
    from crossmimic.training.console import figure
    from crossmimic.training.evaluation import evaluate

    with redirect_stdout(sys.stderr):  # An environment may print.
        result = evaluate(run, **options)
    if json:
        names = "episodes", "scores", "mean", "success", "refused"
        print(dumps({name: getattr(result, name) for name in names}))
        return
    mean, low, high = map(figure, (result.mean, min(result.scores), max(result.scores)))
    print(f"Return: {mean} (mean of {result.episodes} episodes, {low} to {high})")
    if result.success is not None:
        print(f"Success: {result.success:.0%}")
    if result.refused:
        print(f"Refused: in {result.refused} episodes, an observation unlike its training")


@command("RUN...", flags="runs")
def report(runs: list[str]) -> None:
    """Write each run's report.html."""
    from crossmimic.report.page import write_report
    from crossmimic.training.folder import Run

    opened = [*map(Run.open, runs)]
    for each in opened:
        print(write_report(each, [other for other in opened if other is not each]))


@command("RUN", flags="run --host --port", replay="--dry-run --mapping --json")
def serve(run: str, **options: Any) -> None:
    """Answer a robot over openpi's websocket protocol.

    --dry-run instead replays a minute of a recording through the server, and
    reports its commands, limits and latency.
    """
    if "dry_run" in options:
        _refuse(options.keys() & {"host", "port"}, "a robot. Leave it or --dry-run out")
        from crossmimic.tools.dry_run import dry_run

        result = dry_run(run, options["dry_run"], options.get("mapping"))
        print(dumps(result.model_dump()) if "json" in options else result)
        return
    _refuse(options.keys() & {"mapping", "json"}, "replaying a recording. Add --dry-run")
    from crossmimic.deploy.server import open_server

    with open_server(run, **options) as server:
        host, port, *_ = server.socket.getsockname()
        print(f"Serving {run} on ws://{host}:{port}", flush=True)
        server.serve_forever()


@command("RUN", flags="run --to --out")
def export(**options: Any) -> None:
    """Write a policy as ONNX, for LeRobot, or for the Hugging Face Hub.

    By default it goes in the run's folder. Nothing is uploaded.
    """
    from crossmimic.deploy.export import export

    print(export(**options))


@command(
    "FILE --out PATH",
    table="table --methods --settings --seeds --preset",
    output="--out",
    machines="--workers --device --ray",
)
def compare(**options: Any) -> None:
    """Compare methods over seeds, on your task or data.

    Run again, it skips what is finished and resumes the rest.
    """
    from crossmimic.experiments.compare import compare

    print(compare(**options))


@command(
    "TABLE --out PATH",
    {"name": Flag("TABLE", f"{', '.join(TABLES)}.")},
    table="name --methods --settings --seeds --preset --data",
    output="--out --results",
    machines="--workers --device --ray",
)
def sweep(**options: Any) -> None:
    """Run one of the comparisons that crossmimic ships."""
    from crossmimic.experiments.compare import sweep

    print(sweep(**options))


@command()
def doctor() -> None:
    """Check the installation, and say how to mend it."""
    from crossmimic.tools.doctor import examine

    findings = examine()
    print(*findings, sep="\n")
    if any(finding.status == "broken" for finding in findings):
        raise SystemExit(1)


def _eval_on_data(run: str, json: bool, out: str | None = None, **options: Any) -> None:
    from crossmimic.algorithms.egobridge.scoring.judging import evaluate_on_data
    from crossmimic.report.motion import plot_motion

    file = require_new_file(out, ".png") if out else None
    verdict = evaluate_on_data(run, **options)
    if file:
        with replacing(file) as draft:
            draft.write_bytes(plot_motion(verdict.traces))
    print(dumps(verdict.model_dump(exclude={"traces"})) if json else verdict)


def _refuse(given: set[str], purpose: str) -> None:
    if given:
        raise UserError(f"--{min(given).replace('_', '-')} is for {purpose}.")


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


def _train(train: Callable[..., Path], config: str | None = None, **given: Any) -> None:
    table = read_toml(config) if config is not None else {}
    settings = {name.replace("-", "_"): value for name, value in table.items()}
    for name in sorted(settings.keys() & signature(train).parameters):
        raise UserError(f"Unknown setting {name!r} in {config}. Give it as a flag.")
    _conclude(train(**settings | given))
