"""Write any dataset as LeRobot v3.0, with all that training needs of it."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from crossmimic.core.columns import HUMAN, TIME
from crossmimic.core.errors import UserError
from crossmimic.data import meaning
from crossmimic.data.dataset import Dataset, joined
from crossmimic.data.lerobot.info import ACTION, STATE
from crossmimic.data.lerobot.writer import Writer


def complete(dataset: Dataset, cameras: Iterable[str]) -> Dataset:
    """The episodes that have all of `cameras`. Damaged ones stay, to be named when read."""
    wanted = set(cameras)
    kept = [each for each in dataset.stored if wanted <= {*each.cameras} or not each.length]
    return replace(dataset, stored=kept)


def write_copy(dataset: Dataset, out: Path, on_episode: Callable[[int], None]) -> list[str]:
    """Every episode must have every camera that any has. Returns warnings."""
    if not dataset or not dataset.columns:
        raise UserError(
            f"{dataset.path} has no whole episodes. Check it with `crossmimic inspect`."
        )
    joins = {
        key: parts for key, parts in ((ACTION, dataset.action), (STATE, dataset.state)) if parts
    }
    joined_parts = {part for parts in joins.values() for part in parts}
    others = {key: _renamed(key) for key in dataset.columns if key not in (TIME, *joined_parts)}
    others = {key: f"{new}_unused" if new in joins else new for key, new in others.items()}
    cameras = {key: _renamed(key, "images.") for key in meaning.cameras_on_disk(dataset)}

    names = {new: dataset.columns[key] for key, new in others.items()}
    head = cameras.get(dataset.head or "")
    writer = Writer(out, dataset.fps, dataset.body, names, head, fps_assumed=dataset.fps_assumed)
    warnings: dict[str, str] = {}
    for index, stored in enumerate(dataset.stored):
        numbers = dataset.numbers(index)
        # What would stop training stops the copy.
        dataset.vectors(index, numbers)
        for key in others if dataset.robot != HUMAN else ():
            if key not in warnings and (bad := ~np.isfinite(numbers[key]).all(1)).any():
                warnings[key] = (
                    f"{stored.name}: {key} has NaN or infinity, first at step {bad.argmax()}. It "
                    "is copied as it is."
                )
        writer.add(
            {key: joined(numbers, parts) for key, parts in joins.items()}
            | {new: numbers[key] for key, new in others.items()},
            {new: dataset.frames(index, key) for key, new in cameras.items()},
            dataset.tasks(index),
            dataset.times(index),
        )
        on_episode(index + 1)
    writer.finish()
    return [*warnings.values()]


def _renamed(key: str, group: str = "") -> str:
    """LeRobot tells what a feature is from how its name begins, and allows no slash in it."""
    key = key.replace("/", ".")
    is_known = key.startswith(("observation.", "action.", "next."))
    return key if is_known else f"observation.{group}{key.removeprefix(group)}"
