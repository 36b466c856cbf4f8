"""Diffusion Policy's replay buffers: zarr arrays of all steps, and where the episodes end."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from crossmimic.core.errors import UserError
from crossmimic.core.types import Frames, unnamed
from crossmimic.data.arrays import pictures
from crossmimic.data.dataset import DAMAGE, MAX_COMPONENTS, Dataset, Numbers, Stored

# The files store no rate. This is that of PushT, simulated and real.
_FPS = 10.0
_PUSHT_WIDTH = 512
_PROPRIOCEPTION = ("agent_pos", "robot_eef_pose", "state")


def open_replay(path: Path) -> Dataset:
    try:
        store = zarr.open_group(path, mode="r")
        arrays = {key: each for key, each in store.members(1) if isinstance(each, zarr.Array)}
        ends, actions = np.asarray(arrays["meta/episode_ends"], np.int64), arrays["data/action"]
    except DAMAGE as error:
        raise UserError(
            f"{path} is not a Diffusion Policy zarr with data/action and meta/episode_ends "
            f"({type(error).__name__}: {error}). Check the path, or copy it again."
        ) from error
    data = {key.removeprefix("data/"): each for key, each in arrays.items() if key[:5] == "data/"}
    cameras = {key: each for key, each in sorted(data.items()) if each.shape[3:] == (3,)}
    state = next((key for key in _PROPRIOCEPTION if key in data), None)
    if any(data[key].ndim != 2 for key in ("action", state) if key):
        raise UserError(f"{path}: actions and state must be (steps, components). Reshape them.")

    # PushT's state goes on with the block's pose, which no robot could know.
    is_pusht = state == "state" and (data[state].shape[1], actions.shape[1]) == (5, 2)
    columns: dict[str, tuple[str, ...]] = dict.fromkeys(("action", "state"), ("x", "y"))
    if not is_pusht:
        widths = {key: each.shape[1] for key, each in sorted(data.items()) if each.ndim == 2}
        columns = {key: unnamed(n) for key, n in widths.items() if n <= MAX_COMPONENTS}
    used, lengths = {key: data[key] for key in (*cameras, *columns)}, np.diff(ends, prepend=0)
    if (lengths < 1).any() or any(each.shape[0] < lengths.sum() for each in used.values()):
        raise UserError(f"{path}: meta/episode_ends does not fit the arrays in data/. Mend it.")

    warnings = [
        f"{path}: data/{key} lacks {missing} of its {each.nchunks} chunks, which read as "
        f"{each.fill_value}. Unless they are meant to, copy it again."
        for key, each in used.items()
        if (missing := each.nchunks - each.nchunks_initialized)
    ]
    if state == "state" and not is_pusht:
        warnings.append(
            f"{path}: a policy reads all of data/state. If a robot cannot sense all of it, choose "
            "another state in a mapping."
        )
    return Dataset(
        path,
        "diffusion-policy",
        [
            Stored(
                f"{path}, episode {index}",
                length,
                partial(_numbers, data, columns, end - length, end),
                partial(_frames, data, end - length, end),
                cameras,
            )
            for index, (end, length) in enumerate(zip(ends.tolist(), lengths.tolist(), strict=True))
        ],
        _FPS,
        {key: (each.shape[1], each.shape[2]) for key, each in cameras.items()},
        columns,
        action=("action",),
        state=(state,) if state else (),
        view_width=_PUSHT_WIDTH if is_pusht else None,
        warnings=warnings,
    )


def _numbers(
    data: Mapping[str, Any], columns: Mapping[str, tuple[str, ...]], start: int, stop: int
) -> Numbers:
    return {key: data[key][start:stop, : len(names)] for key, names in columns.items()}


def _frames(data: Mapping[str, Any], start: int, stop: int, key: str) -> Iterator[Frames]:
    return pictures(data[key], key, start, stop)
