"""The videos of a dataset's episodes, and which frame belongs to which step."""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from crossmimic.core.errors import UserError
from crossmimic.core.pictures import require_size
from crossmimic.core.types import Frames
from crossmimic.data import clock
from crossmimic.data.clock import Times
from crossmimic.data.display import displayed
from crossmimic.data.video import open_container

Span = tuple[float, float]
"""Seconds on a video's own clock. The frame at the end belongs to what follows."""
WHOLE = (-math.inf, math.inf)

SPARE_FRAMES = 2
"""A recorder that writes a frame for each step may write so many more as it stops."""
# In frames: how far a span's ends may have been rounded.
_ROUNDING = 0.25


@dataclass(frozen=True)
class Header:
    """What a video states. Its frames and its seconds are 0 where it does not."""

    fps: float
    frames: int
    start: float
    seconds: float


def read_header(path: Path) -> Header:
    with _opened(path) as stream:
        start, seconds = (
            float((each or 0) * stream.time_base) for each in (stream.start_time, stream.duration)
        )
        return Header(_rate(stream), stream.frames, start, seconds)


def picture_shape(path: Path) -> tuple[int, int]:
    with _opened(path) as stream:
        for frame in stream.container.decode(stream):
            height, width, _ = _displayed(frame, stream).shape
            return height, width
    raise _unreadable(path)


def frame_times(path: Path) -> Times:
    with _opened(path) as stream:
        return _seconds(_presentation_times(stream, WHOLE), stream)


def read_frames(path: Path, times: Times, span: Span = WHOLE) -> Iterator[Frames]:
    """The picture at each of `times`, which count from the start of `span` and never leave it."""
    with _opened(path) as stream:
        listed = _presentation_times(stream, span)
        if not len(listed):
            raise UserError(f"{path} has no pictures in that episode's span. Copy it again.")
        shown = _seconds(listed, stream)
        shown -= shown[0] if span == WHOLE else span[0]
        repeats: Counter[int] = Counter(listed[_choose(path, shown, times, _rate(stream))].tolist())
        stream.container.seek(min(repeats), stream=stream)
        frames = stream.container.decode(stream)
        for wanted, count in repeats.items():
            frame = next((each for each in frames if each.pts >= wanted), None)
            if frame is None or frame.pts != wanted:
                raise _unreadable(path)
            yield from [_displayed(frame, stream)] * count


def _choose(path: Path, shown: Times, times: Times, fps: float) -> NDArray[np.intp]:
    """The frame of each step, from the times of both."""
    period = clock.period(np.diff(shown)) if len(shown) > 1 else 1 / fps
    # A video at a constant rate with a frame for each step drifts from the steps' wall clock.
    spare, spare_by_time = len(shown) - len(times), (shown[-1] - (times[-1] - times[0])) / period
    if 0 <= spare <= SPARE_FRAMES and spare <= abs(spare_by_time) + _ROUNDING:
        starts_later = spare and 0 < round(times[0] / period) <= spare
        if not starts_later:
            return np.arange(len(times))

    step = clock.period(np.diff(times)) if len(times) > 1 else 0
    # The last frame serves for a frame or a step, less what containers round.
    end, reach = shown[-1] + 0.95 * max(period, step), max(clock.GAP * period, step)
    if times[0] < 0 or times[-1] > end:
        # The steps' clock was not started with the episode.
        times = times - times[0]
    nearest = np.searchsorted((shown[1:] + shown[:-1]) / 2 + 1e-3 * period, times)
    unseen = (np.abs(shown[nearest] - times) > reach) | (times > end)
    if unseen.any():
        raise UserError(
            f"{path} has no picture for step {unseen.argmax()}, at {times[unseen][0]:.2f} s: it "
            f"has {len(shown)} pictures over {shown[-1] + period:.2f} s for {len(times)} steps. "
            "Copy it again, or remove that episode."
        )
    return nearest


def _presentation_times(stream: Any, span: Span) -> NDArray[np.int64]:
    """In the stream's time base, and without decoding."""
    start, end = ((each - _ROUNDING / _rate(stream)) / stream.time_base for each in span)
    if start > 0:
        stream.container.seek(int(start), stream=stream)
    found = []
    for packet in stream.container.demux(stream):
        if packet.dts is not None and packet.dts >= end:
            break
        if packet.pts is not None and not packet.is_discard and start <= packet.pts < end:
            found.append(packet.pts)
    return np.unique(np.array(found, np.int64))


def _seconds(stamps: NDArray[np.int64], stream: Any) -> Times:
    return np.asarray(stamps * float(stream.time_base), np.float64)


def _rate(stream: Any) -> float:
    return float(stream.guessed_rate or 25)


def _displayed(frame: av.VideoFrame, stream: Any) -> Frames:
    return displayed(frame, float(stream.sample_aspect_ratio or 1))


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with open_container(path) as container:
            if not container.streams.video:
                raise _unreadable(path)
            stream = container.streams.video[0]
            require_size(stream.codec_context.height, stream.codec_context.width, path)
            yield stream
    except av.FFmpegError as error:
        raise _unreadable(path) from error


def _unreadable(path: Path) -> UserError:
    return UserError(f"{path} is missing or not a readable video. Copy it again.")
