"""Which moment of a hand's attempt is which of the robot's, and where the gripper would have been.

A moment is one of `MOMENTS` places along a reference episode, evenly apart in motion and grip.
"""

from dataclasses import dataclass

import numba
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage, signal

from crossmimic.algorithms.egobridge.from_hands.arm import Array
from crossmimic.algorithms.egobridge.from_hands.camera import Camera
from crossmimic.algorithms.egobridge.from_hands.pictures import edges, interpolated
from crossmimic.core.types import Frames

MOMENTS, _ARRIVED = 96, 0.6
_MISTRACKED = 0.06
"""As a share of the picture's height."""
# Against a path's whole length: what a full change of grip counts for.
_GRIP = 0.08
# What each is worth against a difference of direction.
_OPENING, _PROGRESS, _STALL = 0.7, 1.5, 0.15
# The spread of a gripper's place beyond what its episodes show, in metres. Tables are level.
_LEEWAY, _WIDER = np.array([0.04, 0.04, 0.003]), 4


def course(path: Array, grip: Array) -> tuple[Array, Array]:
    """The row of `path` at each of its own moments, and what describes the motion there."""
    length = np.linalg.norm(np.diff(path, axis=0), axis=1).sum() + 1e-9
    curve = np.column_stack([path / length, _GRIP * grip])
    way = np.append(0, (np.linalg.norm(np.diff(curve, axis=0), axis=1) + 1e-9).cumsum())
    rows = np.interp(np.linspace(0, way[-1], MOMENTS), way, np.arange(len(path)))
    even = interpolated(curve, rows)
    heading = ndimage.gaussian_filter1d(even, 1.5, 0, order=1, mode="nearest")
    heading /= np.linalg.norm(heading, axis=1, keepdims=True) + 1e-12
    return rows, np.column_stack(
        [heading, _OPENING / _GRIP * even[:, -1], _PROGRESS * np.linspace(0, 1, MOMENTS)]
    )


def matched(reference: Array, path: Array, grip: Array) -> tuple[Array, float]:
    """The row of `path` at each of the reference's moments, by DTW, and the mean cost of a pair."""
    rows, own = course(path, grip)
    costs = np.square(reference[:, None] - own).sum(-1)
    ours, theirs = _warping_path(costs).T
    middles = np.bincount(ours, theirs) / np.bincount(ours)
    middles[[0, -1]] = 0, MOMENTS - 1
    return interpolated(rows, middles), float(costs[ours, theirs].mean())


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _warping_path(costs: Array) -> Array:
    count = len(costs)
    totals = np.full((count + 1, count + 1), np.inf)
    totals[0, 0] = 0
    for a in range(count):
        for b in range(count):
            stalled = min(totals[a, b + 1], totals[a + 1, b]) + _STALL
            totals[a + 1, b + 1] = costs[a, b] + min(totals[a, b], stalled)
    a = b = count - 1
    path = [(a, b)]
    while a or b:
        if totals[a, b] <= min(totals[a, b + 1], totals[a + 1, b]) + _STALL:
            a, b = a - 1, b - 1
        elif totals[a, b + 1] < totals[a + 1, b]:
            a -= 1
        else:
            b -= 1
        path.append((a, b))
    return np.array(path[::-1])


@dataclass(frozen=True)
class Look:
    """The edges around the place where a hand takes hold, before it does."""

    edges: Array
    window: Array

    def find(self, frames: Frames, near: Array | None = None) -> tuple[Array, Array]:
        """That place in each frame, and its normalised correlation."""
        found, scores = [], []
        for index, own in enumerate(edges(frames)):
            look = self.edges[::-1, ::-1] * self.window[..., None]
            products = signal.fftconvolve(own, look, "same", axes=(0, 1)).sum(-1)
            energy = signal.fftconvolve(np.square(own).sum(-1), self.window, "same")
            matches = products / np.sqrt(energy + energy.mean())
            if near is not None:
                down, across = np.indices(matches.shape) + 0.5 - near[index, ::-1, None, None]
                matches *= np.exp(-(down**2 + across**2) / (2 * (_MISTRACKED * len(own)) ** 2))
            peak = np.array(np.unravel_index(matches.argmax(), matches.shape))
            around = np.pad(matches, 1)[peak[0] :, peak[1] :][:3, :3]
            found.append((peak - 0.5 + ndimage.center_of_mass(around - around.min() + 1e-9))[::-1])
            scores.append(matches.max())
        return np.array(found), np.array(scores)


@dataclass(frozen=True)
class Contact:
    """The hands' first."""

    moment: int
    arrival: int
    """From which moment on they keep close to what they will take hold of."""
    places: Array
    """In each one's scene."""
    is_found: Array
    look: Look


def first_contact(scenes: Frames, pinches: Array) -> Contact:
    """Around that moment's pinch, all the opening `scenes` show the same thing, so that their mean
    is sharp.
    """
    movable, reach = edges(scenes), min(scenes.shape[1:3]) // 5
    movable -= np.median(movable, 0)
    window = np.outer(*[signal.windows.hann(2 * reach + 3)[1:-1]] * 2)

    def mean(places: Array) -> Array:
        """(scenes, N, 2) -> (N, side, side, channels)."""
        total = np.zeros((places.shape[1], movable.shape[-1], *window.shape), np.float32)
        corners = places.astype(int).clip(0, np.array(scenes.shape[2:0:-1]) - 1)
        for scene, (across, down) in zip(movable, corners.transpose(0, 2, 1), strict=True):
            padded = np.pad(scene, ((reach, reach), (reach, reach), (0, 0)))
            total += sliding_window_view(padded, window.shape, (0, 1))[down, across]
        return total.transpose(0, 2, 3, 1)

    sharpness = np.square(mean(pinches) * window[..., None]).sum((1, 2, 3))
    sharpness = ndimage.gaussian_filter1d(sharpness, 1)
    peaks, _ = signal.find_peaks(np.pad(sharpness, 1), prominence=0.3 * sharpness.max())
    moment = int(peaks[0]) - 1 if len(peaks) else 0
    # The pictures show more exactly than the tracker does where the hands took hold.
    places = tracked = pinches[:, moment]
    for _ in range(2):
        places, scores = Look(mean(places[:, None])[0], window).find(scenes, tracked)
        places -= np.median(places - tracked, 0)
    arrival = int(np.argmax(sharpness >= _ARRIVED * sharpness[moment]))
    return Contact(
        moment,
        arrival,
        places,
        scores > np.median(scores) / 2,
        Look(mean(places[:, None])[0], window),
    )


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
