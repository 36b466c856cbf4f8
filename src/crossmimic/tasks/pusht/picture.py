"""The view from above, drawn as the stock task draws it so that its public data fits."""

import numpy as np
from PIL import Image, ImageDraw

from crossmimic.core.types import Frames
from crossmimic.tasks.pusht import scene
from crossmimic.tasks.pusht.scene import Colour, Paint, Points, Pusher

_WALL, _GOAL, _BLOCK = (211, 211, 211), (144, 238, 144), (119, 136, 153)
_RIM = 4


class Painter:
    def __init__(self, pusher: Pusher, paint: Paint, size: int) -> None:
        self._pusher, self._size = pusher, size
        self._floor = Image.new("RGB", (scene.SIDE, scene.SIDE), paint.floor)
        pen = ImageDraw.Draw(self._floor)
        for part in (scene.BAR, scene.STEM):
            pen.polygon(_pixels(scene.placed(part, paint.goal)), _GOAL)
        for wall in scene.WALLS:
            pen.line(wall, _WALL, 2 * scene.WALL_RADIUS + 1)

    def draw(self, pusher_position: Points, block_pose: Points) -> Frames:
        canvas = self._floor.copy()
        pen, pusher = ImageDraw.Draw(canvas), self._pusher
        if pusher.corners:
            _rimmed(pen, pusher_position + pusher.corners, pusher.colour)
        else:
            centre = tuple(pusher_position.round() - 0.5)
            pen.circle(centre, pusher.radius - 0.5, _lighter(pusher.colour), pusher.colour, _RIM)
        for part in (scene.STEM, scene.BAR):
            _rimmed(pen, scene.placed(part, block_pose), _BLOCK)
        # Sampled and not averaged, which gives the stock pictures their hard edges.
        step = scene.SIDE / self._size
        small = canvas.transform(
            (self._size, self._size),
            Image.Transform.AFFINE,
            (step, 0, 0, 0, step, 0),
            Image.Resampling.BILINEAR,
        )
        return np.array(small)


def _rimmed(pen: ImageDraw.ImageDraw, corners: Points, colour: Colour) -> None:
    outline = _pixels(corners)
    pen.polygon(outline, _lighter(colour))
    pen.line([*outline, outline[0]], colour, _RIM + 1)


def _pixels(points: Points) -> list[tuple[float, float]]:
    return [(x, y) for x, y in points.round().tolist()]


def _lighter(colour: Colour) -> tuple[int, ...]:
    return tuple(min(int(1.2 * level), 255) for level in colour)
