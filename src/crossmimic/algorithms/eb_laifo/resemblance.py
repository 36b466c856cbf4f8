"""Whether videos move as the simulator's camera sees things move. Rules of thumb, set on walker."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage, signal

from crossmimic.core.online_settings import VisionSettings
from crossmimic.data.framing import Picture
from crossmimic.ops.event_camera import log_brightness
from crossmimic.training.watching import watch

Floats = NDArray[np.float32]

_ZOOMS = 2 ** np.linspace(-1, 1, 13)
_LONGEST_LAG = 20


@dataclass(frozen=True)
class Traits:
    """Of one side's clips. Lengths are shares of the picture's side."""

    activity: Floats
    """How often each pixel fires."""
    lasting: float
    """Decisions after which the pattern of events is half changed."""
    shake: float
    """How much the whole picture's motion changes from one decision to the next."""
    flicker: float
    """How much its log brightness does."""

    @property
    def noise(self) -> float:
        """How often the quiet pixels fire."""
        return float(np.quantile(self.activity, 0.2))


@dataclass(frozen=True)
class Match:
    """The move that lays the videos' activity best onto the simulator's."""

    likeness: float | None
    """The correlation after it, where shapes are compared."""
    unmoved: float
    """And without it."""
    scale: float
    """How much larger the videos show things."""
    right: float
    down: float
    mirrored: bool


def measure(clips: Sequence[Sequence[Picture]], vision: VisionSettings) -> Traits:
    # Unsigned, and with a still scene's edges left out: only what moves counts.
    vision = vision.model_copy(update={"perception": "events", "event_shift": 0})
    fired = [np.abs(np.concatenate([*watch(clip, vision)])[1:, 0], dtype="f") for clip in clips]
    if not (filmed := [np.stack(clip) for clip in clips if clip[0].ndim == 3]):
        return of_events(fired)
    logs = [
        log_brightness(torch.from_numpy(each), vision.event_log_offset).numpy() for each in filmed
    ]
    return replace(
        of_events(fired),
        shake=float(np.median(np.concatenate([*map(_jolts, logs)]))),
        flicker=float(np.mean(np.concatenate([*map(_flashes, logs)]))),
    )


def of_events(fired: Sequence[Floats]) -> Traits:
    """From clips of unsigned events, which do not tell shake or flicker."""
    activity = np.concatenate(fired).mean(0)
    return Traits(activity, _lasting(fired, activity), shake=0, flicker=0)


def _lasting(fired: Sequence[Floats], activity: Floats) -> float:
    blur = len(activity) / 32
    patterns = [ndimage.gaussian_filter(each - activity, (0, blur, blur)) for each in fired]
    lags = np.arange(min(_LONGEST_LAG, *map(len, patterns)))
    likeness = np.array(
        [
            np.mean([(each[lag:] * each[: len(each) - lag]).mean() for each in patterns])
            for lag in lags
        ]
    )
    return float(np.interp(-likeness[0] / 2, -np.minimum.accumulate(likeness), lags))


def _flashes(logs: Floats) -> Floats:
    return np.asarray(np.abs(np.median(np.diff(logs, axis=0), (1, 2))))


def _jolts(logs: Floats) -> Floats:
    """By Lucas and Kanade's method, with gradients of equal weight so that no one body decides."""
    blur = logs.shape[1] / 48
    smooth = ndimage.gaussian_filter(logs - logs.mean((1, 2), keepdims=True), (0, blur, blur))
    slopes = np.stack(np.gradient((smooth[1:] + smooth[:-1]) / 2, axis=(1, 2)), -1)
    weighted = slopes / (np.square(slopes).sum(-1, keepdims=True) + 1e-4)
    spread = np.einsum("thwi,thwj->tij", weighted, slopes) + np.eye(2)
    pull = np.einsum("thwi,thw->ti", weighted, np.diff(smooth, axis=0))
    moves = np.linalg.solve(spread, pull[..., None])[..., 0]
    return np.asarray(np.linalg.norm(np.diff(moves, axis=0), axis=1) / logs.shape[1])


def match(videos: Traits, simulator: Traits, *, skilled: bool) -> Match:
    """Unless the simulator's actions are `skilled`, only its motion's place and extent count."""
    shown, own = _outline(videos), _outline(simulator)
    if skilled:
        return _best_overlay(shown, own)
    (centre, radius), (own_centre, own_radius) = _extent(shown), _extent(own)
    likeness, (down, right) = float((shown * own).sum()), (centre - own_centre).tolist()
    return Match(None, likeness, radius / own_radius, right, down, mirrored=False)


def _extent(outline: Floats) -> tuple[Floats, float]:
    """The centre, and the median distance from it."""
    weights, places = outline**2 + 1e-12, np.indices(outline.shape) / len(outline)
    centre = (weights * places).sum((1, 2))
    distances = np.linalg.norm(places - centre[:, None, None], axis=0)
    return centre, float(np.quantile(distances, 0.5, weights=weights, method="inverted_cdf"))


def _best_overlay(shown: Floats, own: Floats) -> Match:
    size = len(own)
    centre, found = (size - 1) / 2, []
    for zoom, mirrored in itertools.product(_ZOOMS, (False, True)):
        scaled = ndimage.affine_transform(own, [1 / zoom] * 2, centre * (1 - 1 / zoom), order=1)
        scaled = scaled[:, ::-1] if mirrored else scaled
        overlaps = signal.correlate(shown, scaled, "same") / (np.linalg.norm(scaled) + 1e-9)
        down, right = np.subtract(np.unravel_index(overlaps.argmax(), overlaps.shape), size // 2)
        found.append((float(overlaps.max()), float(zoom), right / size, down / size, mirrored))
    best = max(found)
    return Match(best[0], float((shown * own).sum()), *best[1:])


def _outline(traits: Traits) -> Floats:
    """Where things move more than around them, which leaves out a floor that streams past."""
    size = len(traits.activity)
    fine, coarse = (ndimage.gaussian_filter(traits.activity, size / parts) for parts in (32, 6))
    outline = (fine - coarse).clip(0)
    return np.asarray(outline / (np.linalg.norm(outline) + 1e-9))
