"""The videos of a dataset's episodes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np

from crossmimic.core.errors import UserError
from crossmimic.core.pictures import require_size
from crossmimic.core.types import Frames


def read_frames(path: Path, start: float = 0) -> Iterator[Frames]:
    """The frames from `start` seconds on, as stored. A file may hold many episodes."""
    with _opened(path) as container:
        stream = container.streams.video[0]
        require_size(stream.height, stream.width, path)
        earliest = start - 0.5 / float(stream.guessed_rate or 25)
        if start:
            container.seek(int(start * av.time_base))
        to_rgb = av.video.reformatter.VideoReformatter().reformat
        for frame in container.decode(stream):
            if not start or frame.time > earliest:
                yield np.asarray(to_rgb(frame, format="rgb24").to_ndarray(), np.uint8)


@contextmanager
def _opened(path: Path) -> Iterator[av.container.InputContainer]:
    try:
        with av.open(str(path.absolute()), metadata_errors="replace") as container:
            yield container
    except (av.FFmpegError, IndexError) as error:
        raise UserError(f"{path} is missing or not a readable video. Copy it again.") from error


def probe(path: Path) -> tuple[float, tuple[int, int], int]:
    """The frame rate, the height and width as stored, and the frames that the file claims."""
    with _opened(path) as container:
        stream = container.streams.video[0]
        return float(stream.guessed_rate or 25), (stream.height, stream.width), stream.frames
