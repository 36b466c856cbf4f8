"""The videos as the learner perceives them."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from crossmimic.core.errors import UserError
from crossmimic.core.types import Tree
from crossmimic.data import planes, video
from crossmimic.data.replay import Replay
from crossmimic.imitation.settings import ImitationSettings
from crossmimic.nn.perception import PERCEPTIONS, Perception
from crossmimic.run import console

MAX_BYTES = 4 * 2**30
"""Of all videos together, as they are stored: 4 million frames of events at 64 pixels."""

_CHUNK_FRAMES = 256


def read_demonstrations(files: list[Path], rate: float, settings: ImitationSettings) -> Tree:
    """Resample the videos to `rate` and perceive them, as the snapshot of a replay."""
    perception = PERCEPTIONS[settings.perception](settings)
    row_bytes = perception.channels * settings.size**2 * perception.bits // 8
    least = settings.stack + settings.horizon
    episodes, count = [], 0
    with console.progress_bar("Reading videos", len(files)) as show:
        for file in files:
            rows = []
            for row in _perceive(file, rate, settings.size, perception):
                rows.append(row)
                count += 1
                if count * row_bytes > MAX_BYTES:
                    raise UserError(
                        f"The videos pass the limit of {MAX_BYTES // row_bytes} frames at {file}. "
                        "Use fewer or shorter ones."
                    )
            if len(rows) < least:
                raise UserError(
                    f"{file} is too short: it gives {len(rows)} frames at {rate:g} a second, and "
                    f"learning needs {least} ({least / rate:.2g} s). Remove it, or film longer."
                )
            episodes.append(rows)
            show(len(episodes))

    replay = Replay(count)
    for rows in episodes:
        for age, row in enumerate(rows):
            replay.add({"planes": row}, first=age == 0)
    return replay.snapshot()


def _perceive(
    file: Path, rate: float, size: int, perception: Perception
) -> Iterator[planes.Packed]:
    frames, before = video.resample(file, rate, size), None
    while chunk := list(itertools.islice(frames, _CHUNK_FRAMES)):
        pictures = np.stack([chunk[0] if before is None else before, *chunk])
        yield from planes.pack(perception(torch.from_numpy(pictures)).numpy(), perception.bits)
        before = chunk[-1]
