"""Draw coming positions on a head camera's picture."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from crossmimic.core.types import Frames

_HEIGHT, _WIDEST = 360, 720
_COLOURS = {"left": "#00c8ff", "right": "#ff8c00"}
# Nearer than this to the camera's plane, in metres, a point is not in front of it.
_NEAREST = 0.01

Pixels = NDArray[Any]


def project(points: NDArray[Any], intrinsics: NDArray[Any]) -> Pixels:
    """(..., 3) in the camera's frame -> (..., 2), which is NaN behind the camera."""
    depth = np.where(points[..., 2:] > _NEAREST, points[..., 2:], np.nan)
    return np.asarray(points[..., :2] / depth * intrinsics[:2] + intrinsics[2:])


def draw(frame: Frames, paths: Mapping[str, Pixels], caption: str) -> Frames:
    """A line per side, with a dot where it starts. The result has a fixed height."""
    width = min(2 * round(_HEIGHT * frame.shape[1] / frame.shape[0] / 2) or 2, _WIDEST)
    picture = Image.fromarray(frame).resize((width, _HEIGHT), Image.Resampling.BILINEAR)
    pen, scale = ImageDraw.Draw(picture), (width / frame.shape[1], _HEIGHT / frame.shape[0])
    for side, path in paths.items():
        points, colour = (path * scale).clip(-10 * _WIDEST, 10 * _WIDEST), _COLOURS[side]
        segments = [np.array(each) for each in itertools.pairwise(points)]
        for fill, thickness in (("black", 6), (colour, 3)):
            for segment in (each for each in segments if np.isfinite(each).all()):
                pen.line(segment.ravel().tolist(), fill, thickness)
        if np.isfinite(points[0]).all():
            pen.ellipse([*(points[0] - 6), *(points[0] + 6)], colour, "black", 2)
    font = ImageFont.load_default(14)
    pen.text((6, 4), caption, "white", font, stroke_width=2, stroke_fill="black")
    return np.asarray(picture)
