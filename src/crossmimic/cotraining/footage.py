"""Sources without actions: plain videos, and datasets in which no hand was tracked."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath
from crossmimic.core.types import Frames
from crossmimic.cotraining.demonstrations import Demonstrations
from crossmimic.data import meaning, video
from crossmimic.data.dataset import Dataset
from crossmimic.data.event_files import is_event_file
from crossmimic.data.formats import open_dataset
from crossmimic.data.mapping import Entry
from crossmimic.data.video_files import Videos

Prepare = Callable[[Frames], Frames]


@dataclass(frozen=True)
class Clip:
    name: str
    at_ticks: Callable[[float, Prepare], Iterator[Frames]]
    """A prepared frame for each tick of a rate."""


@dataclass(frozen=True)
class Footage:
    path: Path
    clips: Sequence[Clip]


def open_source(path: StrPath, entries: Mapping[Path, Entry]) -> Demonstrations | Footage:
    opened, entry = open_dataset(path), entries.get(Path(path).resolve(), Entry())
    if isinstance(opened, Videos):
        for file in filter(is_event_file, opened.files):
            raise UserError(f"{file} holds events, and cotrain learns from frames. Remove it.")
        clips = [Clip(str(file), partial(video.at_ticks, file)) for file in opened.files]
        return Footage(Path(path), clips)
    dataset = meaning.mapped(opened, entry)
    heads = meaning.head_choices(dataset)
    if dataset.action != () or len(heads) != 1 or not dataset:
        return Demonstrations.checked(dataset, entry)
    clips = [
        Clip(each.name, partial(_at_ticks, dataset, index, heads[0]))
        for index, each in enumerate(dataset.stored)
    ]
    return Footage(Path(path), clips)


def _at_ticks(
    dataset: Dataset, index: int, camera: str, rate: float, prepare: Prepare
) -> Iterator[Frames]:
    steps = (round(tick * dataset.fps / rate) for tick in itertools.count())
    due = next(steps)
    for step, frame in enumerate(dataset.frames(index, camera)):
        while due == step:
            yield prepare(frame)
            due = next(steps)
