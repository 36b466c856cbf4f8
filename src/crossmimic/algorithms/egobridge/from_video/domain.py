"""With inferred labels, footage becomes one more body, which has the robot's components."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from crossmimic.algorithms.egobridge.config import CotrainSettings
from crossmimic.algorithms.egobridge.from_video.footage import Clip, VideoSource
from crossmimic.algorithms.egobridge.from_video.frame_stacks import FrameStacks
from crossmimic.algorithms.egobridge.from_video.labelling import MARGIN, Labeller
from crossmimic.algorithms.egobridge.from_video.likeness import Likeness
from crossmimic.core.columns import VIDEO
from crossmimic.core.errors import UserError
from crossmimic.core.pictures import fit
from crossmimic.core.types import Body, Frames, Tree
from crossmimic.data.chunks import ChunkBatch, ChunkDataset
from crossmimic.kinematics.rig import Rig, RigSpec
from crossmimic.training import console

_BLOCK, _NAMED_CLIPS = 64, 10


class VideoDomain:
    """A tick is the whole number of the robot's steps that is nearest to a chunk's own spacing."""

    def __init__(
        self, sources: Sequence[VideoSource], robot: RigSpec, settings: CotrainSettings
    ) -> None:
        self.rig = robot.model_copy(update={"body": replace(robot.body, name=VIDEO)})
        self._sources, self._settings = sources, settings
        self._clips = [clip for source in sources for clip in source.clips]
        spacing = robot.fps * robot.seconds / robot.horizon
        self._stride = max(round(spacing), 1)
        self._ahead = (torch.arange(robot.horizon) * spacing / self._stride).round().long()
        # Beside an arm, the videos are taken to show a person, and from the head.
        self._rate = robot.fps / self._stride / (settings.hand_pace if robot.arms else 1)
        for clip in self._clips:
            if len([*itertools.islice(self._frames(clip), 2)]) < 2:
                raise UserError(f"{clip.name} is too short to show any motion. Remove it.")

    def label(self, robot: ChunkDataset) -> Tree:
        """The `labels` and the `confidence` of all ticks, and each clip's number of them.

        Confidence is the labeller's own, times the clip's likeness to what it has learned on.
        """
        settings, found = self._settings, []
        moments = FrameStacks(robot, self._stride, MARGIN, sways=bool(self.rig.arms))
        # Every process of a run must find the same labels.
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(settings.seed)
            familiar = self._familiar(Likeness(moments))
            torch.default_generator.manual_seed(settings.seed)
            labeller = Labeller(robot, moments, settings.labeller_steps, settings.device)
        lengths = torch.zeros(len(self._clips), dtype=torch.long)
        with console.progress_bar("Labelling", len(familiar)) as show:
            for index, likeness in familiar.items():
                labels, confidence = labeller(self._frames(self._clips[index]))
                found.append((labels, confidence * likeness))
                lengths[index] = len(labels)
                show(len(found))
        labels, confidence = map(torch.cat, zip(*found, strict=True))
        console.warn(
            f"{', '.join(str(each.path) for each in self._sources)}: no actions or poses are "
            "recorded, so the labels are guesses, by a network that has seen only the target "
            f"move. Their mean confidence is {confidence.mean():.2f}, of 1. Before you trust the "
            'policy, look at "Inferred motion" in the report.'
        )
        return {"labels": labels, "confidence": confidence, "lengths": lengths}

    def _familiar(self, likeness: Likeness) -> dict[int, float]:
        """The likeness of the clips that can be labelled, by their place among all."""
        found: list[float] = []
        least = self._settings.min_likeness
        with console.progress_bar("Comparing the videos", len(self._clips)) as show:
            for source in self._sources:
                for clip in source.clips:
                    found.append(likeness(self._frames(clip)))
                    show(len(found))
                _name_unfamiliar(source, found[-len(source.clips) :], least)
        return {index: each for index, each in enumerate(found) if each >= least}

    def read(self, inferred: Tree, layout: Body) -> ChunkDataset:
        if len(inferred["lengths"]) != len(self._clips):
            raise _changed("The number of videos")
        labels = iter(inferred["labels"].split(inferred["lengths"].tolist()))
        datasets = (
            (batch for clip in source.clips for batch in self._samples(clip, next(labels), layout))
            for source in self._sources
        )
        return ChunkDataset(datasets, layout, inferred["confidence"])

    def _samples(self, clip: Clip, labels: Tensor, layout: Body) -> Iterator[ChunkBatch]:
        frames, known = self._frames(clip), len(layout.state_names)
        taught = Rig(self.rig).body.action_names
        is_taught = torch.tensor([name in taught for name in layout.action_names])
        actions = labels[:, known:].where(is_taught, torch.nan)
        for rows in torch.arange(len(labels)).split(_BLOCK) if len(labels) else ():
            seen = torch.from_numpy(np.array([*itertools.islice(frames, len(rows))]))
            if len(seen) < len(rows):
                raise _changed(clip.name)
            ahead = rows[:, None] + self._ahead
            yield ChunkBatch(
                frames=seen,
                wrists=seen[:, None][:, :0],
                state=labels[rows, :known],
                actions=actions[ahead.clamp(max=len(labels) - 1)],
                mask=ahead < len(labels),
                labels=torch.zeros(len(rows), 0),
            )

    def _frames(self, clip: Clip) -> Iterator[Frames]:
        fitted = partial(fit, size=self._settings.size, whole=self._settings.sees_whole)
        return clip.at_ticks(self._rate, fitted)


def _name_unfamiliar(source: VideoSource, likeness: Sequence[float], least: float) -> None:
    """Where most of a source is unfamiliar, the rest has probably passed by chance."""
    names = [
        f"{clip.name} ({f'{each:.2f}' if each else 'no motion that compares'})"
        for clip, each in zip(source.clips, likeness, strict=True)
        if each < least
    ]
    finding = (
        f"{source.path} has footage unlike anything that the labeller has seen, which is the "
        f"target's head camera. In {len(names)} of {len(likeness)} clips, the likeness is below "
        f"{least}: "
    )
    if 2 * len(names) > len(likeness):
        more = ", ..." * (len(names) > _NAMED_CLIPS)
        raise UserError(
            f"{source.remark}{finding}{', '.join(names[:_NAMED_CLIPS])}{more}. "
            "Their labels would mean nothing. "
            "Film the same task from that camera's viewpoint and with its framing, give "
            "recordings with tracked hands, or leave this source out. If the footage is right, "
            "lower --min-likeness."
        )
    if names:
        console.warn(f"{finding}{', '.join(names)}. These are left out.")


def _changed(what: str) -> UserError:
    return UserError(
        f"{what} has changed since the run began. Restore the videos, or start a new run with "
        "this one as --init."
    )
