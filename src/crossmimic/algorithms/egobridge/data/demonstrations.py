"""One dataset as co-training sees it: chosen cameras, and chunks in the head camera's frame."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor

from crossmimic.core import columns as named
from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath
from crossmimic.core.types import ActionMeaning
from crossmimic.data import actions, meaning
from crossmimic.data.camera_faults import camera_warnings
from crossmimic.data.conversion import complete
from crossmimic.data.dataset import Dataset, Numbers
from crossmimic.data.findings import missing_pictures
from crossmimic.data.formats import open_demonstrations
from crossmimic.data.mapping import Entry, entry_for
from crossmimic.kinematics.resampling import Timeline
from crossmimic.kinematics.rig import Rig
from crossmimic.training import console

RETARGETED = "retargeted"
"""The format of episodes that are made from a hand's videos, for the target's own body."""

_IDENTITY = (0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0)


@dataclass(frozen=True)
class Demonstrations:
    dataset: Dataset
    entry: Entry
    cameras: tuple[str, ...]
    """The head's, and then the others."""

    @classmethod
    def open(
        cls, path: StrPath, entries: Mapping[Path, Entry], *, needs_head: bool = False
    ) -> "Demonstrations":
        """It `needs_head` if its pictures are to meet another dataset's."""
        entry = entry_for(entries, path)
        dataset = meaning.mapped(open_demonstrations(path), entry)
        return cls.checked(dataset, entry, needs_head=needs_head)

    @classmethod
    def checked(
        cls, dataset: Dataset, entry: Entry, *, needs_head: bool = True
    ) -> "Demonstrations":
        path = dataset.path
        for warning in dataset.warnings:
            console.warn(warning)
        if not dataset:
            raise UserError(f"{path} has no episodes. Record some, or leave it out.")
        for index, length in enumerate(dataset.lengths):
            if not length:
                dataset.numbers(index)
        if doubts := meaning.doubts(dataset, needs_head=needs_head):
            raise UserError("\n".join(doubts))
        if not dataset.action:
            raise UserError(f"{path} has no actions. Name their column as `action` in a --mapping.")
        if not meaning.head_choices(dataset):
            raise UserError(f"{path} has no camera on disk, and a policy learns from pictures.")
        return cls(dataset, entry, meaning.chosen_cameras(dataset, entry))

    @cached_property
    def meanings(self) -> tuple[ActionMeaning, ...]:
        return actions.action_meanings(self.dataset, self.entry)

    @property
    def sides(self) -> list[str]:
        """Those with a hand or a gripper whose position can be told."""
        return actions.sides(self.dataset, self.entry, self.meanings)

    def camera_column(self, side: str) -> str | None:
        return meaning.camera_column(self.dataset, side)

    def using(self, *, wrists: bool) -> "Demonstrations":
        """Only the episodes that have all the cameras that will be used."""
        cameras, path = self.cameras if wrists else self.cameras[:1], self.dataset.path
        on_disk = meaning.cameras_on_disk(self.dataset)
        if absent := [key for key in self.dataset.cameras if key not in on_disk]:
            console.warn(f"{path} declares {', '.join(absent)}, of which no pictures are on disk.")
        if unused := [key for key in on_disk if key not in cameras]:
            console.say(f"{path}: using {', '.join(cameras)}, and not {', '.join(unused)}.")
        for warning in missing_pictures(self.dataset, cameras):
            console.warn(f"{warning} Such episodes are left out.")
        if not (dataset := complete(self.dataset, cameras)):
            raise UserError(f"No episode of {path} has {' and '.join(cameras)}. Choose others.")
        for warning in camera_warnings(dataset, cameras):
            console.warn(warning)
        return Demonstrations(dataset, self.entry, cameras)


class Trajectory:
    """The numbers of one episode, in the frame that all bodies share."""

    def __init__(self, source: Demonstrations, index: int, rig: Rig) -> None:
        self.numbers: Numbers = source.dataset.numbers(index)
        vectors = source.dataset.vectors(index, self.numbers)
        state, self.actions = (torch.tensor(each, dtype=torch.float32) for each in vectors)
        self.cameras = torch.tensor(_IDENTITY).repeat(len(state), len(rig.arms), 1)
        for place, arm in enumerate(rig.arms):
            if key := source.camera_column(arm.side):
                self.cameras[:, place] = torch.tensor(self.numbers[key])
        self.cameras[..., 3:] /= self.cameras[..., 3:].norm(dim=-1, keepdim=True)
        self.state, self.tracks = rig.state(state, self.cameras), rig.tracks(self.actions)
        self.raw, self.rig = state, rig
        steps = source.dataset.times(index) * source.dataset.fps
        self.timeline = Timeline.of(steps, source.dataset.stretches(index))
        self._paths = {
            arm.side: torch.tensor(self.numbers[named.path(arm.side)], dtype=torch.float32)
            for arm in rig.arms
            if arm.has_path
        }

    def chunks(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        return self.rig.chunks(self.tracks, rows, self.cameras, self._paths, self.timeline)
