"""Learn on the robot's data to tell its motion from events, and read the same from videos."""

import itertools
from collections.abc import Iterable

import numpy as np
import torch
from scipy import linalg
from torch import Tensor
from torch.nn import functional

from crossmimic.algorithms.egobridge.from_video.frame_stacks import (
    THRESHOLD,
    FrameStacks,
    at_working_size,
)
from crossmimic.algorithms.egobridge.from_video.motion_reader import (
    AROUND,
    MotionReader,
    colour_changes,
)
from crossmimic.core.types import Frames
from crossmimic.data.chunks import ChunkDataset
from crossmimic.training import console

_BATCH, _LEARNING_RATE = 32, 6e-3
# An action is fitted to the readings of this many ticks before it, and as many after.
_LEAD = 3
MARGIN = AROUND + _LEAD
"""The ticks that it needs on either side of a moment."""
_FITTED_SAMPLES, _RIDGE = 600, 1e-4
# How hard a doubtful reading is drawn to its neighbours.
_STIFFNESS = 0.01


class Labeller:
    """A label is the robot's state and then its action."""

    def __init__(
        self, robot: ChunkDataset, moments: FrameStacks, updates: int, device: str
    ) -> None:
        self._robot, self._moments, self._device = robot, moments, device
        truth = self._truth(robot.spread(10_000))
        self._centre = truth.nanmean(0).nan_to_num()
        self._scale = (truth - self._centre).nan_to_num().std(0, correction=0) + 1e-6
        self._reader = MotionReader(len(self._centre)).to(device)
        self._train(moments.rows, updates)
        self._fit(moments.rows[torch.randperm(len(moments.rows))[:_FITTED_SAMPLES]])

    def __call__(self, frames: Iterable[Frames]) -> tuple[Tensor, Tensor]:
        """For a frame per tick: the labels, and a confidence from 0 to 1 in each."""
        pairs = (torch.from_numpy(np.stack(pair)) for pair in itertools.pairwise(frames))
        changes = torch.cat([colour_changes(at_working_size(pair)) for pair in pairs])
        around = functional.pad(changes, (0, 0, 0, 0, AROUND, AROUND)).unfold(0, 2 * AROUND, 1)
        readings, doubts = self._read(around.movedim(-1, 1))
        confidence = (self._usual_doubt / doubts).clamp(max=1).square()
        readings = _mended(readings, confidence)
        nearby = torch.arange(len(readings))[:, None] + torch.arange(-_LEAD, _LEAD + 1)
        labels = readings[nearby.clamp(0, len(readings) - 1)].flatten(1) @ self._filter
        return labels * self._scale + self._centre, confidence

    def _truth(self, rows: Tensor) -> Tensor:
        state, actions = self._robot.columns(rows, "state", "actions")
        return torch.cat([state, actions[:, 0]], 1)

    def _wanted(self, rows: Tensor) -> Tensor:
        return ((self._truth(rows) - self._centre) / self._scale).nan_to_num()

    def _changes(self, rows: Tensor, margin: int) -> Tensor:
        return colour_changes(self._moments.around(rows, margin))

    def _train(self, moments: Tensor, updates: int) -> None:
        adam = torch.optim.AdamW(self._reader.parameters(), _LEARNING_RATE)
        with console.progress_bar("Learning to tell motion", updates) as show:
            for update in range(updates):
                rows = moments[torch.randint(len(moments), (_BATCH,))]
                readings, doubts = self._reader(_varied(self._changes(rows, AROUND), self._device))
                errors = (readings - self._wanted(rows).to(self._device)).abs().mean(1)
                # The likelihood of the errors, were they Laplace's.
                surprise = errors.detach() / doubts.exp() + doubts
                adam.zero_grad()
                (errors + surprise).mean().backward()
                adam.param_groups[0]["lr"] = _LEARNING_RATE * min(2 - 2 * update / updates, 1)
                adam.step()
                show(update + 1)

    def _fit(self, moments: Tensor) -> None:
        """An action leads the motion that it causes, by a lag that a linear filter can undo."""
        spans = (self._changes(rows, MARGIN) for rows in moments.split(_BATCH))
        around = (each.unfold(1, 2 * AROUND, 1).movedim(-1, 2).flatten(0, 1) for each in spans)
        readings, doubts = map(torch.cat, zip(*map(self._read, around), strict=True))
        self._usual_doubt = doubts.quantile(0.75)
        given, wanted = readings.view(len(moments), -1).double(), self._wanted(moments).double()
        spread = given.T @ given + _RIDGE * len(given) * torch.eye(given.shape[1])
        self._filter = torch.linalg.solve(spread, given.T @ wanted).float()

    @torch.no_grad()
    def _read(self, changes: Tensor) -> tuple[Tensor, Tensor]:
        blocks = ((each.to(self._device) >= THRESHOLD).float() for each in changes.split(_BATCH))
        readings, doubts = map(torch.cat, zip(*map(self._reader, blocks), strict=True))
        return readings.cpu(), doubts.exp().cpu()


def _varied(changes: Tensor, device: str) -> Tensor:
    """The threshold varies, and with it how thick a moving edge looks."""
    thresholds = torch.randint(THRESHOLD // 2, 3 * THRESHOLD, (len(changes), 1, 1, 1))
    return (changes >= thresholds.to(torch.uint8)).to(device).float()


def _mended(readings: Tensor, confidence: Tensor) -> Tensor:
    """The path nearest to the sure readings. A still body fires no events, and stays in place."""
    bands = np.zeros((2, len(readings)))
    weights = confidence.double().numpy() ** 2 + 1e-6
    bands[0, 1:] = -_STIFFNESS
    bands[1] = weights + 2 * _STIFFNESS
    bands[1, [0, -1]] -= _STIFFNESS
    return torch.from_numpy(
        linalg.solveh_banded(bands, weights[:, None] * readings.numpy())
    ).float()
