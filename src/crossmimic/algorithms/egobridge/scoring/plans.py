"""What a policy plans at recorded moments, with their own pictures and with wrong ones."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from crossmimic.algorithms.egobridge.data.demonstrations import Demonstrations
from crossmimic.algorithms.egobridge.scoring.matching import observed
from crossmimic.algorithms.egobridge.scoring.recorded import Indices, scored_steps
from crossmimic.core.errors import UserError
from crossmimic.core.types import Vector
from crossmimic.models.chunk_policy import ChunkPolicy
from crossmimic.training import console
from crossmimic.training.verdict import POLICY, WRONG_PICTURE

# ChunkStarts whose pictures are kept, to be shown at other moments.
_KEPT = 16

ChunkStarts = list[tuple[Demonstrations, int, Indices]]
"""Episodes, each with some of its steps."""


@dataclass(frozen=True)
class Plans:
    answered: list[int]
    """The moments that the policy did not refuse."""
    chunks: dict[str, Vector]
    """(answered, steps, components)."""
    refusals: Counter[str]


def plan_all(policy: ChunkPolicy, moments: ChunkStarts) -> Plans:
    total, cameras = sum(len(steps) for *_, steps in moments), policy.spec.inputs.cameras
    observations = (it for each, i, at in moments for it in observed(policy, each, i, at.tolist()))
    blind: dict[int, dict[str, Any]] = {}
    own, pictures, refusals = [], {}, Counter[str]()
    with console.progress_bar("Scoring", total) as show:
        for moment, observation in enumerate(observations):
            show(moment + 1)
            try:
                own.append(_plan(policy, observation, moment))
            except UserError as error:
                refusals[str(error)] += 1
                continue
            shown = {key: observation.pop(key) for key in cameras}
            if len(blind) % math.ceil(total / _KEPT) == 0:
                pictures[moment] = shown
            blind[moment] = observation
    if not own:
        raise UserError(f"The policy refuses every observation. {next(iter(refusals))}")
    chunks = {POLICY: np.stack(own)}
    if len(pictures) > 1:
        draw, wrong = np.random.default_rng(0), []
        for moment, observation in blind.items():
            other = draw.choice([each for each in pictures if each != moment])
            wrong.append(_plan(policy, observation | pictures[int(other)], moment))
        chunks[WRONG_PICTURE] = np.stack(wrong)
    return Plans([*blind], chunks, refusals)


def _plan(policy: ChunkPolicy, observation: dict[str, Any], seed: int) -> Vector:
    """A moment always gets the same noise, so that two plans differ only by their pictures."""
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        return policy.plan(observation)[: scored_steps(policy.rig)]
