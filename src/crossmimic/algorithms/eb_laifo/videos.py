"""The videos as the learner perceives them."""

import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import torch

from crossmimic.algorithms.eb_laifo.config import ImitationSettings
from crossmimic.core.errors import UserError
from crossmimic.core.types import Tree
from crossmimic.data import packed_frames
from crossmimic.data.footage import Footage
from crossmimic.data.framing import Picture
from crossmimic.data.replay import Replay, Rows, Transitions
from crossmimic.models.perception import PERCEPTIONS
from crossmimic.training import console
from crossmimic.training.watching import watch

MAX_BYTES = 4 * 2**30
"""Of all videos together, as they are stored: 4 million frames of events at 64 pixels."""
START_STEPS = 80
"""Control steps that count as a video's start."""


class ExpertVideos:
    """B_E. Draws transitions from what `read_videos` returned."""

    def __init__(self, snapshot: Tree, settings: ImitationSettings) -> None:
        self._settings = settings
        self.replay = restored(snapshot, settings)
        age = self.replay.ages
        self.resumes: Rows = np.asarray(snapshot.get("resumes", []), np.int64)
        """The rows at which a video goes on after a gap, which are no starts of the task."""
        early = age * settings.action_repeat < START_STEPS
        early &= ~np.isin(np.arange(len(age)) - age, self.resumes)
        self._early_rows = np.flatnonzero(early[:-1] & (age[1:] > 0))
        self.starts: Rows = np.setdiff1d(np.flatnonzero(age == 0), self.resumes)
        self.usual_length = float(np.median(np.diff(self.starts, append=len(age))))
        """Of a video, in decisions."""

    def sample(self, step: int, random: np.random.Generator) -> Transitions:
        # Ours: how the expert gets going is a sliver of its videos, yet a beginner's first need.
        # The share must fade: once it outweighs the learner's own starts, it rewards falling over.
        settings = self._settings
        share = settings.start_share * max(1 - step / settings.start_fade_steps, 0)
        early = round(share * settings.expert_batch)
        anywhere = self.replay.draw(settings.expert_batch - early, random)
        starts = np.concatenate([random.choice(self._early_rows, early), anywhere])
        return self.replay.transitions(starts, settings.n_step)

    def event_share(self) -> float:
        """The share of pixels that fire, over some frames from all along the videos."""
        rows = np.linspace(0, len(self.replay) - 1, 500).astype(np.int64)[:, None]
        events = packed_frames.unpacked(self.replay.take("planes", rows), 2)
        return float(events.ne(0).float().mean())


def restored(snapshot: Tree, settings: ImitationSettings) -> Replay:
    replay = Replay(int(snapshot["added"]), settings.stack, settings.device)
    replay.restore(snapshot)
    return replay


def read_videos(files: Sequence[Path], footage: Footage, settings: ImitationSettings) -> Tree:
    """Perceive these files of the footage, as the snapshot of a replay."""
    clips = ((file, footage.stretches(file)) for file in files)
    return perceived(clips, len(files), settings, least=settings.stack + settings.n_step)


def perceived(
    clips: Iterable[tuple[object, Iterable[Iterable[Picture]]]],
    count: int,
    settings: ImitationSettings,
    least: int,
) -> Tree:
    """`count` clips by name, as the snapshot of a replay.

    A clip comes in unbroken stretches. Each of at least `least` pictures becomes an episode.
    """
    most = MAX_BYTES // frame_bytes(settings)
    episodes, resumes, total = [], [], 0
    with console.progress_bar("Reading videos", count) as show:
        for done, (name, stretches) in enumerate(clips, 1):
            start, lengths = total, []
            for pictures in stretches:
                chunks = packed(itertools.islice(pictures, most - total + 1), settings)
                lengths.append(length := sum(map(len, chunks)))
                if total + length > most:
                    raise UserError(
                        f"The videos pass the limit of {most} frames at {name}. "
                        "Use fewer or shorter ones."
                    )
                if length >= least:
                    resumes += [total] if total > start else []
                    episodes.append(chunks)
                    total += length
            if total == start:
                raise UserError(
                    f"{name} is too short: it gives {max(lengths, default=0)} of the learner's "
                    f"decisions without a gap, and learning needs {least}. Remove it, film "
                    "longer, or check --trim and --speed."
                )
            if len(lengths) > 1:
                console.warn(f"{name} has lost frames, and is learned in {len(lengths)} parts.")
            show(done)

    replay = Replay(total)
    for chunks in episodes:
        replay.add({"planes": np.concatenate(chunks)})
        chunks.clear()
    return replay.snapshot() | ({"resumes": torch.tensor(resumes)} if resumes else {})


def frame_bytes(settings: ImitationSettings) -> int:
    """Of one frame in a replay."""
    perception = PERCEPTIONS[settings.perception]
    return perception.channels * settings.size**2 * perception.bits // 8


def packed(pictures: Iterable[Picture], settings: ImitationSettings) -> list[packed_frames.Packed]:
    bits = PERCEPTIONS[settings.perception].bits
    return [packed_frames.pack(seen, bits) for seen in watch(pictures, settings, settings.device)]
