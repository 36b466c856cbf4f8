"""The stacks of frames that a learner's parts ask for, drawn from its replay and its footage."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np
from torch import Tensor

from crossmimic.algorithms.eb_laifo.augmentation import augment_
from crossmimic.algorithms.eb_laifo.config import ImitationSettings
from crossmimic.data import packed_frames
from crossmimic.data.replay import Replay, Rows
from crossmimic.models.pixel_policy import PixelPolicy

Source = Literal["learner", "videos", "learner_prior", "video_prior"]

PRIORS: tuple[Source, ...] = "learner_prior", "video_prior"
"""These show behaviour that is not the expert's, in each side's look."""

View = Literal["plain", "shifted", "augmented"]


class Stream(NamedTuple):
    """The first `batch` of the transitions that an update draws from `source`."""

    source: Source
    batch: int
    view: View
    ends: int = 2
    """1 leaves out each transition's last observation."""


def varied(augmented: bool) -> View:
    """As published, an augmentation takes the place of the random shift."""
    return "augmented" if augmented else "shifted"


def gather(
    streams: Mapping[str, Stream],
    drawn: Mapping[Source, tuple[Replay, Rows]],
    policy: PixelPolicy,
    settings: ImitationSettings,
    random: np.random.Generator,
) -> dict[str, Tensor]:
    """Each stream as (ends, batch, ...), in the encoder's patches."""
    gathered = {}
    for name, stream in streams.items():
        replay, rows = drawn[stream.source]
        rows = rows[: stream.ends, : stream.batch]
        packed = replay.take("planes", replay.with_history(rows.ravel()))
        if stream.view == "augmented":
            for end in packed.chunk(stream.ends):
                augment_(end, settings, random)
        reach = settings.random_shift if stream.view == "shifted" else 0
        shifts = random.integers(-reach, reach, (rows.size, 2), endpoint=True)
        stacks = packed_frames.unpack(packed, policy.perception.bits, shifts, policy.encoder.patch)
        gathered[name] = stacks.view(*rows.shape, *stacks.shape[1:])
    return gathered
