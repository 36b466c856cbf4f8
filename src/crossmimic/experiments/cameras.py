"""Worse and other cameras than `record`'s, for the tables. Each stores one filmed episode."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch

from crossmimic.core.errors import missing_extra
from crossmimic.core.types import Frames
from crossmimic.data.event_files import Events
from crossmimic.data.video import write_video
from crossmimic.ops.event_camera import log_brightness

SIZE = 128
"""Of the frames that they take: a DVS128's side."""

_CONTRAST, _MISMATCH = 0.2, 0.03
# Events a second of every pixel, and of a hot one.
_BACKGROUND_HZ, _HOT_HZ, _HOT_PIXELS = 0.1, 500, 8


def store_messy(path: Path, frames: Sequence[Frames], fps: float, seed: int) -> None:
    """At 30 frames a second and 16:9, heavily compressed, with light that flickers by 10%."""
    random, sides = np.random.default_rng(seed), round(SIZE * 7 / 18)

    def filmed(place: float) -> Frames:
        before, share = int(place), place % 1
        exposed = (1 - share) * frames[before] + share * frames[before + 1]
        lit = (exposed * random.uniform(0.9, 1.1)).round().clip(0, 255).astype(np.uint8)
        return np.pad(lit, ((0, 0), (sides, sides), (0, 0)), "edge")

    places = np.arange(0, len(frames) - 1, fps / 30).tolist()
    write_video(path.with_suffix(".mp4"), map(filmed, places), 30, crf=35)


def store_events(path: Path, frames: Sequence[Frames], fps: float, seed: int) -> None:
    """As a Prophesee RAW file, from a sensor with uneven thresholds, noise and hot pixels."""
    try:
        import faery
    except ImportError as error:
        raise missing_extra("Writing event files", "events") from error
    packets = _sensed(frames, fps, np.random.default_rng(seed), faery.EVENTS_DTYPE)
    faery.file_encoder.events_to_file(
        packets, path.with_suffix(".raw"), (SIZE, SIZE), "evt3", zero_t0=False
    )


def _sensed(
    frames: Sequence[Frames], fps: float, random: np.random.Generator, dtype: np.dtype[np.void]
) -> Iterator[Events]:
    """A pixel fires whenever its log brightness has moved one threshold from its last event's."""
    thresholds = random.normal(_CONTRAST, _MISMATCH, SIZE**2).clip(_CONTRAST / 2)
    rates = np.full(SIZE**2, _BACKGROUND_HZ)
    rates[random.choice(SIZE**2, _HOT_PIXELS)] = _HOT_HZ
    logs = (log_brightness(torch.tensor(frame)).numpy().ravel() for frame in frames)
    reference = next(logs).astype(np.float64)
    for index, brightness in enumerate(logs):
        crossed = np.trunc((brightness - reference) / thresholds)
        reference += crossed * thresholds
        true = np.arange(SIZE**2).repeat(np.abs(crossed).astype(int))
        false = np.arange(SIZE**2).repeat(random.poisson(rates / fps))
        events = np.zeros(len(true) + len(false), dtype)
        events["y"], events["x"] = np.divmod(np.concatenate([true, false]), SIZE)
        events["on"] = np.concatenate([crossed[true] > 0, random.random(len(false)) < 0.8])
        events["t"] = (index + random.random(len(events))) * 1e6 / fps
        yield events[np.argsort(events["t"], kind="stable")]


CAMERAS: Mapping[str, Callable[[Path, Sequence[Frames], float, int], None]] = {
    "events": store_events,
    "messy": store_messy,
}
