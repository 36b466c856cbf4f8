"""From a pinch in the picture to a gripper in space."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from crossmimic.algorithms.egobridge.from_hands.arm import Array
from crossmimic.algorithms.egobridge.from_hands.camera import Camera
from crossmimic.algorithms.egobridge.from_hands.matching import Match
from crossmimic.algorithms.egobridge.from_hands.pictures import interpolated

# The spread of a gripper's place beyond what its episodes show, in metres. Tables are level.
_LEEWAY, _WIDER = np.array([0.04, 0.04, 0.003]), 4
_SMOOTHED_MOMENTS, _LEAST_DETOUR, _BESIDE = 4, 0.04, 0.8


def goes_with_object(matches: Sequence[Match], first: int) -> bool:
    """Whether the hands end at one place beside where they took hold, as at a door or a drawer."""
    ends = np.array([each.pinch[[first, -1]] for each in matches])
    start, end = (ends - np.median(ends, 0)).transpose(1, 0, 2)
    beside, apart = (np.median(np.linalg.norm(each, axis=1)) for each in (end - start, end))
    return bool(beside < _BESIDE * apart)


def hand_shifts(match: Match, model: int, places: Array, first: int, camera: Camera) -> Array:
    """From the moment `first` on: how far the hand is from the episode `model` among `places`."""
    shifts = lifted(match.pinch[first:], places[model, first:], places[:, first:], camera)
    # While the hand is lost, the robot's own way is kept to.
    is_seen = match.attempt.is_seen[match.rows[first:].round().astype(int)]
    known, moments = np.union1d(np.flatnonzero(is_seen), [0]), np.arange(len(shifts))
    bridged = interpolated(shifts[known], np.interp(moments, known, np.arange(len(known))))
    smooth = ndimage.gaussian_filter1d(bridged, _SMOOTHED_MOMENTS, 0, mode="nearest")
    # A small detour is the tracker's error or the hand's whim, and one along the way is timing.
    even = np.linspace(shifts[0], smooth[-1], len(shifts))
    heading = ndimage.gaussian_filter1d(places[model, first:] + even, 2, 0, 1, mode="nearest")
    heading /= np.linalg.norm(heading, axis=1, keepdims=True) + 1e-9
    detours = smooth - even
    detours -= heading * (detours * heading).sum(1, keepdims=True)
    kept = 1 - _LEAST_DETOUR / np.linalg.norm(detours, axis=1, keepdims=True).clip(_LEAST_DETOUR)
    return np.asarray(even + kept * detours)


def lifted(pinch: Array, places: Array, others: Array, camera: Camera) -> Array:
    """At each moment, the shift of the gripper's `places` that puts it on the `pinch`'s ray.

    One camera gives no depth. Of all such shifts this is the likeliest, by how the robot's `others`
    differ at that moment: not at all in height where they touch the table, and freely in the air.
    """
    spread = ndimage.gaussian_filter1d(others.var(0), 2, 0, mode="nearest")
    prior = (_WIDER * spread + _LEEWAY**2)[..., None] * np.eye(3)

    def nearest(expected: Array) -> Array:
        found = expected
        for _ in range(4):
            slopes = camera.slopes(found)
            gain = prior @ slopes.mT @ np.linalg.inv(slopes @ prior @ slopes.mT)
            missed = (pinch - camera.project(found))[..., None] + slopes @ (found - expected)[
                ..., None
            ]
            found = expected + (gain @ missed)[..., 0]
        return found

    # Between the two ends, depth is expected to change evenly.
    first, last = (nearest(others.mean(0)) - places)[[0, -1]]
    return nearest(places + np.linspace(first, last, len(places))) - places
