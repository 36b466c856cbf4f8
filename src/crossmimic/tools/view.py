"""`crossmimic view`: an episode, its tracked hands and a policy's plans, as a file for Rerun."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from crossmimic.algorithms.egobridge.config import resolve
from crossmimic.algorithms.egobridge.data.demonstrations import Demonstrations, Trajectory
from crossmimic.algorithms.egobridge.data.rigging import new_rig
from crossmimic.algorithms.egobridge.fine_tuning import earlier_policy
from crossmimic.algorithms.egobridge.scoring.matching import observed, open_for
from crossmimic.core.errors import UserError, missing_extra
from crossmimic.core.files import StrPath, replacing, require_new_file
from crossmimic.core.pictures import scaled
from crossmimic.core.types import Frames
from crossmimic.data.formats import open_dataset
from crossmimic.data.hub import local_dataset
from crossmimic.data.mapping import read_mapping
from crossmimic.data.video import decode
from crossmimic.data.video_files import Videos
from crossmimic.hands.networks import FINGERS
from crossmimic.hands.tracking import track_hands
from crossmimic.kinematics.rig import Rig
from crossmimic.models.chunk_policy import ChunkPolicy
from crossmimic.training.folder import Run

try:
    import rerun
except ImportError as error:
    raise missing_extra("view", "rerun") from error

_LARGEST_PICTURE = 480
_RECORDED, _PLANNED = (60, 130, 220), (255, 140, 0)


def view(
    path: StrPath,
    out: StrPath,
    *,
    mapping: StrPath | None = None,
    episode: int = 0,
    run: StrPath | None = None,
) -> Path:
    file, path = require_new_file(out, ".rrd"), local_dataset(path)
    found = open_dataset(path)
    source: Demonstrations | Videos
    if policy := earlier_policy(run) if run else None:
        source = open_for(Run.open(run or ""), policy, path, mapping)
    elif isinstance(found, Videos):
        source = found
    else:
        source = Demonstrations.open(path, read_mapping(mapping, [path])).using(wrists=True)
    count = len(source if isinstance(source, Videos) else source.dataset)
    if not 0 <= episode < count:
        raise UserError(f"--episode must be from 0 to {count - 1} for {path}.")
    with replacing(file) as draft, rerun.RecordingStream("crossmimic") as stream:
        stream.save(draft)
        if isinstance(source, Videos):
            _log_hands(stream, source.files[episode])
        else:
            _log_episode(stream, source, episode, policy)
        stream.disconnect()
    return file


def _log_hands(stream: Any, file: Path) -> None:
    """The hand's shape is in metres about its own centre, since one camera gives no depth."""
    tracks = track_hands(file)
    for row, decoded in enumerate(decode(file)):
        stream.set_time("time", duration=decoded.time)
        size = _log_picture(stream, "camera", decoded.displayed())
        for track in tracks:
            is_seen = track.is_seen[row]
            flat = [track.keypoints[row, each] * size for each in FINGERS if is_seen]
            solid = [track.shape[row, each] for each in FINGERS if is_seen]
            stream.log(["camera", track.side], rerun.LineStrips2D(flat, colors=_PLANNED))
            stream.log(["hands", track.side], rerun.LineStrips3D(solid, colors=_PLANNED))
            stream.log(["opening", track.side], rerun.Scalars(track.opening[row]))


def _log_episode(
    stream: Any, source: Demonstrations, episode: int, policy: ChunkPolicy | None
) -> None:
    dataset = source.dataset
    settings = resolve("cotrain", "fast", {"policy": "transformer"} if source.sides else {})
    rig = policy.rig if policy else new_rig(source, settings, dataset.fps, calibrated=False)
    trajectory, times = Trajectory(source, episode, rig), dataset.times(episode)
    body = dataset.body
    _log_paths(stream, "recorded", rig, trajectory.actions, static=True)
    films = (dataset.frames(episode, camera) for camera in source.cameras)
    for row, frames in enumerate(zip(*films, strict=True)):
        stream.set_time("time", duration=times[row])
        for camera, frame in zip(source.cameras, frames, strict=True):
            _log_picture(stream, ["cameras", camera], frame)
        _log_numbers(stream, "state", body.state_names, "measured", trajectory.raw[row])
        _log_numbers(stream, "action", body.action_names, "recorded", trajectory.actions[row])
        for arm, poses in zip(rig.arms, trajectory.tracks, strict=False):
            place = poses[row : row + 1, :3].numpy().reshape(-1, 3)
            stream.log(["arms", arm.side, "now"], rerun.Points3D(place, radii=0.01))
    if policy is None:
        return
    rows = range(0, len(times), max(round(policy.executed * dataset.fps / rig.spec.fps), 1))
    for row, observation in zip(rows, observed(policy, source, episode, rows), strict=True):
        plan = torch.from_numpy(policy.plan(observation))
        stream.set_time("time", duration=times[row])
        _log_paths(stream, "planned", rig, plan, static=False)
        for step, action in enumerate(plan[: policy.executed]):
            stream.set_time("time", duration=times[row] + step / rig.spec.fps)
            _log_numbers(stream, "action", body.action_names, "planned", action)


def _log_picture(stream: Any, name: str | list[str], frame: Frames) -> tuple[int, int]:
    """Returns the width and height that it is shown at."""
    shown = scaled(frame, _LARGEST_PICTURE) if min(frame.shape[:2]) > _LARGEST_PICTURE else frame
    stream.log(name, rerun.Image(shown).compress(85))
    return shown.shape[1], shown.shape[0]


def _log_numbers(stream: Any, kind: str, names: Sequence[str], origin: str, values: Any) -> None:
    for name, value in zip(names, values.tolist(), strict=True):
        stream.log([kind, name, origin], rerun.Scalars(value))


def _log_paths(stream: Any, origin: str, rig: Rig, actions: torch.Tensor, *, static: bool) -> None:
    """Of the grippers or hands whose poses are known, each in its own base frame."""
    for arm, poses in zip(rig.arms, rig.tracks(actions), strict=False):
        places = poses[:, :3].numpy().reshape(-1, 3)
        path = rerun.LineStrips3D(
            [places[np.isfinite(places).all(1)]], colors=_RECORDED if static else _PLANNED
        )
        stream.log(["arms", arm.side, origin], path, static=static)
