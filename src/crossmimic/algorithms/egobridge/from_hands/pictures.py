"""What the steps share of image processing. Places are (across, down), from the top left corner."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from crossmimic.core.types import Frames


def shrunk(frame: Frames, side: int) -> Frames:
    picture = Image.fromarray(frame)
    picture.thumbnail((side, side), Image.Resampling.BOX, reducing_gap=None)
    return np.asarray(picture)


def slopes(frames: NDArray[Any], blur: float = 0.8) -> NDArray[np.float32]:
    """(..., height, width, colours) -> twice as many channels: the slopes down, and across."""
    smooth = ndimage.gaussian_filter(frames.astype(np.float32), blur, axes=(-3, -2))
    return np.concatenate(np.gradient(smooth, axis=(-3, -2)), -1)


def edges(frames: NDArray[Any]) -> NDArray[np.float32]:
    """`slopes`, but at most 1 long, so that other light changes them little."""
    found = slopes(frames)
    return np.asarray(found / (np.linalg.norm(found, axis=-1, keepdims=True) + 10))


def interpolated(values: NDArray[Any], rows: Any) -> NDArray[Any]:
    """`values` at fractional rows."""
    rows = np.clip(rows, 0, len(values) - 1)
    before = np.floor(rows).astype(int)
    share = (rows - before).reshape(np.shape(rows) + (1,) * (values.ndim - 1))
    return np.asarray((1 - share) * values[before] + share * values[np.ceil(rows).astype(int)])
