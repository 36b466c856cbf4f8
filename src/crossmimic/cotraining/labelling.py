"""Learn on the robot's data to tell its motion from events, and read the same from videos."""

import itertools
from collections.abc import Iterable

import numpy as np
import torch
from scipy import linalg
from torch import Tensor
from torch.nn import functional

from crossmimic.core.errors import UserError
from crossmimic.core.types import Frames
from crossmimic.data.windows import Windows
from crossmimic.nn.motion_reader import AROUND, MotionReader, colour_changes
from crossmimic.run import console

_BATCH, _LEARNING_RATE = 32, 6e-3
# In levels of 255. Training varies it, and with it how thick a moving edge looks.
_THRESHOLD = 32
# An action is fitted to the readings of this many ticks before it, and as many after.
_LEAD = 3
_FITTED_SAMPLES, _RIDGE = 600, 1e-4
# How hard a doubtful reading is drawn to its neighbours.
_STIFFNESS = 0.01
# How much a swaying camera's affine map typically changes in a tick. The picture is 2 wide.
_SWAY = (0.006, 0.006, 0.015)


class Labeller:
    """A label is the robot's state and then its action. A tick is `stride` of the robot's steps.

    If the videos' camera `sways`, so does the robot's in training, or the events of a still
    background would be taken for the body's.
    """

    def __init__(
        self, robot: Windows, stride: int, updates: int, device: str, *, sways: bool
    ) -> None:
        self._robot, self._stride, self._device, self._sways = robot, stride, device, sways
        truth = self._truth(robot.spread(10_000))
        self._centre = truth.nanmean(0).nan_to_num()
        self._scale = (truth - self._centre).nan_to_num().std(0, correction=0) + 1e-6
        self._reader = MotionReader(len(self._centre)).to(device)
        moments = self._moments(AROUND + _LEAD)
        self._train(moments, updates)
        self._fit(moments[torch.randperm(len(moments))[:_FITTED_SAMPLES]])

    def __call__(self, frames: Iterable[Frames]) -> tuple[Tensor, Tensor]:
        """For a frame per tick: the labels, and a confidence from 0 to 1 in each."""
        pairs = (torch.from_numpy(np.stack(pair)) for pair in itertools.pairwise(frames))
        changes = torch.cat([*map(colour_changes, pairs)])
        around = functional.pad(changes, (0, 0, 0, 0, AROUND, AROUND)).unfold(0, 2 * AROUND, 1)
        readings, doubts = self._read(around.movedim(-1, 1))
        confidence = (self._usual_doubt / doubts).clamp(max=1).square()
        readings = _mended(readings, confidence)
        nearby = torch.arange(len(readings))[:, None] + torch.arange(-_LEAD, _LEAD + 1)
        labels = readings[nearby.clamp(0, len(readings) - 1)].flatten(1) @ self._filter
        return labels * self._scale + self._centre, confidence

    def _moments(self, margin: int) -> Tensor:
        """The rows that have `margin` ticks of their own episode on either side."""
        rows = torch.arange(len(self._robot))
        (mask,) = self._robot.columns(rows, "mask")
        # Near an episode's end, a chunk's second sample lies beyond it.
        ends, reach = (~mask[:, 1]).cumsum(0), margin * self._stride
        inner = rows[reach : max(len(rows) - reach, 0)]
        if not len(inner := inner[ends[inner - reach] == ends[inner + reach]]):
            raise UserError(
                "The target's episodes are too short to learn motion from. Give some of more "
                f"than {2 * reach + self._stride + 1} steps."
            )
        return inner

    def _truth(self, rows: Tensor) -> Tensor:
        state, actions = self._robot.columns(rows, "state", "actions")
        return torch.cat([state, actions[:, 0]], 1)

    def _wanted(self, rows: Tensor) -> Tensor:
        return ((self._truth(rows) - self._centre) / self._scale).nan_to_num()

    def _changes(self, rows: Tensor, margin: int) -> Tensor:
        rows = rows[:, None] + self._stride * torch.arange(-margin, margin + 1)
        (frames,) = self._robot.columns(rows.flatten(), "frames")
        clips = frames.unflatten(0, rows.shape)
        return colour_changes(_swayed(clips) if self._sways else clips)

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
        spans = (self._changes(rows, AROUND + _LEAD) for rows in moments.split(_BATCH))
        around = (each.unfold(1, 2 * AROUND, 1).movedim(-1, 2).flatten(0, 1) for each in spans)
        readings, doubts = map(torch.cat, zip(*map(self._read, around), strict=True))
        self._usual_doubt = doubts.quantile(0.75)
        given, wanted = readings.view(len(moments), -1).double(), self._wanted(moments).double()
        spread = given.T @ given + _RIDGE * len(given) * torch.eye(given.shape[1])
        self._filter = torch.linalg.solve(spread, given.T @ wanted).float()

    @torch.no_grad()
    def _read(self, changes: Tensor) -> tuple[Tensor, Tensor]:
        blocks = ((each.to(self._device) >= _THRESHOLD).float() for each in changes.split(_BATCH))
        readings, doubts = map(torch.cat, zip(*map(self._reader, blocks), strict=True))
        return readings.cpu(), doubts.exp().cpu()


def _swayed(clips: Tensor) -> Tensor:
    """uint8 (clips, T, H, W, 3), each as a camera sees it that drifts through its middle frame."""
    count, length, side = clips.shape[:3]
    drifts = torch.randn(count, 1, 2, 3) * torch.tensor(_SWAY) * 2 * torch.rand(count, 1, 1, 1)
    maps = torch.eye(2, 3) + drifts * (torch.arange(length) - length // 2)[:, None, None]
    # So that edges do not all cross into the next pixel at once.
    maps[..., 2] += (2 * torch.rand(count, 1, 2) - 1) / side
    pictures = clips.flatten(0, 1).permute(0, 3, 1, 2).float()
    grid = functional.affine_grid(maps.flatten(0, 1), [*pictures.shape], align_corners=False)
    moved = functional.grid_sample(pictures, grid, "nearest", "border", align_corners=False)
    return moved.byte().permute(0, 2, 3, 1).view(clips.shape)


def _varied(changes: Tensor, device: str) -> Tensor:
    thresholds = torch.randint(_THRESHOLD // 2, 3 * _THRESHOLD, (len(changes), 1, 1, 1))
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
