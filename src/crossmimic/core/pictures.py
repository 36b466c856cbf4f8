"""Bring a picture of any shape to a network's square input."""

from typing import Any

import numpy as np
from PIL import Image, ImageOps

from crossmimic.core.errors import UserError
from crossmimic.core.types import Frames

MAX_SIDE = 8192
"""Of any picture, in pixels. It admits 8K video."""

# The brightest that a covered sensor's noise gets, or video's black in its limited range.
_BLACK = 16
# What compression makes of a single colour.
_FLAT = 4


def require_size(height: float, width: float, name: object) -> None:
    if max(height, width) > MAX_SIDE:
        raise UserError(
            f"{name} has pictures of {width:.0f} by {height:.0f} pixels, and the limit is "
            f"{MAX_SIDE} a side. Scale them down."
        )


def checked_frame(observation: Any, name: str = "The observation") -> Frames:
    """As uint8 (height, width, 3). PyTorch's usual forms of a picture are taken too."""
    pixels = np.asarray(observation)
    described = f"{name} is {pixels.dtype} {pixels.shape}"
    if pixels.ndim == 4 and len(pixels) == 1:
        pixels = pixels[0]
    if pixels.ndim == 3 and pixels.shape[2] != 3:
        pixels = pixels.transpose(1, 2, 0)
    if pixels.dtype.kind == "f" and ((pixels >= 0) & (pixels <= 1)).all():
        pixels = (255 * pixels).round().astype(np.uint8)
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3 or not pixels.size:
        raise UserError(
            f"{described}. This policy sees uint8 RGB frames (height, width, 3), such as "
            "env.render() returns. Channels may come first, and floats run from 0 to 1."
        )
    require_size(pixels.shape[0], pixels.shape[1], name)
    return np.ascontiguousarray(pixels)


def without_padding(frame: Frames, shape: tuple[int, int] | None) -> Frames:
    """Less the black bars with which a client has fitted a picture of `shape` into this one."""
    if shape is None:
        return frame
    shrink = max(shape[0] / frame.shape[0], shape[1] / frame.shape[1])
    height, width = (max(int(side / shrink), 1) for side in shape)
    spare = np.subtract(frame.shape[:2], (height, width))
    # openpi centres the picture, and LeRobot's models put it at the bottom right.
    for top, left in (spare // 2, spare) if spare.max() > 1 else ():
        inner = frame[top : top + height, left : left + width]
        if np.count_nonzero(inner) == np.count_nonzero(frame):
            return np.ascontiguousarray(inner)
    return frame


def is_black(frame: Frames) -> bool:
    """One lit pixel is a picture: a simulator may draw a dot on nothing."""
    return bool(frame.max() <= _BLACK)


def scaled(frame: Frames, size: int) -> Frames:
    """All of `frame`, with a shorter side of `size` and, as H.264 needs, an even longer one."""
    height, width = frame.shape[:2]
    sides = (
        size + 2 * round(size * (side / min(height, width) - 1) / 2) for side in (width, height)
    )
    return np.array(Image.fromarray(frame).resize([*sides], Image.Resampling.BOX))


def blankness(frame: Frames) -> str | None:
    """Whether a picture is `black`, or `blank`: of one other colour throughout."""
    # Nearly every picture shows in a few of its pixels that it is neither.
    if np.ptp(frame[::8, ::8, 1]) > _BLACK:
        return None
    if is_black(frame):
        return "black"
    return "blank" if np.ptp(frame.reshape(-1, 3), axis=0).max() <= _FLAT else None


def fit(frame: Frames, size: int, *, whole: bool = False) -> Frames:
    """The central square of `frame`, scaled to `size` pixels, or all of it squeezed into one."""
    if frame.shape[:2] == (size, size):
        return frame
    scale = Image.Image.resize if whole else ImageOps.fit
    return np.array(scale(Image.fromarray(frame), (size, size), Image.Resampling.BOX))
