"""What a dataset holds, and what looks wrong with it."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath
from crossmimic.data import video
from crossmimic.data.dataset import Dataset
from crossmimic.data.formats import open_dataset
from crossmimic.data.video_files import find_videos


@dataclass(frozen=True)
class Inspection:
    format: str
    episodes: int
    frames: int
    """Readable ones, in all, before any resampling."""
    seconds: float
    fps: float | None
    cameras: dict[str, tuple[int, int]]
    """Height and width as displayed."""
    action_dim: int | None
    warnings: list[str]


@dataclass
class _Scan:
    times: list[float] = field(default_factory=list)
    shape: tuple[int, int] = (0, 0)
    warnings: list[str] = field(default_factory=list)


def inspect(path: StrPath) -> Inspection:
    """Read everything at `path`. A bad file is a warning, unless no video can be read at all."""
    dataset = open_dataset(path)
    return _inspect_videos(path) if dataset.format == "video" else _inspect_dataset(dataset)


def _inspect_dataset(dataset: Dataset) -> Inspection:
    assert dataset.fps is not None
    warnings = [*dataset.warnings] if dataset else [f"{dataset.path} has no episodes."]
    for index in range(len(dataset)):
        try:
            dataset.vectors(index, dataset[index])
        except UserError as error:
            warnings.append(str(error))
    return Inspection(
        format=dataset.format,
        episodes=len(dataset),
        frames=sum(dataset.lengths),
        seconds=round(sum(dataset.lengths) / dataset.fps, 3),
        fps=dataset.fps,
        cameras=dict(dataset.cameras),
        action_dim=len(dataset.body.action_names) or None,
        warnings=warnings,
    )


def _inspect_videos(path: StrPath) -> Inspection:
    scans = [_scan(file) for file in find_videos(path)]
    warnings = [warning for scan in scans for warning in scan.warnings]
    readable = [scan for scan in scans if scan.times]
    if not readable:
        raise UserError("\n".join(warnings))
    if len(shapes := {scan.shape for scan in readable}) > 1:
        sizes = ", ".join(f"{width}x{height}" for height, width in sorted(shapes))
        warnings.append(f"The videos differ in size ({sizes}). Each gives its central square.")

    seconds = sum(scan.times[-1] for scan in readable)
    frames = sum(len(scan.times) for scan in readable)
    return Inspection(
        format="video",
        episodes=len(readable),
        frames=frames,
        seconds=round(seconds, 3),
        fps=round((frames - len(readable)) / seconds, 3) if seconds > 0 else None,
        cameras={"camera": readable[0].shape},
        action_dim=None,
        warnings=warnings,
    )


def _scan(file: Path) -> _Scan:
    scan = _Scan()
    try:
        for decoded in video.decode(file):
            if not scan.times:
                height, width, _ = decoded.displayed().shape
                scan.shape = height, width
            scan.times.append(decoded.time)
    except UserError as error:
        scan.warnings.append(str(error))
    gaps = np.diff(scan.times)
    if len(gaps) and gaps.max() > 2.5 * np.median(gaps):
        scan.warnings.append(
            f"{file} has an uneven frame rate, with gaps from {gaps.min():.3f} to "
            f"{gaps.max():.3f} s. A long gap looks like a standstill and then a jump."
        )
    return scan
