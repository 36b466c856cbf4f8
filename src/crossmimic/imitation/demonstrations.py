"""The videos as the learner perceives them."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from crossmimic.core.errors import UserError
from crossmimic.core.types import Tree
from crossmimic.data import planes, video
from crossmimic.data.replay import Replay, Windows
from crossmimic.imitation.settings import ImitationSettings
from crossmimic.nn.perception import PERCEPTIONS, Perception
from crossmimic.run import console

MAX_BYTES = 4 * 2**30
"""Of all videos together, as they are stored: 4 million frames of events at 64 pixels."""

_CHUNK_FRAMES = 256


class Demonstrations:
    """Draws transitions from what `read_demonstrations` returned."""

    def __init__(self, snapshot: Tree, settings: ImitationSettings) -> None:
        self._settings = settings
        self.replay = Replay(int(snapshot["added"]), settings.stack, settings.device)
        self.replay.restore(snapshot)
        age = self.replay.ages
        early = age[:-1] * settings.action_repeat < settings.start_steps
        self._early_rows = np.flatnonzero(early & (age[1:] > 0))

    def sample(self, step: int, random: np.random.Generator) -> Windows:
        # How the expert gets going is a sliver of its videos, and what a beginner needs first.
        # The share must fade: once it outweighs the learner's own starts, it rewards falling over.
        settings = self._settings
        share = settings.start_share * max(1 - step / settings.start_fade_steps, 0)
        early = round(share * settings.expert_batch)
        anywhere = self.replay.draw(settings.expert_batch - early, random)
        starts = np.concatenate([random.choice(self._early_rows, early), anywhere])
        return self.replay.windows(starts, settings.horizon)

    def event_share(self) -> float:
        """The share of pixels that fire, over some frames from all along the videos."""
        rows = np.linspace(0, len(self.replay) - 1, 500).astype(np.int64)[:, None]
        unshifted = np.zeros((len(rows), 2), np.int64)
        events = planes.unpack(self.replay.take("planes", rows), 2, unshifted, 1)
        return float(events.ne(0).float().mean())


def read_demonstrations(files: list[Path], rate: float, settings: ImitationSettings) -> Tree:
    """Resample the videos to `rate` and perceive them, as the snapshot of a replay."""
    perception = PERCEPTIONS[settings.perception](settings)
    row_bytes = perception.channels * settings.size**2 * perception.bits // 8
    least = settings.stack + settings.horizon
    episodes, count = [], 0
    with console.progress_bar("Reading videos", len(files)) as show:
        for file in files:
            rows = []
            for row in _perceive(file, rate, settings, perception):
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
        replay.add({"planes": np.stack(rows)})
        rows.clear()
    return replay.snapshot()


def _perceive(
    file: Path, rate: float, settings: ImitationSettings, perception: Perception
) -> Iterator[planes.Packed]:
    frames, before = video.resample(file, rate, settings.size), None
    while chunk := list(itertools.islice(frames, _CHUNK_FRAMES)):
        pictures = np.stack([chunk[0] if before is None else before, *chunk])
        seen = perception(torch.from_numpy(pictures).to(settings.device))
        yield from planes.pack(seen.cpu().numpy(), perception.bits)
        before = chunk[-1]
