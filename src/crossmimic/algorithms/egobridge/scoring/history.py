"""What a run has trained on. It is kept in the run, and knows an episode by its content."""

import hashlib
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray

from crossmimic.algorithms.egobridge.data.demonstrations import Demonstrations
from crossmimic.algorithms.egobridge.data.domains import Member, hold_out
from crossmimic.algorithms.egobridge.scoring.recorded import (
    RecordedChunks,
    chunk_starts,
    scored_steps,
)
from crossmimic.core.pictures import fit
from crossmimic.core.types import Vector
from crossmimic.data.conversion import complete
from crossmimic.data.dataset import Dataset
from crossmimic.models.chunk_policy import ChunkPolicy
from crossmimic.training.folder import Run

_NAME = "history"
_MAX_CHUNKS = 40_000
_THUMBNAIL = 16
# Compressing a picture again changes no pixel of its thumbnail by more levels than this.
_SAME_PICTURE = 6


@dataclass(frozen=True)
class History:
    digests: NDArray[np.int64]
    """Of each episode's state and actions."""
    thumbnails: Vector
    """Of each one's first picture, where the digest does not tell it from others. Else NaN."""
    training: RecordedChunks
    """The target's chunks, for the guesses."""

    @classmethod
    def gather(
        cls,
        run: Run,
        policy: ChunkPolicy,
        targets: Sequence[Demonstrations],
        sources: Sequence[Demonstrations] = (),
    ) -> Self:
        trained, held = split(run, policy, targets)
        used = [*trained, *(replace(each, dataset=_pictured(each)) for each in sources)]
        episodes = [(each, index) for each in (*used, *held) for index in range(len(each.dataset))]
        digests = [_digest(each.dataset, index) for each, index in episodes]
        counts, count = Counter(digests), sum(len(each.dataset) for each in used)
        thumbnails = np.full((count, _THUMBNAIL, _THUMBNAIL, 3), np.nan, np.float32)
        for row, (each, index) in enumerate(episodes[:count]):
            if counts[digests[row]] > 1:
                thumbnails[row] = _thumbnail(each, index)
        stride = math.ceil(sum(sum(each.dataset.lengths) for each in trained) / _MAX_CHUNKS)
        chunks = [
            (each.dataset, index, chunk_starts(each.dataset, index, policy.rig, stride))
            for each in trained
            for index in range(len(each.dataset))
        ]
        training = RecordedChunks.read(chunks, scored_steps(policy.rig), policy.rig.spec.fps)
        return cls(np.array(digests[:count]), thumbnails, training)

    @classmethod
    def of(cls, run: Run) -> Self | None:
        if not run.has_tensors(_NAME):
            return None
        stored = {name: each.numpy() for name, each in run.tensors(_NAME).items()}
        return cls(stored.pop("digests"), stored.pop("thumbnails"), RecordedChunks(**stored))

    def save(self, run: Run) -> None:
        arrays = {"digests": self.digests, "thumbnails": self.thumbnails, **vars(self.training)}
        run.save_tensors(_NAME, {name: torch.from_numpy(each) for name, each in arrays.items()})

    def after(self, earlier: "History") -> Self:
        """With the episodes of the run that this one started from."""
        return replace(
            self,
            digests=np.concatenate([self.digests, earlier.digests]),
            thumbnails=np.concatenate([self.thumbnails, earlier.thumbnails]),
        )

    def includes(self, source: Demonstrations, index: int) -> bool:
        alike = self.thumbnails[self.digests == _digest(source.dataset, index)]
        if not len(alike) or np.isnan(alike).any():
            return bool(len(alike))
        return bool(abs(alike - _thumbnail(source, index)).max((1, 2, 3)).min() <= _SAME_PICTURE)


def split(
    run: Run, policy: ChunkPolicy, targets: Sequence[Demonstrations]
) -> tuple[list[Demonstrations], list[Demonstrations]]:
    """The targets' episodes that the run trains on, and those that it holds out."""
    cameras = 1 + len(policy.spec.inputs.wrists)
    members = [
        Member(replace(each, dataset=_pictured(each, cameras)), policy.rig) for each in targets
    ]
    share = 0 if run.config.env else run.config.settings["held_out"]
    trained, held = hold_out(members, share, policy.spec.inputs.tasks)
    return [each.source for each in trained], [each.source for each in held]


def _pictured(source: Demonstrations, cameras: int = 1) -> Dataset:
    return complete(source.dataset, source.cameras[:cameras])


def _digest(dataset: Dataset, index: int) -> int:
    """In single precision, which is all that a converted copy keeps."""
    numbers = np.concatenate(dataset.vectors(index, dataset.numbers(index)), 1, dtype=np.float32)
    return int.from_bytes(hashlib.sha256(numbers.tobytes()).digest()[:8], signed=True)


def _thumbnail(source: Demonstrations, index: int) -> Vector:
    first = next(source.dataset.frames(index, source.cameras[0]))
    return fit(first, _THUMBNAIL, whole=True).astype(np.float32)
