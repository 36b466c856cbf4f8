"""The robot's camera, from its own episodes: it sees the gripper move as the joints say."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from scipy import fft, ndimage, optimize
from scipy.spatial.transform import Rotation

from crossmimic.algorithms.egobridge.from_hands.arm import Array
from crossmimic.algorithms.egobridge.from_hands.pictures import edges
from crossmimic.algorithms.egobridge.from_hands.teleoperation import Teleoperation, background

_FRAMES = 120
# The focal length over the picture's width, and by what factor it usually differs from that.
_FOCAL, _FOCAL_SPREAD = 1.2, 1.5
# In metres: the reach of what counts as the gripper, from between its tips.
_GRIPPER = 0.05
# Azimuth, elevation and roll in degrees, and the picture's width at the gripper in metres.
_ANGLES = [*itertools.product(range(0, 360, 15), range(5, 90, 13), [0])]
_WIDTHS = np.geomspace(0.2, 2, 16)
_SEARCHED_SHIFT = 0.04


@dataclass(frozen=True)
class Camera:
    """A pinhole with square pixels, which sees the place `anchor` at `pixel`."""

    size: tuple[int, int]
    anchor: Array
    pixel: Array
    angles: Array
    width: float
    """Of the picture at the anchor, in metres."""
    focal: float = _FOCAL

    @cached_property
    def axes(self) -> Array:
        """Its right, down and forward."""
        azimuth, elevation, roll = self.angles
        turn = Rotation.from_euler("ZYX", (azimuth, elevation, roll), degrees=True).as_matrix()
        return np.array([-turn[:, 1], -turn[:, 2], turn[:, 0]])

    def seen(self, places: Array) -> Array:
        """In its own frame."""
        ray = (self.pixel - np.array(self.size) / 2) / self.size[0]
        return np.asarray(
            np.append(ray, self.focal) * self.width + (places - self.anchor) @ self.axes.T
        )

    def project(self, places: Array) -> Array:
        seen, focal = self.seen(places), self.focal * self.size[0]
        return np.asarray(
            np.array(self.size) / 2 + focal * seen[..., :2] / seen[..., 2:].clip(0.02)
        )

    def slopes(self, places: Array) -> Array:
        """(N, 2, 3): pixels a metre along each axis."""
        nudged = self.project(places[:, None] + 1e-4 * np.eye(3))
        return np.asarray((nudged - self.project(places)[:, None]).swapaxes(1, 2) / 1e-4)

    def changed(self, by: Array) -> Self:
        """In steps of a like effect. The last is 1 where the lens is unusual."""
        width, focal = self.width * 1.1 ** by[3], _FOCAL * _FOCAL_SPREAD ** by[4]
        return replace(self, angles=self.angles + 6 * by[:3], width=width, focal=focal)


def through_points(places: Array, pixels: Array, size: tuple[int, int]) -> tuple[Camera, float]:
    """The camera that sees `places` nearest to `pixels`, and the mean distance that is left."""

    def changed(start: Camera, by: Array) -> Camera:
        return replace(start, pixel=start.pixel + by[5:]).changed(by)

    def errors(by: Array, start: Camera) -> Array:
        return np.append(changed(start, by).project(places) - pixels, by[4])

    starts = [
        Camera(size, places.mean(0), pixels.mean(0), np.array([azimuth, 45, 0]), 0.6)
        for azimuth in range(0, 360, 45)
    ]
    fits = [optimize.least_squares(errors, np.zeros(7), args=(each,)) for each in starts]
    best = int(np.argmin([each.cost for each in fits]))
    camera = changed(starts[best], fits[best].x)
    return camera, float(np.linalg.norm(camera.project(places) - pixels, axis=1).mean())


class Motion:
    """The edges of what moves, in frames from all along the episodes."""

    def __init__(self, episodes: Sequence[Teleoperation]) -> None:
        chosen = [(each, each.spread(_FRAMES // len(episodes))) for each in episodes]
        frames = np.concatenate([each.frames[rows] for each, rows in chosen])
        self._places = np.concatenate([each.places[rows] for each, rows in chosen])
        turns = Rotation.concatenate([each.turns[rows] for each, rows in chosen])
        self._turns = (turns * turns.mean().inv()).as_matrix()
        self._size = frames.shape[2], frames.shape[1]
        self._episodes = len(episodes)
        moved = []
        for own, (each, _) in zip(np.split(frames, len(episodes)), chosen, strict=True):
            change = abs(own - background([each]).astype(np.float32)).max(-1, keepdims=True)
            moved.append(ndimage.maximum_filter(np.tanh(change / 30), 3, axes=(1, 2)))
        self._edges = edges(frames) * np.concatenate(moved)

    def rough_slopes(self) -> Array:
        """(2, 3): how the arm as a whole moves in the picture, as its gripper moves in space."""
        shape, lag = [fft.next_fast_len(3 * side // 2) for side in self._size[::-1]], 2
        spectra = fft.rfft2(self._edges, shape, axes=(1, 2))
        count = len(spectra) // self._episodes
        rows = np.flatnonzero(np.arange(len(spectra)) % count >= lag)
        matches = fft.irfft2((spectra[rows] * spectra[rows - lag].conj()).sum(-1), shape)
        peaks = np.unravel_index(matches.reshape(len(rows), -1).argmax(1), shape)
        shifts = ((np.transpose(peaks) + np.array(shape) / 2) % shape - np.array(shape) / 2)[
            :, ::-1
        ]
        moves = self._places[rows] - self._places[rows - lag]
        fit = optimize.least_squares(
            lambda it: np.append(moves @ it.reshape(2, 3).T - shifts, 0.003 * it),
            np.zeros(6),
            loss="soft_l1",
        )
        return np.asarray(fit.x.reshape(2, 3))

    def camera(self, anchor: Array, pixel: Array) -> tuple[Camera, float]:
        """Of the cameras that see `anchor` at `pixel`, the one in which the gripper's surroundings
        look most alike throughout. And by how many pixels it misses the gripper, as a rule.
        """
        coarse, fine = (self._field(blur) for blur in (self._size[0] / 80, 0))
        starts = [
            Camera(self._size, anchor, pixel, np.array(angles), width)
            for angles, width in itertools.product(_ANGLES, _WIDTHS)
        ]
        few = slice(None, None, 3)
        starts.sort(key=lambda each: -_agreement(self._patches(coarse, each, 7, few)))
        fits = [self._refined(self._refined(each, coarse, 9)[0], fine, 21) for each in starts[:3]]
        camera, _ = max(fits, key=lambda fit: fit[1])
        return camera, self._residual(camera, fine)

    def _refined(self, start: Camera, field: torch.Tensor, side: int) -> tuple[Camera, float]:
        start = replace(start, focal=_FOCAL)

        def cost(by: Array) -> float:
            unusual = by[4] ** 2 + (start.changed(by).angles[2] / 20) ** 2
            return float(
                0.01 * unusual
                - np.log(_agreement(self._patches(field, start.changed(by), side)) + 1e-12)
            )

        options = {"initial_simplex": np.eye(6, 5, -1), "xatol": 0.03, "fatol": 1e-3, "maxfev": 250}
        fit = optimize.minimize(cost, np.zeros(5), method="Nelder-Mead", options=options)
        return start.changed(fit.x), -fit.fun

    def _residual(self, camera: Camera, field: torch.Tensor) -> float:
        patches = self._patches(field, camera, 21)
        # Each frame against the mean of the others.
        others = patches.sum(0) - patches
        steps = _SEARCHED_SHIFT * self._size[0] * np.linspace(-1, 1, 17)
        shifts = np.array([*itertools.product(steps, steps)])
        matches = [
            (self._patches(field, camera, 21, shift=shift) * others).sum((1, 2, 3))
            for shift in shifts
        ]
        misses = np.linalg.norm(shifts[torch.stack(matches).argmax(0)], axis=1)
        # Less than half a step cannot be told.
        return float(max(np.median(misses), (steps[1] - steps[0]) / 2))

    def _field(self, blur: float) -> torch.Tensor:
        smooth = ndimage.gaussian_filter(self._edges, blur, axes=(1, 2))
        return torch.from_numpy(smooth).permute(0, 3, 1, 2)

    def _patches(
        self,
        field: torch.Tensor,
        camera: Camera,
        side: int,
        rows: slice = slice(None),
        shift: Array | float = 0,
    ) -> torch.Tensor:
        """(frames, channels, side, side), from a plane that goes with the gripper."""
        right, down, _ = camera.axes
        # Most grippers hang down, and so lean towards a camera that is above them.
        up = (np.array([0, 0, 1]) - down) / np.linalg.norm(np.array([0, 0, 1]) - down)
        steps = np.linspace(-_GRIPPER, _GRIPPER, side)
        plane = steps[:, None] * right + (steps[:, None, None] + _GRIPPER / 2) * up
        places = self._places[rows, None] + plane.reshape(-1, 3) @ self._turns[rows].swapaxes(1, 2)
        grid = 2 * (camera.project(places) + shift) / self._size - 1
        samples = torch.from_numpy(grid.reshape(-1, side, side, 2)).float()
        return torch.nn.functional.grid_sample(field[rows], samples, align_corners=False)


def _agreement(patches: torch.Tensor) -> float:
    """The mean product of two frames' patches."""
    count = len(patches)
    return (
        max(float(patches.sum(0).square().mean() - count * patches.square().mean()), 0) / count**2
    )
