"""The task's measures and looks. From the head, x is forward, y left and z up, in metres."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from crossmimic.tasks.egocentric.bodies import Arms, Hands, Stance
from crossmimic.tasks.egocentric.env import model_xml

ARM, HAND = "drawer", "drawer-hand"
BODIES = ARM, HAND
STANCE = Stance(ARM, HAND, {"right": ""}, head_pitch=0.72, finger_pitch=0.7)
OBJECTS = {"drawer": 3, "toy": 3}

FACE, PULLED, HALF_WIDTH, HALF_HEIGHT = 0.5, 0.11, 0.042, 0.025
"""The cabinet's x, how far a drawer stands out, and its size."""
HALF_TOY = 0.015

Cell = tuple[int, int]
"""A row from the top and a column from the left."""
CELLS: tuple[Cell, ...] = tuple(itertools.product(range(4), range(6)))
_TOP_RIGHT = tuple((row, column) for row, column in CELLS if row < 2 and column >= 3)


@dataclass(frozen=True)
class Look:
    cells: tuple[Cell, ...] = CELLS
    """The drawers that may be the open one."""
    other_toy: bool = False
    other_room: bool = False


LOOKS: Mapping[str, Look] = {
    "default": Look(),
    "seen": Look(tuple(cell for cell in CELLS if cell not in _TOP_RIGHT)),
    "held-out": Look(_TOP_RIGHT),
    "new-object": (_OTHER_TOY := Look(other_toy=True)),
    "new-scene": replace(_OTHER_TOY, other_room=True),
}


def centre(cell: Cell) -> NDArray[np.float64]:
    """Of a drawer's front, when it is shut."""
    row, column = cell
    return np.array([FACE, 0.225 - 0.09 * column, 0.26 - 0.07 * row])


def xml(body: Arms | Hands, look: Look) -> str:
    return model_xml(
        Path(__file__).with_name("scene.xml.jinja"),
        body,
        look=look,
        fronts=[centre(cell) for cell in CELLS],
        face=FACE,
        w=HALF_WIDTH,
        h=HALF_HEIGHT,
        toy=HALF_TOY,
    )
