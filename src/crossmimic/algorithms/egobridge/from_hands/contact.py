"""Where and when the hands first take hold. This ties their videos to the robot's episodes."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage, signal

from crossmimic.algorithms.egobridge.from_hands.arm import Array
from crossmimic.algorithms.egobridge.from_hands.pictures import edges
from crossmimic.core.types import Frames

_ARRIVED = 0.6
_MISTRACKED = 0.06
"""As a share of the picture's height."""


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
