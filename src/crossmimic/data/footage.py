"""A video or an event file, at a learner's rate and size."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crossmimic.core.errors import UserError
from crossmimic.core.pictures import fit
from crossmimic.core.settings import Framing
from crossmimic.core.types import Frames
from crossmimic.data import video
from crossmimic.data.event_files import is_event_file, open_events

Picture = NDArray[Any]
"""An RGB frame or, from an event camera, a float32 change of log brightness (height, width)."""


def read_footage(
    file: Path, rate: float, size: int, framing: Framing, warnings: list[str] | None = None
) -> Iterator[Picture]:
    """A picture for each tick of `rate`. What is doubtful about the file is added to `warnings`."""

    def framed(picture: Picture) -> Picture:
        picture = _cropped(picture, framing.crop, file)
        return fit(np.ascontiguousarray(picture[:, ::-1]) if framing.mirror else picture, size)

    if is_event_file(file):
        events = open_events(file, framing.sensor)
        if warnings is not None:
            warnings += events.warnings
        return map(framed, events.changes(rate, framing))
    frames = video.at_ticks(file, rate / framing.speed, framed, framing.span)
    return _steadied(frames) if framing.deflicker else frames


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
