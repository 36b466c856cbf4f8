"""The networks of "MediaPipe Hands: On-device Real-time Hand Tracking" (Zhang et al.).

One finds palms, and the other reads a hand's keypoints from a crop in which it points up. A place
in the picture is a complex number, x + iy in pixels, so that turning a crop is one product.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from crossmimic.hands.weights import LANDMARKS, PALM, weights

Places = NDArray[np.complex128]

WRIST, THUMB_TIP, INDEX_TIP = 0, 4, 8
FINGERS = [[WRIST, *range(first, first + 4)] for first in range(1, 21, 4)]
_KNUCKLES = [5, 9, 9, 13]
# Without the fingertips, whose quick moves would shake the crop.
_STEADY = [0, 1, 2, 3, 5, 6, 9, 10, 13, 14, 17, 18]
# The detector's two grids: cells along a side, and boxes for each.
_ANCHORS = np.concatenate(
    [
        ((np.arange(cells) + 0.5 + 1j * (np.arange(cells)[:, None] + 0.5)) / cells).repeat(boxes)
        for cells, boxes in ((24, 2), (12, 6))
    ]
)
# As logits. A doubtful palm costs little, since the other network checks it.
_LEAST_PALM, _MOST_PALMS = -0.5, 3


@dataclass(frozen=True)
class Crop:
    """A square, whose top edge runs along `across`."""

    centre: complex
    across: complex

    @classmethod
    def around(cls, centre: complex, up: complex, side: float) -> Self:
        return cls(centre, 1j * side * np.exp(1j * np.angle(up)))

    def place(self, shares: Any) -> Any:
        """From shares of its side to the picture."""
        return self.centre + (shares - 0.5 - 0.5j) * self.across

    def cut(self, picture: Image.Image, size: int) -> NDArray[np.float32]:
        step, corner = self.across / size, self.place(0)
        # Sampling alone would alias.
        if (factor := int(abs(step))) > 1:
            picture, step, corner = picture.reduce(factor), step / factor, corner / factor
        matrix = step.real, -step.imag, corner.real, step.imag, step.real, corner.imag
        cut = picture.transform(
            (size, size), Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR
        )
        return np.asarray(cut, np.float32)[None] / np.float32(255)

    def overlaps(self, other: "Crop") -> bool:
        return abs(self.centre - other.centre) < 0.2 * max(abs(self.across), abs(other.across))


@dataclass(frozen=True)
class Hand:
    keypoints: Places
    """The wrist, and then four along each finger from the thumb on."""
    shape: NDArray[np.float32]
    """The same, (21, 3), in metres from the hand's middle."""
    confidence: float
    rightness: float
    """The chance that it is a right hand, unless the picture is mirrored."""

    @property
    def crop(self) -> Crop:
        """Where to look for it in the next frame."""
        up = self.keypoints[_KNUCKLES].mean() - self.keypoints[WRIST]
        turn = np.exp(1j * np.angle(1j * up))
        upright = self.keypoints[_STEADY] / turn
        low, high = (complex(f(upright.real), f(upright.imag)) for f in (np.min, np.max))
        extent = high - low
        centre = ((low + high) / 2 - 0.1j * extent.imag) * turn
        return Crop.around(centre, up, 2 * max(extent.real, extent.imag, 1))


class Networks:
    def __init__(self) -> None:
        self._palm, self._landmarks = _Network(PALM), _Network(LANDMARKS)

    def find(self, picture: Image.Image, region: Crop) -> list[Crop]:
        """Crops for the likeliest hands within `region`."""
        boxes, logits = self._palm(picture, region)
        crops: list[Crop] = []
        for index in np.argsort(-logits[:, 0])[: (logits > _LEAST_PALM).sum()]:
            # The centre, the extent, and seven keypoints.
            offsets = (boxes[index, ::2] + 1j * boxes[index, 1::2]) / self._palm.size
            centre, _, wrist, _, knuckle = region.place(_ANCHORS[index] + offsets[:5])
            side, up = abs(region.across) * offsets[1].imag, knuckle - wrist
            crop = Crop.around(centre + side / 2 * np.exp(1j * np.angle(up)), up, 2.6 * side)
            if side > 0 and not any(map(crop.overlaps, crops)):
                crops.append(crop)
        return crops[:_MOST_PALMS]

    def read(self, picture: Image.Image, crop: Crop) -> Hand:
        points, confidence, rightness, shape = self._landmarks(picture, crop)
        keypoints = crop.place((points[::3] + 1j * points[1::3]) / self._landmarks.size)
        return Hand(keypoints, shape.reshape(-1, 3), confidence.item(), rightness.item())


class _Network:
    def __init__(self, name: str) -> None:
        from ai_edge_litert.interpreter import Interpreter

        self._interpreter = Interpreter(model_content=weights(name), num_threads=1)
        with _muted():
            self._interpreter.allocate_tensors()
        (entry,) = self._interpreter.get_input_details()
        self._entry, self.size = entry["index"], int(entry["shape"][1])
        self._exits = [each["index"] for each in self._interpreter.get_output_details()]

    def __call__(self, picture: Image.Image, crop: Crop) -> list[Any]:
        self._interpreter.set_tensor(self._entry, crop.cut(picture, self.size))
        self._interpreter.invoke()
        return [self._interpreter.get_tensor(each)[0] for each in self._exits]


@contextmanager
def _muted() -> Iterator[None]:
    """LiteRT greets on stderr from native code, and has no switch for that."""
    kept, null = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(null, 2)
    try:
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
        os.close(null)
