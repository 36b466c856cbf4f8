"""Draw coming positions on a head camera's picture."""

import itertools
from collections.abc import Iterable, Mapping

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from crossmimic.core.types import Frames
from crossmimic.kinematics.projection import Points

_HEIGHT, _WIDEST = 360, 720
_COLOURS = {"left": "#00c8ff", "right": "#ff8c00"}


def draw(
    frame: Frames, paths: Mapping[str, Points], caption: str, keypoints: Iterable[Points] = ()
) -> Frames:
    """A line per side, with a dot where it starts, and any hands. The result has a fixed height."""
    width = min(2 * round(_HEIGHT * frame.shape[1] / frame.shape[0] / 2) or 2, _WIDEST)
    picture = Image.fromarray(frame).resize((width, _HEIGHT), Image.Resampling.BILINEAR)
    pen = ImageDraw.Draw(picture)
    for hand in (each * picture.size for each in keypoints if np.isfinite(each).all()):
        for finger in hand[1:].reshape(5, 4, 2):
            pen.line([*hand[0], *finger.ravel()], "white", 2)
    for side, path in paths.items():
        points, colour = (path * picture.size).clip(-10 * _WIDEST, 10 * _WIDEST), _COLOURS[side]
        segments = [np.array(each) for each in itertools.pairwise(points)]
        for fill, thickness in (("black", 6), (colour, 3)):
            for segment in (each for each in segments if np.isfinite(each).all()):
                pen.line(segment.ravel().tolist(), fill, thickness)
        if np.isfinite(points[0]).all():
            pen.ellipse([*(points[0] - 6), *(points[0] + 6)], colour, "black", 2)
    font = ImageFont.load_default(14)
    pen.text((6, 4), caption, "white", font, stroke_width=2, stroke_fill="black")
    return np.asarray(picture)
