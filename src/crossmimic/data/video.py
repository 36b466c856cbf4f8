"""Video files, through PyAV."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from packaging.version import Version

from crossmimic.core.errors import UserError
from crossmimic.core.files import replacing
from crossmimic.core.pictures import fit, require_size
from crossmimic.core.types import Frames
from crossmimic.data.containers import is_cut_short
from crossmimic.data.display import displayed

MAX_SECONDS = 3600
"""The longest video. One file is one episode."""

# A file whose packets end this much before its stated duration has lost its end.
_MISSING_SECONDS = 0.5
_FINEST_UP_TO = 256
# Cameras write tags that are not UTF-8. PyAV failed on them before 19, which dropped this option.
_ANY_TAGS: dict[str, Any] = (
    {"metadata_errors": "replace"} if Version(av.__version__).major < 19 else {}
)


@dataclass(frozen=True)
class Decoded:
    time: float
    """Seconds since the first frame."""
    frame: av.VideoFrame
    pixel_aspect: float

    def displayed(self) -> Frames:
        return displayed(self.frame, self.pixel_aspect)


def open_container(path: Path) -> av.container.InputContainer:
    # Made absolute, because FFmpeg takes the "take" of "take:1.mp4" for a protocol.
    container: av.container.InputContainer = av.open(str(path.absolute()), **_ANY_TAGS)
    if container.streams.video and container.streams.video[0].codec_context is None:
        container.close()
        raise UserError(f"{path} is in a codec that FFmpeg cannot decode. Export it as H.264.")
    return container


def _open(path: Path) -> av.container.InputContainer:
    if path.stat().st_size == 0:
        raise UserError(f"{path} is empty (0 bytes). Copy it again, or remove it.")
    try:
        container = open_container(path)
    except av.FFmpegError as error:
        raise UserError(
            f"{path} is not a readable video ({error.strerror}); it may have been cut short. "
            "Copy it again, or remove it."
        ) from error
    if not container.streams.video:
        container.close()
        raise UserError(f"{path} has no video stream. Remove it.")
    return container


def packet_times(path: Path) -> list[float]:
    """When the frames are shown, without decoding them. Damage is left for `decode` to name."""
    times = []
    with _open(path) as container, suppress(av.FFmpegError):
        for packet in container.demux(video=0):
            if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                times.append(float(stamp * (packet.time_base or 0)))
    return sorted(times)


def decode(path: Path) -> Iterator[Decoded]:
    """A cut file raises at the cut."""
    with _open(path) as container:
        too_long = UserError(f"{path} is longer than {MAX_SECONDS} s. Split it into episodes.")
        if (container.duration or 0) / av.time_base > MAX_SECONDS:
            raise too_long
        start = None
        stream = container.streams.video[0]
        rate, pixel_aspect = (
            float(stream.guessed_rate or 25),
            float(stream.sample_aspect_ratio or 1),
        )
        require_size(stream.codec_context.height, stream.codec_context.width * pixel_aspect, path)
        for index, frame in enumerate(_frames(container, path)):
            time = index / rate if frame.time is None else frame.time
            start = time if start is None else start
            if time - start > MAX_SECONDS:
                raise too_long
            yield Decoded(time - start, frame, pixel_aspect)
        if start is None:
            raise UserError(f"{path} has no readable frames. Copy it again, or remove it.")


def _frames(container: Any, path: Path) -> Iterator[av.VideoFrame]:
    stream = container.streams.video[0]
    cut = UserError(f"{path} is cut short or damaged. Copy it again, or remove it.")
    end = 0.0
    try:
        # The stated duration is that of the longest stream, which may be the sound.
        for packet in container.demux():
            if packet.pts is not None:
                end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            if packet.stream is stream:
                if packet.is_corrupt:
                    raise cut
                yield from packet.decode()
    except av.FFmpegError as error:
        raise cut from error
    if end and (container.duration or 0) / av.time_base - end > _MISSING_SECONDS:
        raise cut
    if is_cut_short(path, container.format.name):
        raise cut


def resample(path: Path, rate: float, size: int) -> Iterator[Frames]:
    """A frame for each tick of `rate`, fitted to `size` pixels."""
    return at_ticks(path, rate, lambda frame: fit(frame, size))


def at_ticks(
    path: Path,
    rate: float,
    prepare: Callable[[Frames], Frames],
    span: tuple[float, float] = (0, math.inf),
) -> Iterator[Frames]:
    """The frame nearest in time to each tick of `rate` within `span`, upright and prepared."""
    tick, (start, end) = 0, span
    frames = itertools.chain(decode(path), [None])
    for current, following in itertools.pairwise(frames):
        assert current is not None
        # Containers round timestamps, often to a millisecond.
        until = current.time + 1e-3 if following is None else (current.time + following.time) / 2
        picture = None
        while start + tick / rate <= min(until, end + 1e-9):
            picture = prepare(current.displayed()) if picture is None else picture
            yield picture
            tick += 1
        if until > end:
            return


def write_video(
    path: Path, frames: Iterable[Frames], fps: float, *, fine: bool = False, crf: int = 18
) -> None:
    """Write H.264 in an MP4 file that any player opens. Sides must be even.

    A higher `crf` compresses more.
    A `fine` one is for training on: it keeps colour at full resolution and is quick to seek in.
    """
    options = {"crf": "8", "g": "20", "preset": "veryfast"} if fine else {"crf": str(crf)}
    # B-frames are stored out of order, which breaks where LeRobot joins files without decoding.
    options["bf"] = "0"
    with (
        replacing(path) as draft,
        av.open(str(draft.absolute()), "w", format="mp4") as container,
    ):
        stream = container.add_stream("libx264", Fraction(fps).limit_denominator(1001), options)
        encoder = stream.codec_context
        encoder.pix_fmt = "yuv444p" if fine else "yuv420p"
        # The encoder's output depends on its number of threads.
        encoder.thread_count = 1
        for index, pixels in enumerate(frames):
            if index == 0:
                encoder.height, encoder.width = pixels.shape[:2]
                if fine and encoder.height > _FINEST_UP_TO:
                    # A policy sees these scaled down, which averages the compression away.
                    encoder.options = {**options, "crf": "18"}
            frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
            frame.pts = index
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
