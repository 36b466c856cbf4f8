"""The videos as the learner perceives them."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from crossmimic.core.errors import UserError
from crossmimic.core.types import Tree
from crossmimic.data import planes
from crossmimic.data.footage import Picture, read_footage
from crossmimic.data.replay import Replay, Windows
from crossmimic.imitation.settings import ImitationSettings
from crossmimic.nn.perception import PERCEPTIONS
from crossmimic.run import console
from crossmimic.run.watching import watch

MAX_BYTES = 4 * 2**30
"""Of all videos together, as they are stored: 4 million frames of events at 64 pixels."""


class Demonstrations:
    """Draws transitions from what `read_demonstrations` returned."""

    def __init__(self, snapshot: Tree, settings: ImitationSettings) -> None:
        self._settings = settings
        self.replay = restored(snapshot, settings)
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


def restored(snapshot: Tree, settings: ImitationSettings) -> Replay:
    replay = Replay(int(snapshot["added"]), settings.stack, settings.device)
    replay.restore(snapshot)
    return replay


def read_demonstrations(files: list[Path], rate: float, settings: ImitationSettings) -> Tree:
    """Resample the files to `rate` and perceive them, as the snapshot of a replay."""
    warnings: list[str] = []
    clips = ((file, read_footage(file, rate, settings.size, settings, warnings)) for file in files)
    snapshot = perceived(clips, len(files), settings, least=settings.stack + settings.horizon)
    for warning in warnings:
        console.warn(warning)
    return snapshot


def perceived(
    clips: Iterable[tuple[object, Iterable[Picture]]],
    count: int,
    settings: ImitationSettings,
    least: int,
) -> Tree:
    """`count` clips by name, each of at `least` so many pictures, as the snapshot of a replay."""
    perception = PERCEPTIONS[settings.perception]
    most = MAX_BYTES // (perception.channels * settings.size**2 * perception.bits // 8)
    episodes, total = [], 0
    with console.progress_bar("Reading videos", count) as show:
        for name, pictures in clips:
            chunks = []
            for seen in watch(pictures, settings, settings.device):
                chunks.append(planes.pack(seen, perception.bits))
                if (total := total + len(seen)) > most:
                    raise UserError(
                        f"The videos pass the limit of {most} frames at {name}. "
                        "Use fewer or shorter ones."
                    )
            if (length := sum(map(len, chunks))) < least:
                raise UserError(
                    f"{name} is too short: it gives {length} of the learner's decisions, and "
                    f"learning needs {least}. Remove it, film longer, or check --trim and --speed."
                )
            episodes.append(chunks)
            show(len(episodes))

    replay = Replay(total)
    for chunks in episodes:
        replay.add({"planes": np.concatenate(chunks)})
        chunks.clear()
    return replay.snapshot()
