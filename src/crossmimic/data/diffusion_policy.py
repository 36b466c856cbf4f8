"""Diffusion Policy's replay buffers: zarr arrays of all steps, and where the episodes end."""

from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from crossmimic.core.errors import UserError
from crossmimic.core.types import Body, Episode, unnamed
from crossmimic.data.dataset import MAX_EPISODE_BYTES, Dataset

# The files store no rate. This is that of PushT, simulated and real.
_FPS = 10.0
_PUSHT = Body("", ("x", "y"), ("x", "y"), view_width=512)
_PROPRIOCEPTION = ("agent_pos", "robot_eef_pose", "state")


def open_replay(path: Path) -> Dataset:
    try:
        store = zarr.open_group(path, mode="r")
        arrays = {key: each for key, each in store.members(1) if isinstance(each, zarr.Array)}
        ends, actions = np.asarray(arrays["meta/episode_ends"], np.int64), arrays["data/action"]
    except (KeyError, ValueError, OSError, RuntimeError) as error:
        raise UserError(
            f"{path} is not a Diffusion Policy zarr with data/action and meta/episode_ends "
            f"({type(error).__name__}: {error}). Check the path, or copy it again."
        ) from error
    data = {key.removeprefix("data/"): each for key, each in arrays.items() if key[:5] == "data/"}
    cameras = {key: each for key, each in sorted(data.items()) if each.shape[3:] == (3,)}
    state = next((key for key in _PROPRIOCEPTION if key in data), None)
    used = {**cameras, **{key: data[key] for key in ("action", state) if key}}
    lengths = np.diff(ends, prepend=0)
    if (lengths < 1).any() or any(each.shape[0] < lengths.sum() for each in used.values()):
        raise UserError(f"{path}: meta/episode_ends does not fit the arrays in data/. Mend it.")
    if any(each.ndim != 2 for key, each in used.items() if key not in cameras):
        raise UserError(f"{path}: actions and state must be (steps, components). Reshape them.")

    state_dim = data[state].shape[1] if state else 0
    # PushT's state goes on with the block's pose, which no robot could know.
    is_pusht = (state, state_dim, actions.shape[1]) == ("state", 5, 2)
    body = _PUSHT if is_pusht else Body("", unnamed(actions.shape[1]), unnamed(state_dim))
    warnings = [
        f"{path}: data/{key} lacks {missing} of its {each.nchunks} chunks, which read as "
        f"{each.fill_value}. Unless they are meant to, copy it again."
        for key, each in used.items()
        if (missing := each.nchunks - each.nchunks_initialized)
    ]
    if state == "state" and not is_pusht:
        warnings.append(
            f"{path}: a policy reads all of data/state. If a robot cannot sense all of it, store "
            "the part that it can as data/agent_pos."
        )
    return Dataset(
        path,
        "diffusion-policy",
        [
            partial(_read, path, used, state, body, index, slice(end - length, end))
            for index, (end, length) in enumerate(zip(ends, lengths, strict=True))
        ],
        lengths.tolist(),
        _FPS,
        {key: (each.shape[1], each.shape[2]) for key, each in cameras.items()},
        state,
        body,
        warnings,
    )


def _read(
    path: Path,
    arrays: dict[str, Any],
    state: str | None,
    body: Body,
    index: int,
    steps: slice,
    cameras: Collection[str],
) -> Episode:
    arrays = {key: each for key, each in arrays.items() if key in ("action", state, *cameras)}
    length, where = steps.stop - steps.start, f"{path}, episode {index}"
    if sum(each.nbytes / each.shape[0] for each in arrays.values()) * length > MAX_EPISODE_BYTES:
        raise UserError(f"{where} is larger than 4 GiB. Split it, or scale it down.")
    try:
        values = {key: each[steps] for key, each in arrays.items()}
    except (ValueError, RuntimeError) as error:
        raise UserError(f"{where} is damaged ({error}). Copy it again.") from error
    actions = values.pop("action").astype(np.float32)
    for key, each in values.items():
        if key == state:
            values[key] = each[:, : len(body.state_names)].astype(np.float32)
        elif each.dtype != np.uint8:
            if not (each.min() >= 0 and each.max() <= 255) or 0 < each.max() <= 1:
                raise UserError(
                    f"{where}: {key} runs from {each.min():g} to {each.max():g}. "
                    "Store pictures as numbers from 0 to 255."
                )
            values[key] = each.round().astype(np.uint8)
    return Episode(np.arange(length) / _FPS, values, actions, action_names=body.action_names)
