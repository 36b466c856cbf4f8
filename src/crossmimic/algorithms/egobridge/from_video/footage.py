"""Sources without actions: plain videos, and datasets in which no hand was tracked."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from crossmimic.algorithms.egobridge.data.demonstrations import Demonstrations
from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath
from crossmimic.core.types import Frames
from crossmimic.data import meaning, video
from crossmimic.data.dataset import Dataset
from crossmimic.data.event_files import is_event_file
from crossmimic.data.formats import open_dataset
from crossmimic.data.gaps import unbroken_spans
from crossmimic.data.mapping import Entry, entry_for
from crossmimic.data.video_files import Videos
from crossmimic.training import console

Prepare = Callable[[Frames], Frames]

# Seconds. Less than this between two gaps shows no motion to speak of.
_SHORTEST_STRETCH = 0.5
_USUAL_RATE = 10


@dataclass(frozen=True)
class Clip:
    """Pictures with no gap between them."""

    name: str
    at_ticks: Callable[[float, Prepare], Iterator[Frames]]
    """A prepared frame for each tick of a rate."""


@dataclass(frozen=True)
class VideoSource:
    path: Path
    clips: Sequence[Clip]
    files: Sequence[Path] = ()
    """Where it is plain video."""
    task: str | None = None
    """Which of the target's it shows, if a mapping says so."""
    remark: str = ""
    """Why no hand is followed in it."""


def open_source(path: StrPath, entries: Mapping[Path, Entry]) -> Demonstrations | VideoSource:
    opened, entry = open_dataset(path), entry_for(entries, path)
    if isinstance(opened, Videos):
        for file in filter(is_event_file, opened.files):
            raise UserError(f"{file} holds events, and cotrain learns from frames. Remove it.")
        for warning in opened.warnings:
            console.warn(warning)
        clips = [clip for file in opened.files for clip in _video_clips(file)]
        return replace(_footage(path, clips), files=opened.files, task=entry.task)
    dataset = meaning.mapped(opened, entry)
    heads = meaning.head_choices(dataset)
    if dataset.action != () or len(heads) != 1 or not dataset:
        return Demonstrations.checked(dataset, entry)
    clips = [clip for index in range(len(dataset)) for clip in _clips(dataset, index, heads[0])]
    return _footage(path, clips)


def _footage(path: StrPath, clips: Sequence[Clip]) -> VideoSource:
    if not clips:
        raise UserError(f"{path} has too many gaps in its timestamps to show motion. Leave it out.")
    return VideoSource(Path(path), clips)


def _video_clips(file: Path) -> Iterator[Clip]:
    spans, last = unbroken_spans(file, _USUAL_RATE), np.ptp(video.packet_times(file))
    for start, end in spans:
        at_ticks = partial(video.at_ticks, file, span=(start, end))
        if len(spans) == 1:
            yield Clip(str(file), at_ticks)
        elif min(end, last) - start >= _SHORTEST_STRETCH:
            yield Clip(f"{file}, from {start:.1f} s", at_ticks)


def _clips(dataset: Dataset, index: int, camera: str) -> Iterator[Clip]:
    name, times = dataset.stored[index].name, dataset.times(index)
    for steps in (stretches := dataset.stretches(index)):
        at_ticks = partial(_at_ticks, dataset, index, camera, steps)
        if len(stretches) == 1:
            yield Clip(name, at_ticks)
        elif np.ptp(times[steps]) >= _SHORTEST_STRETCH:
            yield Clip(f"{name}, from {times[steps][0]:.1f} s", at_ticks)


def _at_ticks(
    dataset: Dataset, index: int, camera: str, steps: slice, rate: float, prepare: Prepare
) -> Iterator[Frames]:
    """Each tick gets the picture that is nearest in time."""
    times, tick = dataset.times(index)[steps], 0
    shown_until = times + np.diff(times, append=times[-1:] + 1 / dataset.fps) / 2
    frames = itertools.islice(dataset.frames(index, camera), steps.start, steps.stop)
    for frame, until in zip(frames, shown_until, strict=True):
        while times[0] + tick / rate < until:
            yield prepare(frame)
            tick += 1
