"""Frames beside their events."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath, replacing, require_new_file
from crossmimic.core.online_settings import Framing, VisionSettings
from crossmimic.core.types import Frames
from crossmimic.data import video
from crossmimic.data.footage import Footage
from crossmimic.data.framing import Picture
from crossmimic.data.packed_frames import Planes
from crossmimic.data.video_files import open_videos
from crossmimic.training import console
from crossmimic.training.watching import watch

# Indexed by the event: none, brighter, and at -1 darker. Blue and orange suit colour-blind eyes.
_EVENT_COLOURS = np.array([[16, 16, 20], [255, 170, 60], [70, 150, 255]], np.uint8)


def beside_events(pictures: Iterable[Picture], vision: VisionSettings) -> Iterator[Frames]:
    """Each picture but the first, with its events to its right."""
    if vision.perception == "rgb":
        vision = vision.model_copy(update={"perception": "events"})
    shown, perceived = itertools.tee(pictures)
    planes = itertools.chain.from_iterable(watch(perceived, vision))
    for picture, events in itertools.islice(zip(shown, planes, strict=True), 1, None):
        yield np.concatenate([_visible(picture), _EVENT_COLOURS[events[0]]], 1)


def _visible(picture: Picture) -> Frames:
    """An event camera's changes are drawn around a middle grey."""
    if picture.dtype == np.uint8:
        return picture
    return np.dstack([128 + 127 * np.tanh(2 * picture)] * 3).astype(np.uint8)


def enlarged(picture: Frames) -> Frames:
    """Repeat pixels up to about 256 rows, or a video's compression would smear single events."""
    factor = max(256 // len(picture), 1)
    return picture.repeat(factor, 0).repeat(factor, 1)


def write_strips(path: Path, strips: Mapping[str, Planes]) -> None:
    """A titled row for each strip of planes, (pictures, channels, size, size)."""
    rows = []
    for title, planes in strips.items():
        is_events = planes.shape[1] == 1
        shown = _EVENT_COLOURS[planes[:, 0]] if is_events else planes.transpose(0, 2, 3, 1) ^ -128
        framed = np.pad(
            shown.astype(np.uint8), ((0, 0), (8, 1), (1, 1), (0, 0)), constant_values=255
        )
        row = Image.fromarray(np.hstack([*framed]).repeat(2, 0).repeat(2, 1))
        ImageDraw.Draw(row).text((2, 0), title, "black", font_size=13)
        rows.append(np.asarray(row))
    with replacing(path) as draft:
        Image.fromarray(np.vstack(rows)).save(draft)


def preview_events(
    path: StrPath, out: StrPath, fps: float, vision: VisionSettings, framing: Framing
) -> None:
    """Write the first video at `path` as a learner sees it, beside its events."""
    videos, out = open_videos(path), require_new_file(out, ".mp4")
    if not 0.1 <= fps <= 1000:
        raise UserError(f"--fps is {fps}. Choose from 0.1 to 1000.")
    file, footage = videos.files[0], Footage(videos.files, fps, vision.size, framing)
    pictures = beside_events(footage.read(file), vision)
    for warning in (*videos.warnings, *footage.warnings):
        console.warn(warning)
    first = next(pictures, None)
    if first is None:
        raise UserError(f"{file} is too short: events need two frames at --fps {fps:g}. Raise it.")
    video.write_video(out, map(enlarged, itertools.chain([first], pictures)), fps)
