"""Where a video has lost frames, so that it shows a standstill and then a jump."""

import itertools
import math
from collections import deque
from pathlib import Path

import numpy as np

from crossmimic.core.pictures import fit
from crossmimic.data import video

Span = tuple[float, float]

# A gap is longer than all of these. Phones drop a few frames all the time, which does no harm.
_SECONDS, _FRAMES, _TICKS = 0.19, 2.5, 1.5
_THUMBNAIL, _NOISE_LEVELS = 64, 8
# A held picture goes on by one frame's change, which is half of two frames'.
_HELD_BELOW = 0.8


def unbroken_spans(path: Path, rate: float) -> list[Span]:
    """The first and last time of each stretch that has no gap, for ticks of `rate`.

    GIFs and screen recordings store a still picture as one long frame. That is no gap: the motion
    goes on from where it stopped.
    """
    intervals = np.diff(video.packet_times(path))
    usual = float(np.median(intervals)) if len(intervals) else math.inf
    longest = max(_SECONDS, _FRAMES * usual, _TICKS / rate)
    if not (intervals > longest).any():
        return [(0, math.inf)]

    edges, window = [0.0], deque[video.Decoded | None]([None] * 6, 6)
    for decoded in itertools.chain(video.decode(path), [None] * 2):
        window.append(decoded)
        earlier, _, last, following, _, later = window
        if last and following and following.time - last.time > longest:
            sides = [(a, b) for a, b in ((earlier, last), (following, later)) if a and b]
            # A side may have a gap of its own.
            steady = [(a, b) for a, b in sides if b.time - a.time <= longest] or sides
            two_frames = max(itertools.starmap(_change, steady), default=math.inf)
            if _change(last, following) > _HELD_BELOW * two_frames:
                edges += last.time, following.time
    return [*zip(edges[::2], [*edges[1::2], math.inf], strict=True)]


def _change(first: video.Decoded, second: video.Decoded) -> float:
    before, after = (fit(each.displayed(), _THUMBNAIL, whole=True) for each in (first, second))
    return float((np.abs(after - before.astype(np.float32)) - _NOISE_LEVELS).clip(0).sum())
