"""From the phone's picture to the robot's, by the still things that both see.

A rough fit will do. A scene and the pinch in it move together, so an error changes where an object
is taken to lie, but not that the gripper goes there.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image
from scipy import ndimage, signal

from crossmimic.algorithms.egobridge.from_hands.arm import Array
from crossmimic.algorithms.egobridge.from_hands.attempts import Attempt
from crossmimic.algorithms.egobridge.from_hands.pictures import edges, shrunk
from crossmimic.core.types import Frames

# The phone's shorter side over the robot's, and its turn in degrees.
_ZOOMS, _TURNS = np.geomspace(0.7, 2.5, 34), np.linspace(-8, 8, 5)
_MOST_SCENES, _SIDE, _CONTRAST, _CHANGED = 30, 64, 300, 24


@dataclass(frozen=True)
class Registration:
    """A place x + iy in the phone's picture is at factor * it + shift in the robot's."""

    factor: complex
    shift: complex
    likeness: float
    """The correlation of the two pictures' edges, which is at most 1."""
    plate: Frames
    """What the phone sees most of the time."""
    robot: Frames

    @classmethod
    def fit(cls, attempts: Sequence[Attempt], robot: Frames) -> Self:
        some = attempts[:: len(attempts) // _MOST_SCENES + 1]
        scenes = np.stack([each.scenes[0] for each in some])
        hidden = np.stack([each.is_hidden for each in some])
        seen = np.ma.array(scenes, mask=(hidden & ~hidden.all(0))[..., None].repeat(3, -1))
        plate = np.asarray(np.ma.median(seen, 0), np.uint8)
        changes = np.asarray((abs(seen - plate.astype(int)).max(-1) > _CHANGED).mean(0))
        # A tap on the phone changes only a thin band along each edge.
        is_still = ndimage.minimum_filter(
            ndimage.maximum_filter(changes < 0.3, 5) & ~hidden.all(0), 9
        )
        picture = Image.fromarray(np.dstack([plate, 255 * is_still.astype(np.uint8)]), "CMYK")
        coarse = shrunk(robot, _SIDE)
        theirs, fits, finer = _edges(coarse), [], robot.shape[1] / coarse.shape[1]
        for zoom in _ZOOMS * min(coarse.shape[:2]) / min(plate.shape[:2]):
            size = np.round(zoom * np.array(picture.size)).astype(int)
            scaled = picture.resize(tuple(size), Image.Resampling.BILINEAR)
            for turn in _TURNS:
                turned = np.asarray(scaled.rotate(-turn, Image.Resampling.BILINEAR))
                weights = ndimage.minimum_filter(turned[..., 3] > 250, 3)[..., None]
                likeness, corner = _best_shift(_edges(turned[..., :3]) * weights, theirs)
                factor = zoom * np.exp(1j * np.radians(turn))
                shift = corner + complex(*size) / 2 - factor * complex(*picture.size) / 2
                fits.append((likeness, finer * factor, finer * shift))
        likeness, factor, shift = max(fits, key=lambda fit: fit[0])
        return cls(factor, shift, likeness, plate, robot)

    def places(self, pixels: Array) -> Array:
        moved = self.factor * (pixels @ (1, 1j)) + self.shift
        return np.stack([moved.real, moved.imag], -1)

    def scenes(self, attempt: Attempt | None, count: int | None = None) -> Frames:
        """Its first few, or else the plate, in the robot's frame and colours."""
        filled = self.plate[None]
        if attempt:
            filled = np.where(attempt.is_hidden[..., None], self.plate, attempt.scenes[:count])
        inside = self._warped(np.full_like(self.plate, 255)) == 255
        ratios = (self.robot + 1.0) / (self._warped(self.plate) + 1.0)
        gains = np.median(ratios[inside.all(-1)], 0).astype(np.float32)
        scenes = (np.stack([*map(self._warped, filled)]) * gains).clip(0, 255).astype(np.uint8)
        return np.where(inside, scenes, self.robot)

    def _warped(self, frame: Frames) -> Frames:
        step, corner = 1 / self.factor, -self.shift / self.factor
        matrix = step.real, -step.imag, corner.real, step.imag, step.real, corner.imag
        warped = Image.fromarray(frame).transform(
            self.robot.shape[1::-1], Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR
        )
        return np.asarray(warped)


def _edges(frame: Frames) -> Array:
    """Of the logarithm, in which other light is an offset."""
    return edges(_CONTRAST * np.log(frame + 10.0))


def _best_shift(ours: Array, theirs: Array) -> tuple[float, complex]:
    """The highest correlation, and where the corner of `ours` then lies in `theirs`."""
    products = signal.fftconvolve(theirs, ours[::-1, ::-1], axes=(0, 1)).sum(-1)
    under = signal.correlate(np.ones(theirs.shape[:2]), np.square(ours).sum(-1), method="fft")
    own = np.square(theirs).sum()
    scores = products / np.sqrt(np.maximum(under, own / 4) * own + 1e-9)
    row, column = np.unravel_index(scores.argmax(), scores.shape)
    return float(scores.max()), complex(column - ours.shape[1] + 1, row - ours.shape[0] + 1)
