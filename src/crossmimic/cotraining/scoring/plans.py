"""What a policy plans at recorded moments, with their own pictures and with wrong ones."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from crossmimic.core.errors import UserError
from crossmimic.core.types import Vector
from crossmimic.cotraining.demonstrations import Demonstrations
from crossmimic.cotraining.scoring.windows import Indices, window_steps
from crossmimic.data.observations import observations
from crossmimic.nn.chunk_policy import ChunkPolicy
from crossmimic.run import console
from crossmimic.run.verdict import POLICY, WRONG_PICTURE

# Moments whose pictures are kept, to be shown at other moments.
_KEPT = 16

Moments = list[tuple[Demonstrations, int, Indices]]
"""Episodes, each with some of its steps."""


@dataclass(frozen=True)
class Plans:
    answered: list[int]
    """The moments that the policy did not refuse."""
    chunks: dict[str, Vector]
    """(answered, steps, components)."""
    refusals: Counter[str]


def plan_all(policy: ChunkPolicy, moments: Moments) -> Plans:
    total, cameras = sum(len(steps) for *_, steps in moments), policy.spec.inputs.cameras
    own, unseen, pictures, refusals = [], {}, {}, Counter[str]()
    with console.progress_bar("Scoring", total) as show:
        for moment, observation in enumerate(_observations(policy, moments)):
            show(moment + 1)
            try:
                own.append(_plan(policy, observation, moment))
            except UserError as error:
                refusals[str(error)] += 1
                continue
            shown = {key: observation.pop(key) for key in cameras}
            if len(unseen) % math.ceil(total / _KEPT) == 0:
                pictures[moment] = shown
            unseen[moment] = observation
    if not own:
        raise UserError(f"The policy refuses every observation. {next(iter(refusals))}")
    chunks = {POLICY: np.stack(own)}
    if len(pictures) > 1:
        draw, wrong = np.random.default_rng(0), []
        for moment, observation in unseen.items():
            other = draw.choice([each for each in pictures if each != moment])
            wrong.append(_plan(policy, observation | pictures[other], moment))
        chunks[WRONG_PICTURE] = np.stack(wrong)
    return Plans([*unseen], chunks, refusals)


def _observations(policy: ChunkPolicy, moments: Moments) -> Iterator[dict[str, Any]]:
    inputs = policy.spec.inputs
    for source, index, steps in moments:
        # As in training, cameras go by their role, since datasets may name them differently.
        own = (*source.cameras[: 1 + len(inputs.wrists)], *filter(None, [inputs.mask]))
        cameras = dict(zip(inputs.cameras, own, strict=True))
        yield from observations(source.dataset, index, steps.tolist(), cameras, inputs.state)


def _plan(policy: ChunkPolicy, observation: dict[str, Any], seed: int) -> Vector:
    """A moment always gets the same noise, so that two plans differ only by their pictures."""
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        return policy.plan(observation)[: window_steps(policy.rig)]
