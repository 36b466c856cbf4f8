"""A dataset: episodes that are read one at a time, and what is known without reading them."""

import hashlib
import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NoReturn, Self, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crossmimic.core.columns import CAMERA_POSE, HUMAN, REWARD, SIDES, TIME, camera_pose
from crossmimic.core.errors import UserError, first_line
from crossmimic.core.types import Body, Episode, Frames, unnamed
from crossmimic.data import clock

MAX_EPISODE_BYTES = 4 * 2**30
MAX_STEPS, MAX_COMPONENTS = 1_000_000, 4096
# The rate is measured on so many episodes.
_TIMED_EPISODES = 7

Numbers = Mapping[str, NDArray[Any]]
"""Columns by name, each with a row per step."""

# What the readers' libraries raise on a file that is not as it should be.
DAMAGE = (OSError, LookupError, ValueError, TypeError, RuntimeError, AttributeError, EOFError)


@dataclass(frozen=True)
class Stored:
    """An episode that has not been read."""

    name: str
    """For messages: the file, and the episode in it."""
    length: int
    numbers: Callable[[], Numbers]
    frames: Callable[[str], Iterator[Frames]]
    cameras: Collection[str]
    """Those that are on disk, which in a partial copy may not be all."""
    task: str = ""
    number: int | None = None
    """What the dataset itself calls the episode, if not its place in the order."""
    timestamps: Callable[[], ArrayLike | None] = lambda: None
    """Each step's, in any unit and from any zero, where the files have them."""
    fps: float | None = None
    """Its own rate, in a dataset whose files state several."""
    tasks: Callable[[], Sequence[str] | None] = lambda: None
    """Each step's, where the files have them."""
    origin: Callable[[str], Iterable[object]] = lambda _camera: ()
    """What decides a camera's pictures: the paths of files, and the episode's place in them."""

    @classmethod
    def unreadable(cls, name: str, error: Exception) -> Self:
        """Stands for a damaged file, so that its neighbours can still be looked at."""

        def fail(*_: str) -> NoReturn:
            raise error

        return cls(name, 0, fail, fail, ())


@dataclass(frozen=True)
class Dataset(Sequence[Episode]):
    path: Path
    format: str
    stored: Sequence[Stored] = field(repr=False)
    fps: float
    cameras: Mapping[str, tuple[int, int]]
    """Height and width."""
    columns: Mapping[str, tuple[str, ...]] = field(repr=False)
    """The names of each column's components."""
    action: tuple[str, ...] | None
    """The columns that make up the action, or None where the files leave a choice."""
    state: tuple[str, ...] | None
    """Likewise for the proprioception."""
    robot: str = ""
    head: str | None = None
    """The head camera, where the format says which that is."""
    view_width: float | None = None
    warnings: Sequence[str] = ()
    fps_assumed: bool = False
    """The files state no rate."""
    timestamp_fps: float | None = None
    """The rate by the timestamps. Another `fps` says that their clock ran too fast or too slow."""
    depth: tuple[str, ...] = ()
    """The depth maps in the files, which are not among the cameras."""
    channels_reversed: bool = False
    """The recorder swapped red and blue, so they are swapped back."""

    @property
    def lengths(self) -> list[int]:
        return [each.length for each in self.stored]

    @property
    def body(self) -> Body:
        action, state = self._names(self.action or ()), self._names(self.state or ())
        return Body(self.robot, action, state, self.view_width)

    def __len__(self) -> int:
        return len(self.stored)

    @overload
    def __getitem__(self, index: int) -> Episode: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | slice) -> Episode | Self:
        if isinstance(index, slice):
            return replace(self, stored=self.stored[index])
        stored = self.stored[index]
        cameras = {key: shape for key, shape in self.cameras.items() if key in stored.cameras}
        if 3 * stored.length * sum(h * w for h, w in cameras.values()) > MAX_EPISODE_BYTES:
            raise UserError(
                f"{stored.name} decodes to more than 4 GiB. Read it a picture at a time, with "
                "the dataset's frames(index, camera)."
            )
        numbers = {key: each.astype(np.float32) for key, each in self.numbers(index).items()}
        apart = {TIME, REWARD, *(self.action or ())} - {*(self.state or ())}
        return Episode(
            self.times(index),
            {key: np.stack([*self.frames(index, key)]) for key in cameras}
            | {key: each for key, each in numbers.items() if key not in apart},
            joined(numbers, self.action) if self.action else None,
            numbers[REWARD][:, 0] if REWARD in numbers else None,
            self.body.action_names,
            stored.task,
        )

    def numbers(self, index: int) -> Numbers:
        """Every column of an episode, as float64 (steps, components)."""
        stored = self.stored[index]
        if stored.length > MAX_STEPS:
            raise UserError(f"{stored.name} has more than {MAX_STEPS:,} steps. Split it.")
        with _reading(stored):
            found = stored.numbers()
            if not stored.length:
                raise ValueError("it has no steps")
            numbers = {}
            for key, names in self.columns.items():
                values, shape = np.asarray(found[key], np.float64), (stored.length, len(names))
                if len(values) != stored.length or values[0].size != len(names):
                    raise ValueError(f"{key} has the shape {values.shape}, and not {shape}")
                numbers[key] = values.reshape(shape)
        return numbers

    def timed(self) -> Self:
        """With the rate that the timestamps have, where there are any. Readers end with this."""
        sampled = self.stored[:: len(self) // _TIMED_EPISODES + 1]
        episodes, useless, measured = [], [], False
        for stored in sampled:
            # Reading that episode will name the damage.
            with suppress(*DAMAGE):
                if stored.length > 1 and (stamps := stored.timestamps()) is not None:
                    if (times := clock.in_seconds(stamps, self.fps)) is None:
                        useless.append(stored.name)
                    else:
                        episodes.append(times)
                        measured |= not clock.counts_steps(stamps)
        fps = clock.measured_rate(episodes, self.fps) if episodes else self.fps
        warnings = [
            f"{name}: its timestamps are missing or too coarse to tell steps apart, so steps are "
            f"taken to be evenly spaced, at {fps:g} Hz."
            for name in useless[:1]
        ]
        if fps != self.fps and not self.fps_assumed:
            warnings.append(
                f"{self.path} states {self.fps:g} Hz, but its timestamps run at {fps:g} Hz, which "
                "is used. If they are wrong, set `fps` in a --mapping."
            )
        return replace(
            self,
            fps=fps,
            timestamp_fps=fps,
            fps_assumed=self.fps_assumed and not measured,
            warnings=[*self.warnings, *warnings],
        )

    def times(self, index: int) -> NDArray[np.float64]:
        """Each step's seconds since the episode's first, rising."""
        stored, rate = self.stored[index], self.timestamp_fps or self.fps
        with _reading(stored):
            if (stamps := stored.timestamps()) is not None:
                if np.size(stamps) != stored.length:
                    raise ValueError(f"it has {np.size(stamps)} times for {stored.length} steps")
                if (times := clock.in_seconds(stamps, rate)) is not None:
                    return clock.ticks(times, rate) / self.fps
        return np.arange(stored.length) / (stored.fps or self.fps)

    def stretches(self, index: int) -> list[slice]:
        """The episode's steps, cut at each gap in its clock."""
        return clock.stretches(self.times(index), self.stored[index].fps or self.fps)

    def tasks(self, index: int) -> Sequence[str]:
        """Each step's task."""
        stored = self.stored[index]
        with _reading(stored):
            return stored.tasks() or [stored.task] * stored.length

    def fingerprint(self, index: int, camera: str) -> str:
        """A digest that changes whenever these pictures could. Nothing is decoded for it."""
        stored = self.stored[index]
        with _reading(stored):
            origin = [file_version(x) if isinstance(x, Path) else x for x in stored.origin(camera)]
        facts = origin or stored.name, camera, stored.length, self.channels_reversed
        return hashlib.sha256(repr(facts).encode()).hexdigest()

    def vectors(self, index: int, numbers: Numbers) -> tuple[NDArray[Any], NDArray[Any]]:
        """The state and the actions, provided that they are finite. A person's may be lost."""
        nothing = np.zeros((self.stored[index].length, 0))
        state = joined(numbers, self.state) if self.state else nothing
        actions = joined(numbers, self.action) if self.action else nothing
        for name, values in (("state", state), ("actions", actions)):
            if (bad := np.isinf(values) if self.robot == HUMAN else ~np.isfinite(values)).any():
                raise UserError(
                    f"{self.stored[index].name}, has NaN or infinity in its {name}, first at "
                    f"step {bad.any(1).argmax()}. Mend or remove that episode."
                )
        for key in (CAMERA_POSE, *map(camera_pose, SIDES)) if self.robot != HUMAN else ():
            if key in numbers and not np.isfinite(numbers[key]).all():
                raise UserError(
                    f"{self.stored[index].name}: {key} is no rigid motion. Mend the calibration; a "
                    "matrix goes row by row, and ends in 0, 0, 0, 1."
                )
        return state, actions

    def frames(self, index: int, camera: str) -> Iterator[Frames]:
        """An episode's RGB pictures, one at a time."""
        stored, count = self.stored[index], 0
        with _reading(stored):
            for frame in itertools.islice(stored.frames(camera), stored.length):
                count += 1
                yield np.ascontiguousarray(frame[..., ::-1]) if self.channels_reversed else frame
            if count < stored.length:
                raise ValueError(f"{camera} has {count} pictures for {stored.length} steps")

    def _names(self, columns: Sequence[str]) -> tuple[str, ...]:
        parts = {key: self.columns[key] for key in columns}
        plain = [name for names in parts.values() for name in names]
        named = all(names != unnamed(len(names)) for names in parts.values())
        if len(parts) == 1 or (named and len(set(plain)) == len(plain)):
            return tuple(plain)
        return tuple(
            name if plain.count(name) == 1 and names != unnamed(len(names)) else f"{key} {name}"
            for key, names in parts.items()
            for name in names
        )


def joined(numbers: Numbers, columns: Sequence[str]) -> NDArray[Any]:
    return np.concatenate([numbers[key] for key in columns], 1)


def file_version(file: Path) -> tuple[object, ...]:
    if not file.exists():
        return (str(file.resolve()),)
    status = file.stat()
    return str(file.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns


@contextmanager
def _reading(stored: Stored) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"{stored.name}: {error}") from error
    except DAMAGE as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else first_line(error)
        raise UserError(
            f"{stored.name} is damaged ({cause}). Copy it again, or remove it."
        ) from error
