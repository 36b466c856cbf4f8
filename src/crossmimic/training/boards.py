"""Where a learning curve is shown, beside the terminal: TensorBoard and Weights & Biases."""

import importlib
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

from crossmimic.core.errors import UserError, first_line, missing_extra
from crossmimic.core.files import write_text
from crossmimic.core.settings import RunSettings
from crossmimic.training.folder import Run

Board = Callable[[Mapping[str, float], int], None]
"""Takes the numbers of a point, and its step."""

_LIBRARIES = {"tensorboard": "torch.utils.tensorboard", "wandb": "wandb"}


def require_boards(settings: RunSettings) -> None:
    for name in _LIBRARIES:
        if getattr(settings, name):
            _library(name)


@contextmanager
def tensorboard(run: Run, step: int) -> Iterator[Board]:
    def show(numbers: Mapping[str, float], step: int) -> None:
        for name, value in numbers.items():
            writer.add_scalar(name, value, step)
        writer.flush()

    opened = _library("tensorboard").SummaryWriter(run.path / "tensorboard", purge_step=step + 1)
    with closing(opened) as writer:
        yield show


@contextmanager
def weights_and_biases(run: Run, project: str) -> Iterator[Board]:
    """It gets the settings and the curve, and nothing of the machine, the code or the data."""
    wandb, file = _library("wandb"), run.path / "wandb" / "id"
    if not file.exists():
        write_text(file, uuid.uuid4().hex)
    entity, _, project = project.rpartition("/")
    config = run.config.model_dump(include={"kind", "env", "look", "method", "preset"})
    try:
        logged = wandb.init(
            entity=entity or None,
            project=project,
            id=file.read_text(encoding="utf-8"),
            resume="allow",
            name=run.path.resolve().name,
            dir=run.path,
            config=config | run.config.without_paths().settings,
            settings=wandb.Settings(
                console="off",
                quiet=True,
                disable_git=True,
                save_code=False,
                x_disable_meta=True,
                x_disable_stats=True,
                x_save_requirements=False,
            ),
        )
    except wandb.Error as error:
        raise UserError(
            f"Weights & Biases did not start ({first_line(error)}). Run `wandb login` or set "
            f"WANDB_MODE=offline, and then `crossmimic resume {run.path}`."
        ) from error
    with logged:
        # Its own steps may not go back, as those of a resumed run do.
        logged.define_metric("*", step_metric="step")
        yield lambda numbers, step: logged.log({"step": step, **numbers})


def _library(name: str) -> Any:
    try:
        return importlib.import_module(_LIBRARIES[name])
    except ImportError as error:
        raise missing_extra(f"--{name}", name) from error
