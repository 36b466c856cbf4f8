"""Videos and event files, at a learner's rate and size."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from crossmimic.core.errors import UserError
from crossmimic.core.online_settings import Framing
from crossmimic.core.pictures import fit
from crossmimic.core.types import Frames
from crossmimic.data import video
from crossmimic.data.event_files import EventFile, is_event_file, open_events
from crossmimic.data.framing import Box, Picture, Shape, find_box, has_aspect
from crossmimic.data.gaps import unbroken_spans

_SURVEYED_FILES = 24


class Footage:
    """Files that are framed alike: all of one size by one box, so that places stay comparable.

    `aspect` is the width over the height of the simulator's picture.
    """

    def __init__(
        self, files: Sequence[Path], rate: float, size: int, framing: Framing, aspect: float = 1
    ) -> None:
        self.files, self._rate, self._size, self._framing = files, rate, size, framing
        self._events: dict[Path, EventFile] = {}
        self._boxes: dict[Shape, Box] = {}
        self._by_shape: dict[Shape, list[Path]] = defaultdict(list)
        for file in _spread(files):
            # A bad file raises when its turn comes.
            with suppress(UserError):
                for picture in itertools.islice(self._pictures(file), 1):
                    self._by_shape[picture.shape[:2]].append(file)
        is_square = has_aspect((1, 1), aspect) or all(h == w for h, w in self._by_shape)
        self.sees_whole = not is_square
        """Whether they show all of an oblong simulator. Square ones show its central square."""
        self._aspect = 1 if is_square else aspect

    @property
    def warnings(self) -> list[str]:
        """What is doubtful about the files that have been read."""
        return [warning for each in self._events.values() for warning in each.warnings]

    def read(self, file: Path) -> Iterator[Picture]:
        """A picture for each tick."""

        def framed(picture: Picture) -> Picture:
            kept = self._box(file, picture.shape[:2]).cut(picture)
            return fit(np.ascontiguousarray(kept), self._size, whole=True)

        pictures = self._pictures(file, framed)
        steady = self._framing.deflicker and not is_event_file(file)
        return _steadied(pictures) if steady else pictures

    def stretches(self, file: Path) -> Iterator[Iterator[Picture]]:
        """The same pictures, cut where a video has lost frames."""
        if is_event_file(file):
            return iter([self.read(file)])
        rate, start = self._rate / self._framing.speed, self._framing.span[0]
        # Containers round timestamps, often to a millisecond.
        edges = (np.array(unbroken_spans(file, rate)) + np.array([-1e-3, 1e-3])).ravel()
        places = (np.searchsorted(edges, start + tick / rate) for tick in itertools.count())
        groups = itertools.groupby(self.read(file), lambda _: next(places))
        return (pictures for place, pictures in groups if place % 2)

    def _box(self, file: Path, shape: Shape) -> Box:
        if shape not in self._boxes:
            clips = map(self._readable, self._by_shape.get(shape, [file]))
            self._boxes[shape] = find_box(clips, shape, self._aspect)
        return self._boxes[shape]

    def _readable(self, file: Path) -> Iterator[Picture]:
        with suppress(UserError):
            yield from self._pictures(file)

    def _pictures(
        self, file: Path, prepare: Callable[[Picture], Picture] = np.asarray
    ) -> Iterator[Picture]:
        framing = self._framing

        def prepared(picture: Picture) -> Picture:
            picture = _cropped(picture, framing.crop, file)
            return prepare(picture[:, ::-1] if framing.mirror else picture)

        if not is_event_file(file):
            return video.at_ticks(file, self._rate / framing.speed, prepared, framing.span)
        if file not in self._events:
            self._events[file] = open_events(file, framing.sensor)
        return map(prepared, self._events[file].changes(self._rate, framing))


def _spread(files: Sequence[Path]) -> Sequence[Path]:
    return files[:: -(-len(files) // _SURVEYED_FILES)]


def _cropped(picture: Picture, box: tuple[int, int, int, int] | None, file: Path) -> Picture:
    if box is None:
        return picture
    left, top, width, height = box
    if top + height > picture.shape[0] or left + width > picture.shape[1]:
        raise UserError(
            f"--crop reaches to x = {left + width} and y = {top + height}, and {file} is "
            f"{picture.shape[1]} wide and {picture.shape[0]} high. Choose a smaller one."
        )
    return picture[top : top + height, left : left + width]


def _steadied(frames: Iterable[Frames]) -> Iterator[Frames]:
    level = None
    for frame in frames:
        own = frame.mean() + 1
        # It follows slow changes of light, which fire no events.
        level = own if level is None else level + 0.05 * (own - level)
        yield (frame * (level / own)).round().clip(0, 255).astype(np.uint8)
