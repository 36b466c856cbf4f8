"""From timestamps as recorders store them to a clock that can be relied on."""

import itertools
import re
import statistics
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crossmimic.core.errors import UserError

Times = NDArray[np.float64]

GAP = 2.5
"""In periods. One lost step can be interpolated, and a longer interval is a gap."""
# In periods: how far apart the earliest and the latest step may be from their ticks.
_JITTER = 0.5
# In periods: what float32 loses.
_ROUNDING = 2e-3
# A stated rate stands if the timestamps agree with it to this share.
_AGREEMENT = 0.02
_UNITS = np.array([1, 1e-3, 1e-6, 1e-9])
_TIMESTAMPS = re.compile(r"(time|time_?stamps?)(_[num]?s)?", re.IGNORECASE)
_RATES = ("fps", "frame_rate", "control_freq", "frequency")


def timestamps_among(arrays: Mapping[str, Any]) -> str | None:
    """The name of the array that holds a time for each step."""
    for key, array in sorted(arrays.items(), reverse=True):
        is_series = array.ndim and array.shape[1:] in ((), (1,)) and array.dtype.kind in "iuf"
        if is_series and _TIMESTAMPS.fullmatch(key.rpartition("/")[2]):
            return key
    return None


def stated_rate(attributes: Mapping[str, Any]) -> float | None:
    values = (attributes.get(key) for key in _RATES)
    rates = (float(value) for value in values if isinstance(value, Real))
    return next((rate for rate in rates if 0 < rate < np.inf), None)


def in_seconds(timestamps: ArrayLike, fps: float) -> Times | None:
    """Rising times, or None if most timestamps are missing or do not tell their steps apart.

    That includes Unix time in float32, which moves once in two minutes. `fps` need only be near
    enough to tell the unit. A timestamp that is missing or repeated is interpolated.
    """
    stamps = np.asarray(timestamps, np.float64).ravel()
    steps = np.flatnonzero(np.isfinite(stamps))
    intervals = np.diff(stamps[steps], prepend=-np.inf)
    if (intervals < 0).any():
        raise UserError(
            f"its timestamps run backwards at step {steps[(intervals < 0).argmax()]}. Mend them, "
            "or split or remove that episode."
        )
    steps = steps[intervals > 0]
    if len(steps) <= max(len(stamps) / 2, 1):
        return None
    known = stamps[steps]
    typical = period(np.diff(known) / np.diff(steps))
    likeliest = _UNITS[np.abs(np.log(typical * _UNITS * fps)).argmin()]
    unit = 1 / fps if counts_steps(known) else likeliest
    every = np.arange(len(stamps))
    beyond = every - every.clip(steps[0], steps[-1])
    return np.asarray((np.interp(every, steps, known) + beyond * typical) * unit)


def counts_steps(timestamps: ArrayLike) -> bool:
    """Such timestamps show gaps, but no rate."""
    stamps = np.ravel(timestamps)
    return bool(np.median(np.diff(stamps)) == 1 and not (stamps % 1).any())


def period(intervals: Times) -> float:
    """The usual interval between steps, whatever steps were lost."""
    usual = intervals[np.abs(intervals / np.median(intervals) - 1) < 0.45]
    if len(usual) <= 2 / 3 * len(intervals):
        # Steps that come in bursts have no usual interval, but a mean one.
        usual = intervals[intervals <= GAP * np.quantile(intervals, 0.75, method="lower")]
    return float(usual.mean())


def measured_rate(episodes: Iterable[Times], expected: float) -> float:
    """That of the median episode. It is `expected` where jitter explains the difference."""
    rate, steps = statistics.median_high((1 / period(np.diff(t)), len(t)) for t in episodes)
    if abs(rate / expected - 1) <= _AGREEMENT + _JITTER / steps:
        return expected
    return float(round(rate) if abs(round(rate) / rate - 1) < _AGREEMENT / 2 else f"{rate:.4g}")


def ticks(times: Times, fps: float) -> Times:
    """In periods since the first step, and whole numbers but for gaps and true unevenness."""
    found: Times = (times - times[0]) * fps
    whole = np.where(np.abs(found - found.round()) < _ROUNDING, found.round(), found)
    found = whole if (np.diff(whole) > 0).all() else found
    for stretch in stretches(found, 1):
        even = found[stretch.start] + np.arange(stretch.stop - stretch.start)
        if np.ptp(found[stretch] - even) <= _JITTER:
            found[stretch] = even
    return found


def stretches(times: Times, fps: float) -> list[slice]:
    """The steps between gaps. An episode that is slower than `fps` is judged by its own rate."""
    intervals = np.diff(times)
    longest = GAP * max(period(intervals) if len(intervals) > 1 else 0, 1 / fps)
    cuts: Sequence[int] = (np.flatnonzero(intervals > longest) + 1).tolist()
    return [slice(*ends) for ends in itertools.pairwise([0, *cuts, len(times)])]
