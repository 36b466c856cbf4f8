"""A recording is an episode. Hands and head are brought to the times of its pictures."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from crossmimic.core import columns as named
from crossmimic.core.errors import UserError, first_line
from crossmimic.core.files import find_files
from crossmimic.core.types import Frames, unnamed
from crossmimic.data.aria import mps
from crossmimic.data.arrays import ARIA_SHAPE, poses_from_matrices
from crossmimic.data.dataset import DAMAGE, Dataset, Numbers, Stored

_CAMERA = "camera-rgb"
_HAND_FPS = 10.0
_WRISTS = {f"{side}_wrist": named.sided(side, named.POSITION) for side in named.SIDES}
_COLUMNS = {**_WRISTS, named.TIME: unnamed(1)}
_OPTICS = {named.CAMERA_POSE: named.POSE, named.INTRINSICS: named.INTRINSIC_NAMES}


def open_aria(path: Path) -> Dataset:
    from crossmimic.data.aria.camera import Camera

    def frames(file: Path, _camera: str) -> Iterator[Frames]:
        return Camera(file).frames()

    stored, rates, warnings, problem = [], [], [], f"{path} holds no VRS files. Check the path."
    for file in [path] if path.is_file() else find_files(path, [".vrs"]):
        try:
            camera, files = Camera(file), _mps_of(file)
            warnings += _check(file, camera.times, files)
            numbers = partial(_numbers, camera.times, files, camera.mount, camera.intrinsics)
            readers = numbers, partial(frames, file)
            each = Stored(str(file), len(camera.times), *readers, [_CAMERA])
            stored.append(
                replace(each, timestamps=camera.times.copy, origin=partial(_origin, file))
            )
            rates.append(camera.fps)
        except DAMAGE as error:
            stored.append(Stored.unreadable(str(file), error))
            problem = _problem(file, error)
    if not rates:
        raise UserError(problem)
    hands, cameras = tuple(_WRISTS), {_CAMERA: ARIA_SHAPE}
    described = cameras, _COLUMNS | _OPTICS, hands, hands, named.HUMAN
    return Dataset(path, "aria", stored, max(rates), *described, warnings=warnings).timed()


def open_mps(path: Path) -> Dataset:
    """Without their recording, the tracks can be looked at, at the hands' own times."""
    files = mps.Outputs.inside(path)
    if files.hands is None:
        raise UserError(f"{path}/hand_tracking holds no hands' CSV file. Check the path.")
    try:
        times = mps.read_wrists(files.hands)["left"].times
        warnings = _check(path, times, files)
    except DAMAGE as error:
        raise UserError(_problem(path, error)) from error
    warnings.append(f"{path} has no pictures. Give its VRS file, with this folder beside it.")
    numbers = partial(_numbers, times, files, np.eye(4), np.zeros(4))
    stored = [Stored(str(path), len(times), numbers, lambda _: iter(()), (), timestamps=times.copy)]
    hands = tuple(_WRISTS)
    return Dataset(
        path,
        "aria",
        stored,
        _HAND_FPS,
        {},
        _COLUMNS,
        hands,
        hands,
        named.HUMAN,
        warnings=warnings,
        fps_assumed=True,
    ).timed()


def _problem(path: Path, error: Exception) -> str:
    if isinstance(error, UserError):
        return str(error)
    return f"{path} is damaged ({first_line(error)}). Copy it again."


def _origin(file: Path, _camera: str) -> list[Path]:
    return [file]


def _mps_of(file: Path) -> mps.Outputs:
    """The service writes mps_NAME_vrs. A recording that has a folder to itself may use mps."""
    folder = file.with_name(f"mps_{file.stem}_vrs")
    if not folder.is_dir() and len([*file.parent.glob("[!.]*.vrs")]) == 1:
        folder = file.with_name("mps")
    return mps.Outputs.inside(folder)


def _check(name: Path, times: mps.Array, files: mps.Outputs) -> list[str]:
    if not (files.hands and files.trajectory):
        return [
            f"{name} lacks {'its trajectory' if files.hands else 'hand tracking'}. Put the results "
            f"of Aria's Machine Perception Services beside it, in mps_{name.stem}_vrs."
        ]
    tracked = mps.read_wrists(files.hands)["left"].times
    if tracked[0] > times[-1] or tracked[-1] < times[0]:
        return [
            f"{name} runs from {times[0]:.1f} to {times[-1]:.1f} s, and {files.hands} from "
            f"{tracked[0]:.1f} to {tracked[-1]:.1f} s. They are of different recordings."
        ]
    return []


def _numbers(
    times: mps.Array, files: mps.Outputs, mount: mps.Array, intrinsics: mps.Array
) -> Numbers:
    numbers = {key: np.full((len(times), len(each)), np.nan) for key, each in _WRISTS.items()}
    head = np.full((len(times), 7), np.nan)
    if files.hands and files.trajectory:
        trajectory = mps.read_trajectory(files.trajectory)
        for side, wrist in mps.read_wrists(files.hands).items():
            # Interpolated in the world, where a hand does not swing about with the head.
            world = mps.in_world(trajectory.at(wrist.times), wrist.values)
            numbers[f"{side}_wrist"] = mps.Track(wrist.times, world).at(times)
        glasses, mounted = trajectory.at(times), poses_from_matrices(mount[None])
        turns = (mps.rotations(glasses) * mps.rotations(mounted)).as_quat(scalar_first=True)
        head = np.hstack([mps.in_world(glasses, mounted[:, :3].repeat(len(times), 0)), turns])
    return numbers | {
        named.TIME: times - times[0],
        named.CAMERA_POSE: head,
        named.INTRINSICS: np.tile(intrinsics, (len(times), 1)),
    }
