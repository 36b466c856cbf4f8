"""Choose some of a dataset's episodes."""

import re
from collections.abc import Sized
from dataclasses import replace
from pathlib import Path

import numpy as np

from crossmimic.core.errors import UserError
from crossmimic.data.dataset import Dataset

_RANGE = re.compile(r"\s*(\d{1,12})\s*(?:-\s*(\d{1,12})\s*)?")


def select_episodes(dataset: Dataset, only: str, skip: str) -> Dataset:
    """Both are like "0-49,52", or empty. They count as the dataset does, or else by place."""
    if not (only.strip() or skip.strip()):
        return dataset
    stored = [
        replace(each, number=place) if each.number is None else each
        for place, each in enumerate(dataset.stored)
    ]
    kept = chosen_numbers({each.number or 0 for each in stored}, only, skip, dataset.path)
    return replace(dataset, stored=[each for each in stored if each.number in kept])


def chosen_numbers(numbers: set[int], only: str, skip: str, path: Path) -> set[int]:
    kept = _listed("only", only, numbers, path) or numbers
    if not (kept := kept - _listed("skip", skip, numbers, path)):
        raise UserError(f"`only` and `skip` leave no episode of {path}. Keep some.")
    return kept


def spread(episodes: Sized, count: int) -> list[int]:
    """The indices of so many episodes, evenly spaced."""
    return [round(each) for each in np.linspace(0, len(episodes) - 1, min(len(episodes), count))]


def _listed(key: str, text: str, numbers: set[int], path: Path) -> set[int]:
    listed: set[int] = set()
    for part in filter(str.strip, text.split(",")):
        if not (found := _RANGE.fullmatch(part)):
            raise UserError(f"`{key}` is {text}. List episodes and ranges of them, like 0-49,52.")
        first, last = int(found[1]), int(found[2] or found[1])
        if not (inside := {number for number in numbers if first <= number <= last}):
            raise UserError(
                f"`{key}` lists {part.strip()}, which {path} does not have. Its episodes "
                f"are numbered from {min(numbers, default=0)} to {max(numbers, default=0)}."
            )
        listed |= inside
    return listed
