"""EgoDex: the poses of a head and of hands in N.hdf5, and what the head saw in N.mp4."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from crossmimic.core import columns as named
from crossmimic.core.errors import UserError
from crossmimic.core.types import Frames
from crossmimic.data import arrays, episode_video
from crossmimic.data.clock import Times
from crossmimic.data.dataset import Dataset, Numbers, Stored
from crossmimic.data.hdf5.contents import number_in, opened, origin, text

# The rate at which EgoDex's poses were recorded.
_FPS, _CAMERA = 30.0, "camera"
_SUFFIXES = (".mp4", ".MP4", ".Mp4", ".mov", ".MOV", ".m4v", ".M4V", ".mkv", ".webm")
# In seconds: how much longer than its poses a video may last.
_OVERRUN = 0.2
_HANDS = {f"{side}Hand": named.sided(side, named.POSE) for side in named.SIDES}
_COLUMNS = {**_HANDS, named.CAMERA_POSE: named.POSE, named.INTRINSICS: named.INTRINSIC_NAMES}


def read_egodex(file: Path, root: h5py.File, known: Dataset | None) -> Dataset:
    films = [file.with_suffix(suffix) for suffix in _SUFFIXES]
    film, steps = next(filter(Path.is_file, films), films[0]), len(root["transforms/camera"])
    present = [_CAMERA] if film.is_file() else []
    fps, cameras = (known.fps, known.cameras) if known else (_FPS, {})
    if present and not cameras:
        fps, cameras = _rate(film, steps), {_CAMERA: episode_video.picture_shape(film)}
    stored = Stored(
        str(file),
        steps,
        partial(_numbers, file),
        partial(_frames, film, steps),
        present,
        _task(root),
        number_in(file.stem),
        partial(_times, film, steps) if present else lambda: None,
        origin=partial(origin, film, ""),
    )
    hands = tuple(_HANDS)
    missing = [] if present else [f"{file} has no {film.name} beside it."]
    return Dataset(
        file,
        "egodex",
        [stored],
        fps,
        cameras,
        _COLUMNS,
        hands,
        hands,
        named.HUMAN,
        warnings=missing,
        fps_assumed=not cameras,
    )


def _task(root: h5py.File) -> str:
    # A task that can be done both ways has two descriptions.
    which = "2" if text(root.attrs.get("which_llm_description")) in ("2", "2.0") else ""
    keys = (
        f"llm_description{which}",
        f"description{which}",
        "llm_description",
        "description",
        "task",
    )
    texts = (text(root.attrs.get(key, "")) for key in keys)
    return next((each for each in texts if each not in ("", "None")), "")


def _rate(film: Path, steps: int) -> float:
    """The video's, unless it was encoded again with more or fewer frames than there are poses."""
    header = episode_video.read_header(film)
    return header.fps if 0 <= header.frames - steps <= episode_video.SPARE_FRAMES else _FPS


def _times(film: Path, steps: int) -> Times:
    return np.arange(steps) / _rate(film, steps)


def _numbers(file: Path) -> Numbers:
    with opened(file) as root:
        numbers = {
            key: arrays.poses_from_matrices(root["transforms"][key][()])
            for key in (*_HANDS, "camera")
        }
        for key in _HANDS:
            if f"confidences/{key}" in root:
                numbers[key][root["confidences"][key][()] <= 0] = np.nan
        head = numbers.pop("camera")
        intrinsics = arrays.intrinsics(root["camera/intrinsic"], len(head))
    return numbers | {named.CAMERA_POSE: head, named.INTRINSICS: intrinsics}


def _frames(film: Path, steps: int, _camera: str) -> Iterator[Frames]:
    header, rate = episode_video.read_header(film), _rate(film, steps)
    if header.seconds > steps / rate + max(_OVERRUN, episode_video.SPARE_FRAMES / header.fps):
        raise UserError(
            f"{film.name} lasts {header.seconds:.2f} s, and its {steps} poses "
            f"{steps / rate:.2f} s. Put that episode's own video beside it."
        )
    return episode_video.read_frames(film, np.arange(steps) / rate)
