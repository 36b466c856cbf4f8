"""The shirt, as a grid of vertices, and how to tell that it is folded. Lengths are in metres."""

import itertools

import numpy as np

from crossmimic.tasks.egocentric.bodies import Array

SPACING = 0.04

# Rows count from the hem to the collar, and columns from the middle to the left.
_COLLAR, _ARMPIT, _SEAM, _CUFF = 6, 4, 2, 4
_GRID = [
    (row, column)
    for row, column in itertools.product(range(_COLLAR + 1), range(-_CUFF, _CUFF + 1))
    if row >= _ARMPIT or abs(column) <= _SEAM
]
_VERTEX = {place: index for index, place in enumerate(_GRID)}
OUTWARDS = {"left": 1, "right": -1}

FLAT = SPACING * np.array([(row - _COLLAR / 2, column, 0) for row, column in _GRID])
"""The vertices of a shirt that lies about the origin, with its collar ahead."""

# A shirt that keeps less than this share of its width or its back is a heap.
_SPREAD = 0.75


def triangles() -> list[list[int]]:
    """The diagonals alternate, so that the cloth bends alike in both directions."""
    found = []
    for row, column in _GRID:
        ring = (row, column), (row + 1, column), (row + 1, column + 1), (row, column + 1)
        if all(corner in _VERTEX for corner in ring):
            a, b, c, d = np.roll([_VERTEX[corner] for corner in ring], (row + column + 1) % 2)
            found += [[a, b, c], [a, c, d]]
    return found


def sleeve(side: str) -> tuple[list[int], list[int]]:
    """The cuff's vertices, and those that they are to lie on."""
    rows, out = range(_ARMPIT, _COLLAR + 1), OUTWARDS[side]
    cuff = [_VERTEX[row, out * _CUFF] for row in rows]
    return cuff, [_VERTEX[row, out * (2 * _SEAM - _CUFF)] for row in rows]


def half() -> tuple[list[int], list[int]]:
    """The hem's vertices from right to left, and those that they are to lie on."""
    columns = range(-_SEAM, _SEAM + 1)
    return [_VERTEX[0, each] for each in columns], [_VERTEX[_COLLAR, each] for each in columns]


def folds(vertices: Array) -> tuple[bool, bool, bool]:
    """Whether the right sleeve, the left sleeve and the lower half lie folded."""
    shoulders = _VERTEX[_COLLAR, -_SEAM], _VERTEX[_COLLAR, _SEAM]
    back = _VERTEX[_COLLAR, 0], _VERTEX[_COLLAR // 2, 0]
    is_spread = all(
        np.linalg.norm(vertices[a] - vertices[b]) > _SPREAD * np.linalg.norm(FLAT[a] - FLAT[b])
        for a, b in (shoulders, back)
    )

    def is_folded(edge: list[int], under: list[int]) -> bool:
        """The cloth bends only between vertices, so it cannot be laid finer than their spacing."""
        gap = np.linalg.norm(vertices[edge, :2] - vertices[under, :2], axis=1).mean()
        return bool(is_spread and gap < SPACING and vertices[edge, 2].max() < SPACING)

    return is_folded(*sleeve("right")), is_folded(*sleeve("left")), is_folded(*half())
