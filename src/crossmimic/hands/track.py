"""One hand through a video, as a gripper: where it pinches, how wide, and when it is at work."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from crossmimic.hands.networks import INDEX_TIP, THUMB_TIP, Hand

Array = NDArray[np.float64]

# In seconds: the longest dropout that is bridged, the least pause between attempts, and the least
# attempt. Speed is measured over the fourth.
_BRIDGED, _PAUSE, _LEAST_ATTEMPT, _SMOOTHING = 0.1, 1.0, 0.5, 0.3
_IDLE_SPEED = 0.3
"""In lengths of the hand a second."""


@dataclass(frozen=True)
class HandTrack:
    """A row for each of the video's frames. Where the hand is lost, its numbers are NaN."""

    side: str
    times: Array
    keypoints: Array
    """(frames, 21, 2), as shares of the picture's width and height."""
    shape: Array
    """(frames, 21, 3), in metres about the hand's own centre."""
    opening: Array
    """From the thumb's tip to the index finger's, in metres."""
    confidence: Array

    @classmethod
    def of(cls, side: str, times: Array, hands: Mapping[int, Hand], size: tuple[int, int]) -> Self:
        rows = sorted(hands)
        seen, ordered = times[rows], [hands[row] for row in rows]
        before = (np.searchsorted(seen, times, "right") - 1).clip(0)
        after = np.searchsorted(seen, times).clip(max=len(seen) - 1)
        is_known = np.maximum(seen[after], times) - np.minimum(seen[before], times) <= _BRIDGED

        def spread(values: Any) -> Array:
            at_times = np.apply_along_axis(lambda each: np.interp(times, seen, each), 0, values)
            at_times[~is_known] = np.nan
            return np.asarray(at_times)

        places = np.array([each.keypoints for each in ordered])
        gaps = [each.shape[THUMB_TIP] - each.shape[INDEX_TIP] for each in ordered]
        return cls(
            side,
            times,
            keypoints=spread(np.stack([places.real, places.imag], -1) / size),
            shape=spread(np.array([each.shape for each in ordered])),
            opening=spread(np.linalg.norm(gaps, axis=1)),
            confidence=spread([each.confidence for each in ordered]),
        )

    @property
    def is_seen(self) -> NDArray[np.bool_]:
        return np.isfinite(self.confidence)

    @property
    def pinch(self) -> Array:
        """Midway between the thumb's tip and the index finger's."""
        return np.asarray(self.keypoints[:, [THUMB_TIP, INDEX_TIP]].mean(1))

    @property
    def travel(self) -> float:
        return float(np.nansum(self._speeds()) * np.median(np.diff(self.times)))

    def attempts(self) -> list[slice]:
        """The frames of each stretch of work, between pauses and without idle time at its ends."""
        busy = np.flatnonzero(self._speeds() > _IDLE_SPEED)
        spells = np.split(busy, 1 + np.flatnonzero(np.diff(self.times[busy]) > _PAUSE))
        return [
            slice(int(rows[0]), int(rows[-1]) + 1)
            for rows in spells
            if len(rows) and np.ptp(self.times[rows]) >= _LEAST_ATTEMPT
        ]

    def _speeds(self) -> Array:
        """Of the pinch's two tips, so that closing them counts. NaN near a dropout."""
        from scipy import ndimage

        frames = max(round(_SMOOTHING / np.median(np.diff(self.times))), 1)
        tips = self.keypoints[:, [THUMB_TIP, INDEX_TIP]]
        smooth = ndimage.convolve1d(tips, np.full(frames, 1 / frames), 0, mode="nearest")
        speeds = np.linalg.norm(np.gradient(smooth, self.times, axis=0), axis=-1).max(1)
        length = np.nanmedian(np.linalg.norm(np.ptp(self.keypoints, axis=1), axis=1))
        return np.asarray(speeds / length)
