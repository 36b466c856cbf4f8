"""Bring a picture of any shape to a network's square input."""

from typing import Any

import numpy as np
from PIL import Image, ImageOps

from crossmimic.core.errors import UserError
from crossmimic.core.types import Frames


def checked_frame(observation: Any) -> Frames:
    pixels = np.asarray(observation)
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3:
        raise UserError(
            f"This policy sees uint8 RGB frames (height, width, 3), not {pixels.dtype} "
            f"{pixels.shape}. Pass it what env.render() returns."
        )
    return np.ascontiguousarray(pixels)


def fit(frame: Frames, size: int) -> Frames:
    """The central square of `frame`, scaled to `size` pixels. Nothing is stretched."""
    if frame.shape[:2] == (size, size):
        return frame
    return np.array(ImageOps.fit(Image.fromarray(frame), (size, size), Image.Resampling.BOX))
