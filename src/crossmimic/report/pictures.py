"""Frames beside their events."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import torch

from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath
from crossmimic.core.settings import VisionSettings
from crossmimic.core.types import Frames
from crossmimic.data import video
from crossmimic.data.video_files import find_videos
from crossmimic.nn.perception import Events

# Indexed by the event: none, brighter, and at -1 darker. Blue and orange suit colour-blind eyes.
_EVENT_COLOURS = np.array([[16, 16, 20], [255, 170, 60], [70, 150, 255]], np.uint8)


def beside_events(frames: Iterable[Frames], vision: VisionSettings) -> Iterator[Frames]:
    """Each frame but the first, with its events to its right."""
    perceive = Events(vision)
    for pair in itertools.pairwise(frames):
        events = perceive(torch.from_numpy(np.stack(pair)))[0, 0].numpy()
        yield np.concatenate([pair[1], _EVENT_COLOURS[events]], 1)


def enlarged(picture: Frames) -> Frames:
    """Repeat pixels up to about 256 rows, or a video's compression would smear single events."""
    factor = max(256 // len(picture), 1)
    return picture.repeat(factor, 0).repeat(factor, 1)


def preview_events(path: StrPath, out: StrPath, fps: float, vision: VisionSettings) -> None:
    """Write the first video at `path` as a learner sees it, beside its events."""
    file, out = find_videos(path)[0], Path(out)
    if out.suffix.lower() != ".mp4":
        raise UserError(f"--out is {out}. Give a file name that ends in .mp4.")
    if out.exists():
        raise UserError(f"{out} exists. Remove it, or choose another --out.")
    if not 0.1 <= fps <= 1000:
        raise UserError(f"--fps is {fps}. Choose from 0.1 to 1000.")
    pictures = beside_events(video.resample(file, fps, vision.size), vision)
    first = next(pictures, None)
    if first is None:
        raise UserError(f"{file} is too short: events need two frames at --fps {fps:g}. Raise it.")
    video.write_video(out, map(enlarged, itertools.chain([first], pictures)), fps)
