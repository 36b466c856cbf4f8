"""`crossmimic overlay`: each dataset's chunks on its own pictures, as training will take them."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from crossmimic.algorithms.egobridge.config import resolve
from crossmimic.algorithms.egobridge.data.demonstrations import Demonstrations, Trajectory
from crossmimic.algorithms.egobridge.data.rigging import new_rig
from crossmimic.core import columns as named
from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath, replacing, require_new_file
from crossmimic.core.types import Frames
from crossmimic.data.mapping import read_mapping
from crossmimic.data.video import write_video
from crossmimic.kinematics.projection import Pinhole, Points, projection
from crossmimic.kinematics.rig import Rig
from crossmimic.report.overlay import draw
from crossmimic.training import console

_FPS, _LONGEST_SECONDS, _STILLS = 15, 20, 4


def overlay(
    paths: Sequence[StrPath], out: StrPath, mapping: StrPath | None = None, episode: int = 0
) -> None:
    """An MP4 file plays the datasets side by side. A PNG file has a row of moments for each."""
    out, entries = Path(out), read_mapping(mapping, paths)
    for path in map(Path, paths):
        # EgoDex keeps an episode's video beside its poses.
        own = path.resolve().with_suffix(".mp4") if path.is_file() else path.resolve()
        if out.resolve().is_relative_to(own):
            raise UserError(f"{out} is part of {path}, which is never changed. Choose another.")
    require_new_file(out, ".mp4", ".png")
    sources = [Demonstrations.open(path, entries, needs_head=True) for path in paths]
    clips = [_Clip(source.using(wrists=False), episode) for source in sources]
    if out.suffix.lower() == ".mp4":
        ticks = np.arange(0, max(clip.seconds for clip in clips), 1 / _FPS)
        rows = zip(*(clip.pictures(ticks) for clip in clips), strict=True)
        write_video(out, map(np.hstack, rows), _FPS)
        return
    strips = [
        np.hstack([*clip.pictures(np.linspace(0, clip.seconds, _STILLS, endpoint=False))])
        for clip in clips
    ]
    width = max(each.shape[1] for each in strips)
    sheet = np.vstack(
        [np.pad(each, ((0, 0), (0, width - each.shape[1]), (0, 0))) for each in strips]
    )
    with replacing(out) as draft:
        Image.fromarray(sheet).save(draft, "png")


class _Clip:
    def __init__(self, source: Demonstrations, episode: int) -> None:
        dataset = source.dataset
        if not 0 <= episode < len(dataset):
            raise UserError(f"--episode must be from 0 to {len(dataset) - 1} for {dataset.path}.")
        settings = resolve("cotrain", "fast", {"policy": "transformer"} if source.sides else {})
        self._rig: Rig = new_rig(source, settings, dataset.fps, calibrated=True)
        if (view := projection(self._rig)) is None:
            lacking = (
                "its camera's focal length and centre. Set `intrinsics`"
                if source.sides
                else "where its gripper goes. Describe its arm"
            )
            raise UserError(
                f"{dataset.path} does not say {lacking} in a --mapping, which `crossmimic inspect "
                "--draft` begins for you."
            )
        self._view, self._source, self._episode = view, source, episode
        self._trajectory = Trajectory(source, episode, self._rig)
        self._times = dataset.times(episode)
        self.seconds = min(self._times[-1] + 1 / dataset.fps, _LONGEST_SECONDS)

    def pictures(self, times: Iterable[float]) -> Iterator[Frames]:
        """Past the episode's end, its last picture stays."""
        dataset, inside = self._source.dataset, []
        frames = enumerate(dataset.frames(self._episode, self._source.cameras[0]))
        rows = [round(row) for row in np.interp([*times], self._times, range(len(self._times)))]
        for row, repeats in itertools.groupby(rows):
            frame = next(each for index, each in frames if index == row)
            paths = self._paths(row, frame)
            inside += [((p >= 0) & (p < 1)).all(1).any() for p in paths.values()]
            picture = draw(frame, paths, f"{dataset.path.name}   {self._times[row]:.1f} s")
            yield from (picture for _ in repeats)
        if not any(inside):
            console.warn(
                f"{dataset.path}: no position falls inside the picture. Unless the hands are lost, "
                "the camera's pose is wrong: it may be the inverse, or have other axes."
            )

    def _paths(self, row: int, frame: Frames) -> dict[str, Points]:
        view = self._view
        if isinstance(view, Pinhole):  # A lens may change from step to step.
            lens = self._trajectory.numbers[named.INTRINSICS][row] / np.tile(frame.shape[1::-1], 2)
            view = replace(view, lens=tuple(lens))
        chunks, mask = self._trajectory.chunks(torch.tensor([row]))
        return view.paths(chunks[0, mask[0]].numpy(), self._rig.body.action_names)
