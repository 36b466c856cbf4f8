"""EgoMimic: robomimic's layout, with a whole chunk of joints or of hand positions at every step.

The head's motion is not stored, so the hands' chunks are used as they are.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import h5py

from crossmimic.core import columns as named
from crossmimic.core.types import unnamed
from crossmimic.data import arrays
from crossmimic.data.dataset import Dataset, Numbers

# For files that store no rate, as EgoMimic's own do not.
_ROBOT_FPS, _HUMAN_FPS = 50.0, 30.0
_JOINTS, _HANDS = ("actions_joints_act", "actions_joints"), ("actions_xyz_act", "actions_xyz")
_HEAD = "front_img_1"

Shapes = Mapping[str, tuple[int, ...]]


def chunk_shapes(demo: h5py.Group) -> Shapes:
    """Of one step's joints and then of its hands, where the demonstration has them."""
    keys = (next((key for key in kind if key in demo), None) for kind in (_JOINTS, _HANDS))
    return {key: demo[key].shape[1:] for key in keys if key}


def reinterpret(dataset: Dataset, chunks: Shapes) -> Dataset:
    action, *_ = chunks
    is_human, columns = action in _HANDS, dict(dataset.columns)
    hands = next((key for key in chunks if key in _HANDS), None)
    if hands and chunks[hands][-1] not in (3, 6):
        raise ValueError(f"{hands} must have 3 numbers for each of one or two hands")
    sides = named.SIDES[-(chunks[hands][-1] // 3) :] if hands else ()
    positions = tuple(name for side in sides for name in named.sided(side, named.POSITION))
    if hands and len(chunks[hands]) == 2:
        columns |= {named.path(side): unnamed(3 * chunks[hands][0]) for side in sides}
    if dataset.cameras.get(_HEAD) == arrays.ARIA_SHAPE:
        columns[named.INTRINSICS] = named.INTRINSIC_NAMES

    state = "ee_pose" if is_human else "joint_positions"
    width = len(columns[action])
    columns[action] = positions if is_human else tuple(f"joint_{n + 1}" for n in range(width))
    if len(columns.get(state, ())) == width:
        columns[state] = columns[action]
    return replace(
        dataset,
        format="egomimic",
        stored=[
            replace(each, numbers=partial(_unstacked, each.numbers, action, hands, sides))
            for each in dataset.stored
        ],
        fps=(_HUMAN_FPS if is_human else _ROBOT_FPS) if dataset.fps_assumed else dataset.fps,
        columns=columns,
        state=(state,) if state in columns else (),
        robot=named.HUMAN if is_human else "egomimic",
        head=_HEAD if _HEAD in dataset.cameras else None,
    )


def _unstacked(
    read: Callable[[], Numbers], action: str, hands: str | None, sides: tuple[str, ...]
) -> Numbers:
    numbers = dict(read())
    if hands:
        for index, side in enumerate(sides):
            numbers[named.path(side)] = numbers[hands][..., 3 * index : 3 * index + 3]
    if numbers[action].ndim == 3:
        numbers[action] = numbers[action][:, 0]
    numbers[named.INTRINSICS] = arrays.intrinsics(arrays.ARIA_MATRIX, len(numbers[action]))
    return numbers
