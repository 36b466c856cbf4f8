"""`crossmimic overlay`: a dataset's chunks on its pictures, and a plain video's tracked hands."""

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
from crossmimic.algorithms.egobridge.from_hands.sources import retarget_by_task
from crossmimic.algorithms.egobridge.from_video.footage import VideoSource
from crossmimic.core import columns as named
from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath, replacing, require_new_file
from crossmimic.core.types import Frames
from crossmimic.data.clock import Times
from crossmimic.data.formats import open_dataset
from crossmimic.data.hub import local_dataset
from crossmimic.data.mapping import entry_for, read_mapping
from crossmimic.data.video import decode, write_video
from crossmimic.data.video_files import Videos
from crossmimic.hands.tracking import track_hands
from crossmimic.kinematics.projection import Pinhole, Points, projection
from crossmimic.kinematics.rig import Rig
from crossmimic.report.overlay import draw
from crossmimic.tools.paired_clips import PairedClip, paired_clips
from crossmimic.training import console

_FPS, _LONGEST_SECONDS, _STILLS = 15, 20, 4


def overlay(
    paths: Sequence[StrPath], out: StrPath, mapping: StrPath | None = None, episode: int = 0
) -> None:
    """An MP4 file plays the datasets side by side. A PNG file has a row of moments for each.

    A hand's videos beside a robot whose camera is unknown are retargeted to it.
    """
    paths = [*map(local_dataset, paths)]
    out, entries = Path(out), read_mapping(mapping, paths)
    for path in map(Path, paths):
        # EgoDex keeps an episode's video beside its poses.
        own = path.resolve().with_suffix(".mp4") if path.is_file() else path.resolve()
        if out.resolve().is_relative_to(own):
            raise UserError(f"{out} is part of {path}, which is never changed. Choose another.")
    require_new_file(out, ".mp4", ".png")
    opened = [
        found
        if isinstance(found := open_dataset(path), Videos)
        else Demonstrations.open(path, entries, needs_head=True).using(wrists=False)
        for path in paths
    ]
    clips: Sequence[_HandClip | _Clip | PairedClip]
    match sorted(zip(opened, paths, strict=True), key=lambda it: isinstance(it[0], Videos)):
        case [(Demonstrations() as robot, _), (Videos() as videos, folder)] if (
            named.INTRINSICS not in robot.dataset.columns
        ):
            hand = _HandClip(videos, episode)
            shown = VideoSource(Path(folder), (), videos.files, entry_for(entries, folder).task)
            ((_, hands),) = retarget_by_task([robot], [shown])
            clips = [hand, *paired_clips(hands, videos.files[episode], hand.seconds)]
        case _:
            clips = [
                (_HandClip(it, episode) if isinstance(it, Videos) else _Clip(it, episode))
                for it in opened
            ]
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


class _HandClip:
    """The tracked hands, each with the path that its pinch takes in the next second."""

    def __init__(self, videos: Videos, episode: int) -> None:
        if not 0 <= episode < len(videos):
            raise UserError(f"--episode must be from 0 to {len(videos) - 1} for these videos.")
        self._file = videos.files[episode]
        self._tracks = track_hands(self._file, _LONGEST_SECONDS)
        if not self._tracks:
            raise UserError(
                f"No hand is found in {self._file}. Film a bare hand in good light, with its "
                "wrist and fingers in view."
            )
        self._times, self._attempts = self._tracks[0].times, self._tracks[0].attempts()
        self.seconds = float(self._times[-1])

    def pictures(self, times: Iterable[float]) -> Iterator[Frames]:
        for row, decoded, repeats in _at(times, self._times, decode(self._file)):
            coming = slice(row, np.searchsorted(self._times, self._times[row] + 1))
            paths = {each.side: each.pinch[coming] for each in self._tracks}
            during = (
                n for n, each in enumerate(self._attempts, 1) if each.start <= row < each.stop
            )
            state = f"attempt {number}" if (number := next(during, 0)) else "idle"
            caption = f"{self._file.name}   {self._times[row]:.1f} s   {state}"
            hands = (each.keypoints[row] for each in self._tracks)
            yield from [draw(decoded.displayed(), paths, caption, hands)] * repeats


def _at[T](
    times: Iterable[float], clock: Times, frames: Iterable[T]
) -> Iterator[tuple[int, T, int]]:
    """Each row that is nearest to some of `times`, its frame, and to how many."""
    numbered = enumerate(frames)
    rows = (round(row) for row in np.interp([*times], clock, range(len(clock))))
    for row, repeats in itertools.groupby(rows):
        yield row, next(each for index, each in numbered if index == row), len([*repeats])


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
        frames = dataset.frames(self._episode, self._source.cameras[0])
        for row, frame, repeats in _at(times, self._times, frames):
            paths = self._paths(row, frame)
            inside += [((p >= 0) & (p < 1)).all(1).any() for p in paths.values()]
            picture = draw(frame, paths, f"{dataset.path.name}   {self._times[row]:.1f} s")
            yield from [picture] * repeats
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
