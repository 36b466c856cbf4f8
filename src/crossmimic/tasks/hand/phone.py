"""A phone on a stand near the robot's camera, on another day."""

from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from crossmimic.core.types import Frames
from crossmimic.envs.renderer import Renderer
from crossmimic.tasks.hand.stage import Array, View

# In metres and degrees: how far it is from that camera, and how far a tap on it moves it.
_OFF, _NUDGE = (0.04, 3), (0.002, 0.2)
_WIDER, _NOISE = 8, 3
_WHITE_BALANCE, _GAMMA = np.array([1.06, 0.97, 0.84]), 0.85


class Phone:
    def __init__(self, model: Any, view: View, size: int, random: np.random.Generator) -> None:
        """It changes the `model`'s light, too."""
        model.vis.headlight.ambient *= 0.7
        model.vis.headlight.diffuse *= 1.1
        model.light_dir[:, :2] *= -1
        self._model, self._renderer = model, Renderer(model, size, round(size * 2 / 3) * 2)
        self._stand = _moved(replace(view, fovy=view.fovy + _WIDER), *_OFF, random)
        curves = 255 * _WHITE_BALANCE[:, None] * np.linspace(0, 1, 256) ** _GAMMA
        self._curves = curves.clip(0, 255).round().astype(int).ravel().tolist()
        self._grain = (_NOISE * random.standard_normal((size + 64, size * 2, 1))).astype(np.int16)
        self.close = self._renderer.close

    def begin(self, random: np.random.Generator) -> None:
        self._camera = _moved(self._stand, *_NUDGE, random).camera(self._model)
        self._random = random
        self._last: Image.Image | None = None

    def frame(self, data: Any) -> Frames:
        sharp = Image.fromarray(self._renderer.render(data, self._camera))
        # The shutter stays open for part of the last frame's time.
        blurred, self._last = Image.blend(sharp, self._last or sharp, 0.2), sharp
        pixels = np.asarray(blurred.point(self._curves))
        top, left = self._random.integers(16, size=2)
        grain = self._grain[top : top + sharp.height, left : left + sharp.width]
        return np.asarray((pixels + grain).clip(0, 255), np.uint8)


def _moved(view: View, metres: float, degrees: float, random: np.random.Generator) -> View:
    shift, (pan, tilt) = metres * _direction(3, random), degrees * _direction(2, random)
    turned = replace(view, azimuth=view.azimuth + pan, elevation=view.elevation + tilt)
    return replace(turned, lookat=tuple(view.lookat + shift + _sight(turned) - _sight(view)))


def _sight(view: View) -> Array:
    """From the camera to what it looks at."""
    pan, tilt = np.radians([view.azimuth, view.elevation])
    across = np.cos(tilt) * np.array([np.cos(pan), np.sin(pan)])
    return np.asarray(view.distance * np.append(across, np.sin(tilt)))


def _direction(axes: int, random: np.random.Generator) -> Array:
    vector = random.standard_normal(axes)
    return vector / np.linalg.norm(vector)
