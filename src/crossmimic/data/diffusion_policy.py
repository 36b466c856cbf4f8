"""Diffusion Policy's replay buffers: zarr arrays of all steps, and where the episodes end."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from crossmimic.core.errors import UserError
from crossmimic.core.types import Frames, unnamed
from crossmimic.data import clock
from crossmimic.data.arrays import chunk_files, pictures
from crossmimic.data.dataset import DAMAGE, MAX_COMPONENTS, Dataset, Numbers, Stored
from crossmimic.data.depth import depth_among

# PushT's, for files that have neither timestamps nor a rate.
_FPS = 10.0
_PUSHT_WIDTH = 512
_SAMPLED_STEPS = 100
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
    depth = depth_among({key: each.shape[1:] for key, each in data.items()}, cameras)
    cameras = {key: each for key, each in cameras.items() if key not in depth}
    stamps, rate = clock.timestamps_among(data), clock.stated_rate(store.attrs)
    state = next((key for key in _PROPRIOCEPTION if key in data), None)
    if any(data[key].ndim != 2 for key in ("action", state) if key):
        raise UserError(f"{path}: actions and state must be (steps, components). Reshape them.")

    # PushT's state goes on with the block's pose, which no robot could know.
    is_pusht = state == "state" and _is_pusht(path, data[state], actions)
    columns: dict[str, tuple[str, ...]] = dict.fromkeys(("action", "state"), ("x", "y"))
    if not is_pusht:
        widths = {key: each.shape[1] for key, each in sorted(data.items()) if each.ndim == 2}
        columns = {key: unnamed(n) for key, n in widths.items() if n <= MAX_COMPONENTS}
    used = {key: data[key] for key in (*cameras, *columns, stamps) if key}
    lengths = np.diff(ends, prepend=0)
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
                timestamps=partial(_timestamps, data, stamps, end - length, end),
                origin=partial(_origin, path, data, end - length, end),
            )
            for index, (end, length) in enumerate(zip(ends.tolist(), lengths.tolist(), strict=True))
        ],
        rate or _FPS,
        {key: (each.shape[1], each.shape[2]) for key, each in cameras.items()},
        columns,
        action=("action",),
        state=(state,) if state else (),
        view_width=_PUSHT_WIDTH if is_pusht else None,
        warnings=warnings,
        fps_assumed=not rate,
        depth=depth,
    ).timed()


def _is_pusht(path: Path, state: Any, actions: Any) -> bool:
    """The pusher's and the block's positions are in pixels, and then comes an angle."""
    if (state.shape[1], actions.shape[1]) != (5, 2):
        return False
    try:
        first = np.asarray(state[:_SAMPLED_STEPS], np.float64)
    except DAMAGE as error:
        raise UserError(f"{path}: data/state is damaged. Copy it again.") from error
    positions, angles = first[:, :4], first[:, 4]
    in_pixels = 2 * np.pi < np.nanmedian(positions) < _PUSHT_WIDTH
    return bool(in_pixels and np.median(np.abs(np.nan_to_num(angles))) < 4 * np.pi)


def _numbers(
    data: Mapping[str, Any], columns: Mapping[str, tuple[str, ...]], start: int, stop: int
) -> Numbers:
    return {key: data[key][start:stop, : len(names)] for key, names in columns.items()}


def _timestamps(data: Mapping[str, Any], key: str | None, start: int, stop: int) -> Any:
    return data[key][start:stop] if key else None


def _origin(path: Path, data: Mapping[str, Any], start: int, stop: int, key: str) -> list[object]:
    return [start, *chunk_files(path / "data" / key, data[key], start, stop)]


def _frames(data: Mapping[str, Any], start: int, stop: int, key: str) -> Iterator[Frames]:
    return pictures(data[key], key, start, stop)
