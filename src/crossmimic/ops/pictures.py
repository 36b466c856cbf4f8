"""Bring a picture of any shape to a network's square input."""

import numpy as np
from PIL import Image, ImageOps

from crossmimic.core.types import Frames


def fit(frame: Frames, size: int) -> Frames:
    """The central square of `frame`, scaled to `size` pixels. Nothing is stretched."""
    if frame.shape[:2] == (size, size):
        return frame
    return np.array(ImageOps.fit(Image.fromarray(frame), (size, size), Image.Resampling.BOX))
