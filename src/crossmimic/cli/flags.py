"""Each flag, declared once, so that it means the same in every command that names it."""

import argparse
import contextlib
import inspect
import json
import typing
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel


class Flag:
    """What `add_argument` takes. `part` titles a setting's group in --help-all."""

    def __init__(self, metavar: Any, help: str, part: str = "", **options: Any) -> None:
        self.help, self.part = help, part
        self.options = options | ({"metavar": metavar} if metavar else {})


def _json_object(text: str) -> dict[str, Any]:
    with contextlib.suppress(ValueError):
        if isinstance(found := json.loads(text), dict):
            return found
    raise argparse.ArgumentTypeError(f"""{text} is no JSON object, such as '{{"g": 5}}'""")


FLAGS = {
    "path": Flag("PATH", "A file, a folder, or a dataset's id on the Hub."),
    "paths": Flag("PATH", "Datasets, or videos of a hand.", nargs="+"),
    "route": Flag(
        "", "Default: video.", nargs="?", choices=["video", "cotrain", "hand"], default="video"
    ),
    "run": Flag("RUN", "The folder of a run, or hf://OWNER/NAME."),
    "runs": Flag("RUN", "With several, the curves compare them.", nargs="+"),
    "table": Flag("FILE", "A TOML file of methods, seeds, and a task or data."),
    "--all": Flag("", "Read every episode and picture.", action="store_true"),
    "--config": Flag("TOML", "Settings by name. Flags override them."),
    "--data": Flag("PATH", "A dataset of recorded episodes."),
    "--device": Flag("NAME", "Such as cpu or cuda:1. Default: auto."),
    "--draft": Flag("", "Print the beginning of a mapping instead.", action="store_true"),
    "--dry-run": Flag("PATH", "A dataset; for an imitation policy, also a video."),
    "--env": Flag("ENV", "A built-in environment, or Gymnasium's [module:]Id."),
    "--env-kwargs": Flag("JSON", """For its constructor, such as '{"g": 5}'.""", type=_json_object),
    "--episode": Flag("N", "Which of those with pictures. Default: 0.", type=int),
    "--episodes": Flag("N", "How many episodes to play.", type=int),
    "--embodiment": Flag(
        "", "A rendered hand on video, or the robot in a corner.", choices=["hand", "robot"]
    ),
    "--expert": Flag("RUN", "A run, random, or module:function. Default: the shipped one."),
    "--format": Flag("", "Default: the task's own.", choices=["mp4", "lerobot"]),
    "--fps": Flag("N", "The learner's decisions a second. Default: 20.", type=float),
    "--host": Flag("HOST", "Default: 127.0.0.1, which only this computer reaches."),
    "--init": Flag("RUN", "Start from this run's policy."),
    "--json": Flag("", "Print JSON.", action="store_true"),
    "--look": Flag("NAME", "Which of that environment's appearances."),
    "--mapping": Flag("TOML", "What the cameras and columns of the datasets mean."),
    "--max-steps": Flag("N", "Cut each episode after this many control steps.", type=int),
    "--methods": Flag("NAME", "Default: the table's.", nargs="+"),
    "--out": Flag("PATH", "The file or folder to write."),
    "--port": Flag("N", "Default: 8000. 0 takes any that is free.", type=int),
    "--preset": Flag("NAME", "fast (the default), paper or smoke."),
    "--prior-videos": Flag("PATH", "For disentangail: the same look, but no skill."),
    "--ray": Flag("ADDRESS", "Run on this Ray cluster, whose nodes all reach --out."),
    "--results": Flag("PATH", "The folder for TABLE.csv. Default: results."),
    "--run": Flag("RUN", "Add the plans of this run's policy."),
    "--seed": Flag("N", "Seeds everything that is random. Default: 0.", type=int),
    "--seeds": Flag("N", "Default: the table's.", nargs="+", type=int),
    "--settings": Flag("NAME", "The table's conditions, such as looks. Default: all.", nargs="+"),
    "--size": Flag("N", "Side of the frames, in pixels. Default: the task's own.", type=int),
    "--source": Flag("PATH", "Other bodies' datasets, or videos.", nargs="+", action="extend"),
    "--steps": Flag("N", "Steps to train for, in all.", type=int),
    "--target": Flag("PATH", "The robot's datasets.", nargs="+", action="extend"),
    "--to": Flag("", "Default: onnx.", choices=["onnx", "lerobot", "hub"]),
    "--videos": Flag("PATH", "A video or an event file, or a folder of them."),
    "--workers": Flag("N", "Runs at once. Default: the free cores, or 1 with a GPU.", type=int),
}


def setting_flags(model: type[BaseModel], defaults: Mapping[str, Any] = {}) -> dict[str, Flag]:
    """A flag for each field. The model converts and checks what is typed."""
    flags = {}
    for name, field in model.model_fields.items():
        help, default = field.description or "", defaults.get(name, field.default)
        if default not in (None, "", ()) and "default" not in help.lower():
            help += f" Default: {default}."
        declaring = [each for each in model.__mro__ if name in inspect.get_annotations(each)]
        part = (declaring[-1].__doc__ or "Other").splitlines()[0].rstrip(".")
        kind = typing.get_origin(field.annotation) or field.annotation
        if kind is bool:
            flag = Flag("", help, part, action=argparse.BooleanOptionalAction)
        elif field.title:
            flag = Flag(words := tuple(field.title.split()), help, part, nargs=len(words))
        elif kind is tuple:
            flag = Flag("NAME", help, part, nargs="*")
        else:
            choices = typing.get_args(field.annotation) if kind is typing.Literal else ()
            flag = Flag("|".join(choices) or ("NAME" if kind is str else "N"), help, part)
        flags["--" + name.replace("_", "-")] = flag
    return flags
