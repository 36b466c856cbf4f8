"""Named appearances that fit any scene. A look changes what is drawn, never the physics.

But for `inverted`, the colours are those of the EB-LAIfO authors' walker experiments.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
from PIL import Image

from crossmimic.core.errors import unknown_name

Colour = tuple[float, ...]


@dataclass(frozen=True)
class Look:
    """What is None stays as the scene has it."""

    sky: tuple[Colour, Colour] | None = None
    floor: tuple[Colour, Colour] | None = None
    body: Colour | None = None
    headlight: tuple[float, float, float] | None = None
    """Ambient, diffuse and specular."""


_MINT_TO_RED = (0.570, 0.811, 0.834), (0.493, 0.011, 0.082)

LOOKS: Mapping[str, Look] = {
    "default": Look(),
    "light": Look(headlight=(0.62, 0.94, 0.41)),
    "dim": Look(headlight=(0.125, 0.40, -0.0625)),
    "body": Look(body=(0.811, 0.834, 0.493, 0.893)),
    "floor": Look(floor=_MINT_TO_RED),
    "background": Look(sky=_MINT_TO_RED),
    "full": Look(
        sky=_MINT_TO_RED,
        floor=((0.331, 0.430, 0.852), (0.011, 0.260, 0.400)),
        body=(0.979, 0.608, 0.106, 0.917),
    ),
    "inverted": Look(
        sky=((0.95, 0.95, 0.9), (0.8, 0.7, 0.6)), floor=_MINT_TO_RED, body=(0.08, 0.05, 0.05, 1)
    ),
}

# What red, green and blue each turn into, and what black does.
_FILTERS: Mapping[str, tuple[Colour, Colour, Colour, Colour]] = {
    "light": ((0.7, 0, 0), (0, 0.7, 0), (0, 0, 0.7), (0.3, 0.3, 0.3)),
    "dim": ((0.4, 0, 0), (0, 0.4, 0), (0, 0, 0.4), (0, 0, 0)),
    "full": ((0, 0.3, 0.4), (0.1, 0.4, 0.1), (0.4, 0, 0), (0.1, 0.05, 0.3)),
    "inverted": ((-1, 0, 0), (0, -1, 0), (0, 0, -1), (1, 1, 1)),
}


def find_look(name: str) -> Look:
    if name not in LOOKS:
        raise unknown_name("look", name, LOOKS)
    return LOOKS[name]


class Filtered(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Where a scene's parts are unknown, a look is a filter on its frames."""

    def __init__(self, env: gymnasium.Env[Any, Any], look: str) -> None:
        if look not in _FILTERS:
            raise unknown_name("look", look, ["default", *_FILTERS])
        super().__init__(env)
        self._matrix = tuple((np.array(_FILTERS[look]).T * (1, 1, 1, 255)).ravel().tolist())

    def render(self) -> Any:
        return np.asarray(
            Image.fromarray(np.asarray(self.env.render())).convert("RGB", self._matrix)
        )
