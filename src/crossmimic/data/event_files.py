"""Recordings of event cameras, through faery. Only a packet at a time is in memory."""

import importlib.util
import itertools
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crossmimic.core.errors import UserError, first_line, missing_extra
from crossmimic.core.online_settings import Framing
from crossmimic.core.pictures import require_size
from crossmimic.data.video import MAX_SECONDS

Events = NDArray[np.void]
"""With the fields t (microseconds), x, y and on."""

EVENT_TYPES = {".aedat4": "aedat", ".dat": "dat", ".es": "es", ".raw": "evt"}
# Width and height of Prophesee's sensors, whose files alone may leave them out.
_SENSORS = (304, 240), (320, 320), (640, 480), (1280, 720)
# The most that their formats can address. No sensor has this size.
_UNKNOWN = 2048, 2048
# A hot pixel fires this many times as often as those around it.
_HOT = 5
_MAX_HEADER_BYTES = 2**16
_READ_THROUGH = """import faery, sys
for _ in faery.events_stream_from_file(sys.argv[1], file_type="aedat"): pass"""


def is_event_file(path: Path) -> bool:
    return path.suffix.lower() in EVENT_TYPES


def is_foreign(path: Path) -> bool:
    """Other programs name their files .raw and .dat too. Prophesee's begin with a header."""
    if path.suffix.lower() not in (".raw", ".dat"):
        return False
    with path.open("rb") as file:
        return file.read(1) not in (b"%", b"")


@dataclass(frozen=True)
class EventFile:
    """What a first pass over a file finds."""

    path: Path
    sensor: tuple[int, int]
    """Width and height."""
    count: int
    brighter: int
    first_us: int
    last_us: int
    hot: NDArray[np.bool_]
    """(height, width)."""
    warnings: list[str]

    @property
    def seconds(self) -> float:
        return (self.last_us - self.first_us) / 1e6

    def changes(self, rate: float, framing: Framing) -> Iterator[NDArray[np.float32]]:
        """How each pixel's log brightness changed before each tick: at the first, not at all."""
        start, end = framing.span
        period = framing.speed / rate
        ticks = int((min(end, self.seconds) - start) / period + 1e-6)
        steps = np.where(self.hot, 0, framing.sensor_contrast).astype(np.float32)
        net, tick = np.zeros_like(steps), 0
        for events in _packets(self.path, self.sensor):
            # Some sensors send a few events late.
            times = np.maximum.accumulate(events["t"].astype(np.int64) - self.first_us) / 1e6
            while True:
                due = np.searchsorted(times, start + tick * period, "left")
                if tick:
                    signs = np.where(events["on"][:due], np.float32(1), np.float32(-1))
                    np.add.at(net.ravel(), _places(events[:due], self.sensor[0]), signs)
                if due == len(events):
                    break
                if tick > ticks:
                    return
                yield net * steps
                net[:], tick, events, times = 0, tick + 1, events[due:], times[due:]


def open_events(path: Path, sensor: tuple[int, int] | None = None) -> EventFile:
    """`sensor` counts only where the header has no size."""
    _require_readable(path)
    stated = _decoder(path, _UNKNOWN).dimensions()
    width, height = sensor if sensor and stated == _UNKNOWN else stated
    require_size(height, width, path)
    counts, brighter, first, last = np.zeros((height, width), np.int64), 0, None, 0
    for events in _packets(path, stated):
        right, bottom = int(events["x"].max()), int(events["y"].max())
        if right >= width or bottom >= height:
            raise UserError(
                f"{path} has events as far out as x = {right} and y = {bottom}, on a sensor of "
                f"{width} by {height}. Check --sensor, or copy the file again."
            )
        np.add.at(counts.ravel(), _places(events, width), 1)
        brighter += int(events["on"].sum())
        first = int(events["t"][0]) if first is None else first
        last = max(last, int(events["t"].max()))
        if last - first > 1e6 * MAX_SECONDS:
            raise UserError(f"{path} is longer than {MAX_SECONDS} s, or damaged. Split it.")
    if first is None:
        raise UserError(f"{path} has no readable events. Copy it again, or remove it.")

    warnings, count = [], int(counts.sum())
    if (width, height) == _UNKNOWN:
        width, height = _smallest_sensor(counts)
        warnings.append(
            f"{path} does not state its sensor's size. Assumed {width} by {height}, the smallest "
            "that holds its events; --sensor WIDTH HEIGHT sets another."
        )
    if _ends_inside_an_event(path, events[-1], height):
        warnings.append(
            f"{path} is cut short. Read {count:,} events, or {(last - first) / 1e6:.3f} s."
        )
    hot = _hot_pixels(counts[:height, :width])
    return EventFile(path, (width, height), count, brighter, first, last, hot, warnings)


def _require_readable(path: Path) -> None:
    if importlib.util.find_spec("faery") is None:
        raise missing_extra(f"Reading {path}", "events")
    if path.stat().st_size == 0:
        raise UserError(f"{path} is empty (0 bytes). Copy it again, or remove it.")
    if is_foreign(path):
        raise UserError(f"{path} is no Prophesee recording: it has no header. Check the path.")
    if EVENT_TYPES[path.suffix.lower()] == "aedat":
        # faery trusts this format's lengths and offsets, so a damaged file can crash its process.
        command = [sys.executable, "-P", "-c", _READ_THROUGH, str(path.absolute())]
        if subprocess.run(command, capture_output=True, check=False).returncode:
            raise UserError(f"{path} is cut short, damaged or without events. Copy it again.")


def _decoder(path: Path, fallback: tuple[int, int]) -> Any:
    import faery

    with _blaming(path):
        kind = EVENT_TYPES[path.suffix.lower()]
        return faery.events_stream_from_file(path, dimensions_fallback=fallback, file_type=kind)


def _packets(path: Path, sensor: tuple[int, int]) -> Iterator[Events]:
    decoder = _decoder(path, sensor)
    with _blaming(path):
        yield from filter(len, decoder)


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        # faery raises bare Exceptions, and a panic of its Rust code is not even that.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        raise UserError(
            f"{path} is cut short, damaged or of another format ({first_line(error)}). "
            "Copy it again, or remove it."
        ) from error


def _places(events: Events, width: int) -> NDArray[np.intp]:
    return events["y"].astype(np.intp) * width + events["x"].astype(np.intp)


def _smallest_sensor(counts: NDArray[np.int64]) -> tuple[int, int]:
    width, height = (int(np.flatnonzero(counts.any(axis))[-1]) + 1 for axis in (0, 1))
    return next(((w, h) for w, h in _SENSORS if w >= width and h >= height), (width, height))


def _hot_pixels(counts: NDArray[np.int64]) -> NDArray[np.bool_]:
    from scipy import ndimage

    # The third busiest of nine: a line of pixels is an edge, and one or two are a fault.
    around = ndimage.rank_filter(counts, -3, 3, mode="mirror")
    return np.asarray(counts > _HOT * (around + 2))


def _ends_inside_an_event(path: Path, last: np.void, height: int) -> bool:
    """faery drops a last part of an event without a word."""
    size, kind = path.stat().st_size, EVENT_TYPES[path.suffix.lower()]
    with path.open("rb") as file:
        start = file.read(_MAX_HEADER_BYTES)
        file.seek(max(size - 4, 0))
        end = file.read()
    if kind == "es":
        # A DVS stream's events end in their x and y, which counts from the bottom.
        is_dvs = start[15] == 1
        return is_dvs and end != np.array([last["x"], height - 1 - last["y"]], "<u2").tobytes()
    if kind == "aedat":
        return False
    header = b""
    for line in itertools.takewhile(lambda line: line.startswith(b"% "), start.split(b"\n")):
        header += line + b"\n"
        if line.strip() == b"% end":
            break
    body = size - len(header)
    if kind == "dat":
        return (body - 2) % 8 != 0
    is_evt2 = b"evt 2" in header.lower() or b"evt2" in header.lower()
    return body % (4 if is_evt2 else 2) != 0
