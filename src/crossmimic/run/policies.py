"""Load policies. This needs no simulator and no training data."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

import torch
from pydantic import BaseModel

from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath
from crossmimic.core.types import Policy
from crossmimic.nn.chunk_policy import ChunkPolicy, ChunkSpec
from crossmimic.nn.designs import build_policy
from crossmimic.nn.pixel_policy import SENSING, PixelPolicy, PixelSpec
from crossmimic.nn.state_policy import StatePolicy, StateSpec
from crossmimic.nn.weights import Damaged, read_tensors
from crossmimic.run.folder import Run

_KINDS: Mapping[str, tuple[Any, type[BaseModel]]] = {
    PixelPolicy.observes: (PixelPolicy, PixelSpec),
    SENSING: (PixelPolicy, PixelSpec),
    StatePolicy.observes: (StatePolicy, StateSpec),
    ChunkPolicy.observes: (build_policy, ChunkSpec),
}


def load_policy(run: StrPath) -> Policy:
    """The run's latest policy, on the CPU.

    Call `reset()` when an episode begins, then `act(observation)` once per control step. An
    imitation policy takes an RGB frame of any size or, with sensors, a dictionary of them and
    `pixels`; a co-trained one a dictionary of a frame and proprioception; an expert the state as
    one vector.
    """
    file = Run.open(run).policy_path
    if not file.exists():
        raise UserError(f"{run} has saved no policy yet. Wait, or run `crossmimic resume` on it.")
    return read_policy(file)


def read_policy(file: Path) -> Policy:
    weights, metadata = read_tensors(file)
    try:
        # Building the networks draws weights, which must not disturb the caller's random numbers.
        with torch.random.fork_rng([]):
            build, spec_class = _KINDS[metadata["observes"]]
            policy = build(spec_class.model_validate_json(metadata["spec"]))
        policy.load_state_dict(weights)
    except (ValueError, KeyError, TypeError, RuntimeError) as error:
        raise Damaged(file, error) from error
    return cast(Policy, policy)
