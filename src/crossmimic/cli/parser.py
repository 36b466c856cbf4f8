"""The commands and their flags."""

import argparse
import importlib.metadata
import inspect
import typing
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from pydantic import BaseModel

from crossmimic.algorithms.eb_laifo.config import METHODS, PRESETS, ImitationSettings
from crossmimic.algorithms.egobridge import config as cotraining
from crossmimic.cli import commands
from crossmimic.core.online_settings import Framing, Settings, VisionSettings
from crossmimic.experiments.tables import TABLES

_ENV = "a built-in name such as walker-walk, pusht or drawer, or a Gymnasium Id or module:Id"
_LOOK = (
    "the simulator's appearance. dm_control: default, light, dim, body, floor, background, full, "
    "inverted. Adroit: default, light, color. "
    "PushT: default, purple, mirrored, purple-mirrored"
)
_DATASETS = "LeRobot, Diffusion Policy, robomimic, EgoMimic, ALOHA, EgoVerse, EgoDex or Aria"
_MAPPING = "what cameras and columns mean, where the files do not say"
_VIDEOS = "a video or an event camera's file, or a folder of them"
_NEW_FOLDER = "a new or empty folder"
_JSON = "print JSON"
_PRESET = f"{', '.join(PRESETS)} (default: fast)"


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "crossmimic",
        description="Teach a robot from demonstrations that don't look or move like it.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "--version", action="version", version=importlib.metadata.version("crossmimic")
    )
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(run: Callable[..., None]) -> argparse.ArgumentParser:
        # A flag that is not given is not passed on, so each default is stated once, in the library.
        added = subparsers.add_parser(
            run.__name__.replace("_", "-"),
            help=_literal(inspect.getdoc(run) or ""),
            description=inspect.getdoc(run),
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
        )
        added.set_defaults(command=run)
        return added

    add = command(commands.demo).add_argument
    add("route", nargs="?", choices=["video", "cotrain"], default="video")
    add("--out", metavar="DIR", help=f"{_NEW_FOLDER} (default: runs/demo)")
    add("--seed", type=int, help="the training seed (default: 0)")

    add = command(commands.record).add_argument
    add("--env", required=True, help=_ENV)
    add("--look", help=_LOOK)
    add("--episodes", type=int, required=True, metavar="N")
    add("--out", required=True, metavar="DIR", help=_NEW_FOLDER)
    add("--seed", type=int, help="picks the episodes (default: 0)")
    add("--format", choices=["mp4", "lerobot"], help="default: lerobot for PushT, otherwise mp4")
    add("--expert", metavar="RUN", help="the run to film, or random (default: the shipped expert)")
    add("--size", type=int, help="side of the frames, in pixels (default: 64; PushT: 96)")
    add("--max-steps", type=int, metavar="N", help="cut each episode after N control steps")

    inspection = command(commands.inspect)
    add = inspection.add_argument
    add("path", metavar="PATH", help=f"{_VIDEOS}, or a dataset: {_DATASETS}")
    add("--json", action="store_true", dest="as_json", help=_JSON)
    add("--all", action="store_true", dest="everything", help="read every episode and picture")
    add("--mapping", metavar="TOML", help=_MAPPING)
    add("--draft", action="store_true", help="print the beginning of a mapping instead")
    add("--env", help=f"compare the videos' events with this simulator's: {_ENV}")
    add("--look", help=_LOOK)
    add(
        "--out",
        metavar="FILE",
        help="thumbnails (.png); with --env, both side by side (.mp4). Default: a temporary file",
    )
    add("--expert", metavar="RUN", help="who acts there (default: the shipped expert, or random)")
    shown = [name for name in VisionSettings.model_fields if name.startswith(("size", "event_"))]
    shown += ["perception", *Framing.model_fields]
    _add_settings(inspection, ImitationSettings, {}, [*shown, "action_repeat"])

    add = command(commands.convert).add_argument
    add("path", metavar="PATH", help=_DATASETS)
    add("--out", required=True, metavar="DIR", help=_NEW_FOLDER)
    add("--mapping", metavar="TOML", help=_MAPPING)

    add = command(commands.overlay).add_argument
    add("paths", nargs="+", metavar="PATH", help=_DATASETS)
    add("--out", required=True, metavar="FILE", help="a video (.mp4), or a few moments (.png)")
    add("--mapping", metavar="TOML", help=_MAPPING)
    add("--episode", type=int, metavar="N", help="among those that have pictures (default: 0)")

    events = command(commands.events)
    events.add_argument("path", metavar="PATH", help=f"{_VIDEOS} for its first one")
    events.add_argument("--out", required=True, metavar="PREVIEW.mp4")
    events.add_argument("--fps", type=float, help="the learner's decisions a second (default: 20)")
    _add_settings(events, ImitationSettings, {}, shown)

    imitate = command(commands.imitate)
    imitate.add_argument("--videos", required=True, metavar="PATH", help=_VIDEOS)
    imitate.add_argument(
        "--prior-videos", metavar="PATH", help="for disentangail: the same look, but no skill"
    )
    imitate.add_argument("--init", metavar="RUN", help="start from this run's behaviour")
    imitate.add_argument("--env", required=True, help=_ENV)
    imitate.add_argument("--look", help=_LOOK)
    imitate.add_argument("--out", required=True, metavar="RUN", help=_NEW_FOLDER)
    imitate.add_argument("--method", help=f"{', '.join(METHODS)} (default: eb-laifo)")
    imitate.add_argument("--preset", help=_PRESET)
    imitate.add_argument("--config", metavar="TOML", help="settings by name; flags override them")
    _add_settings(imitate, ImitationSettings, PRESETS["fast"], ImitationSettings.model_fields)

    cotrain = command(commands.cotrain)
    for flag, whose in (("--target", "the robot's"), ("--source", "videos, or other bodies'")):
        cotrain.add_argument(
            flag,
            nargs="+",
            action="extend",
            required=flag == "--target",
            metavar="PATH",
            help=f"{whose} demonstrations: {_DATASETS}",
        )
    cotrain.add_argument("--mapping", metavar="TOML", help=_MAPPING)
    cotrain.add_argument("--init", metavar="RUN", help="fine-tune this run's policy")
    cotrain.add_argument("--env", help=f"where to score the policy: {_ENV}")
    cotrain.add_argument("--look", help=_LOOK)
    cotrain.add_argument("--out", required=True, metavar="RUN", help=_NEW_FOLDER)
    cotrain.add_argument(
        "--method",
        help=f"{', '.join(cotraining.METHODS)} (default: egobridge; for a source without actions, "
        "egobridge-video; with no source, target-only)",
    )
    cotrain.add_argument("--preset", help=_PRESET)
    cotrain.add_argument("--config", metavar="TOML", help="settings by name; flags override them")
    default = cotraining.CotrainSettings()
    both = {
        name: f"{getattr(default, name)}; for the transformer {value}"
        for name, value in cotraining.TRANSFORMER["fast"].items()
    }
    flags = [name for name in cotraining.CotrainSettings.model_fields if name != "design"]
    _add_settings(cotrain, cotraining.CotrainSettings, both, flags)

    add = command(commands.resume).add_argument
    add("run", metavar="RUN")
    add("--steps", type=int, help="train for longer: the new total")

    add = command(commands.eval).add_argument
    add("run", metavar="RUN")
    add("--data", metavar="PATH", help=f"score on these recordings instead: {_DATASETS}")
    add("--mapping", metavar="TOML", help=f"with --data: {_MAPPING} (default: the run's)")
    add("--out", metavar="FILE.png", help="with --data: draw planned against recorded motion")
    add("--env", help="default: the run's")
    add("--look", help="default: the run's")
    add("--episodes", type=int, metavar="N", help="default: 10")
    add("--seed", type=int, help="that of the first episode (default: 0)")
    add("--json", action="store_true", dest="as_json", help=_JSON)

    add = command(commands.serve).add_argument
    add("run", metavar="RUN")
    add("--host", help="default: 127.0.0.1, which only this computer reaches")
    add("--port", type=int, help="default: 8000; 0 takes any that is free")
    add(
        "--dry-run",
        dest="recording",
        metavar="RECORDING",
        help="instead, replay a minute of a dataset through the server, and report its commands, "
        "limits and latency. An imitation policy also takes a video",
    )
    add("--mapping", metavar="TOML", help=f"with --dry-run: {_MAPPING} (default: the run's)")
    add("--json", action="store_true", help=f"with --dry-run: {_JSON}")

    add = command(commands.export).add_argument
    add("run", metavar="RUN")
    add("--out", metavar="FILE.onnx", help="a new file (default: the run's policy.onnx, renewed)")

    command(commands.report).add_argument("runs", nargs="+", metavar="RUN")

    add = command(commands.sweep).add_argument
    add("name", metavar="TABLE", help=", ".join(TABLES))
    add("--out", required=True, metavar="DIR", help="where the runs are kept")
    add("--results", metavar="DIR", help="where TABLE.csv is written (default: results)")
    add("--preset", help=_PRESET)
    add("--methods", nargs="+", metavar="NAME", help="default: the table's")
    add("--settings", nargs="+", metavar="NAME", help="default: the table's")
    add("--seeds", nargs="+", type=int, metavar="N", help="default: the table's")
    add(
        "--workers",
        type=int,
        metavar="N",
        help="runs at once (default: the free cores; with a GPU, 1)",
    )
    add("--device", help="default: auto, which is cuda where there is one")
    add("--ray", metavar="ADDRESS", help="run on this Ray cluster, whose nodes all reach --out")
    add("--data", metavar="PATH", help="for pusht-human: pusht_cchi_v7_replay.zarr")

    command(commands.doctor)

    expert = command(commands.train_expert)
    expert.add_argument("--env", required=True, help=_ENV)
    expert.add_argument("--out", required=True, metavar="RUN", help=_NEW_FOLDER)
    expert.add_argument("--config", metavar="TOML", help="settings by name; flags override them")
    _add_settings(expert, Settings, {}, Settings.model_fields)
    return parser


def _literal(text: str) -> str:
    """argparse reads help as a format string."""
    return text.replace("%", "%%")


def _add_settings(
    parser: argparse.ArgumentParser,
    model: type[BaseModel],
    defaults: Mapping[str, Any],
    names: Iterable[str],
) -> None:
    """One flag per setting. The model converts and checks the text that is typed."""
    group = parser.add_argument_group("settings")
    for name in names:
        field, flag = model.model_fields[name], "--" + name.replace("_", "-")
        text, default = str(field.description), defaults.get(name, field.default)
        text += "" if default in (None, "", ()) else f" Default: {default}."
        text = _literal(text)
        if field.annotation is bool:
            group.add_argument(flag, action=argparse.BooleanOptionalAction, help=text)
        elif field.title:
            parts = tuple(field.title.split())
            group.add_argument(flag, nargs=len(parts), metavar=parts, help=text)
        elif typing.get_origin(field.annotation) is tuple:
            group.add_argument(flag, nargs="*", metavar="NAME", help=text)
        else:
            shape = "NAME" if field.annotation is str else "N"
            choices = "|".join(typing.get_args(field.annotation))
            group.add_argument(flag, metavar=choices or shape, help=text)
