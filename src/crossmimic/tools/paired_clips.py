"""For `overlay`: what each time in a hand's video is paired with, and what is made of it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crossmimic.algorithms.egobridge.from_hands.arm import Array
from crossmimic.algorithms.egobridge.from_hands.retargeting import Retargeting
from crossmimic.core.errors import UserError
from crossmimic.core.types import Frames
from crossmimic.report.overlay import draw


@dataclass(frozen=True)
class PairedClip:
    title: str
    seconds: float
    frames: Sequence[Frames]
    path: Array
    """The gripper's, as the recovered camera sees it."""
    times: Array
    steps: Array
    """The step that is paired with each of those times in the hand's video."""

    def pictures(self, times: Iterable[float]) -> Iterator[Frames]:
        for step in np.interp([*times], self.times, self.steps).astype(int):
            step = min(step, len(self.path) - 1)
            yield draw(self.frames[step], {"right": self.path[step:]}, f"{self.title}, step {step}")


def paired_clips(hands: Retargeting, file: Path, seconds: float) -> list[PairedClip]:
    """The robot's first episode, and that episode as the first attempt in `file` changes it."""
    match = next((each for each in hands.matches if each.attempt.file == file), None)
    if match is None:
        raise UserError(f"No attempt in {file} is used. Choose another --episode.")
    episode, steps, camera = hands.episodes[0], hands.moments.steps[0], hands.camera
    replay = hands.replay(match, 0, np.random.default_rng(0))
    times = np.interp(match.rows, np.arange(len(match.attempt.times)), match.attempt.times)
    sides = (
        ("recorded", [*episode.frames], episode.places, steps),
        (
            "retargeted",
            [*hands.frames(match, 0, replay)],
            replay.path,
            replay.rows.searchsorted(steps),
        ),
    )
    return [
        PairedClip(title, seconds, frames, camera.project(places) / camera.size, times, rows)
        for title, frames, places, rows in sides
    ]
