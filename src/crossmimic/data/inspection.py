"""What a dataset holds, and what looks wrong with it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from crossmimic.core.columns import HUMAN, INTRINSICS
from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath
from crossmimic.core.types import ActionKind, ActionMeaning, unnamed
from crossmimic.data import actions, meaning, thumbnails, video
from crossmimic.data.dataset import Dataset
from crossmimic.data.event_files import is_event_file, open_events
from crossmimic.data.findings import Findings, missing_pictures
from crossmimic.data.formats import open_dataset
from crossmimic.data.mapping import Entry, entry_for, read_mapping
from crossmimic.data.selection import spread
from crossmimic.data.video_files import Videos

# A quick look reads this many episodes, and decodes those whole that fit in this many pixels.
_EPISODES, _PIXELS = 20, 10**8
# A small picture takes about as long as one of this size.
_LEAST_PIXELS = 200**2
# How the figures of several event files come to one.
_EVENT_TOTALS: dict[str, Callable[[list[int]], Any]] = {
    "events": sum,
    "positive_events": sum,
    "hot_pixels": max,
    "first_us": min,
    "last_us": max,
}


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
    read: int
    """Episodes whose numbers and first pictures were checked."""
    decoded: int
    """Of those, how many had all their pictures checked."""
    robot: str = ""
    fps_assumed: bool = False
    thumbnails: str | None = None
    """Where the sheet of every camera's pictures is."""
    action_kind: ActionKind | None = None
    """That of the arm, if anything decides it."""
    action_meanings: Sequence[ActionMeaning] = ()
    action_names: Sequence[str] = ()
    state_names: Sequence[str] = ()
    columns: dict[str, int] = field(default_factory=dict)
    tasks: Sequence[str] = ()
    events: int | None = None
    """Of event files, which have no frames: how many events they hold."""
    positive_events: int | None = None
    hot_pixels: int | None = None
    """The most that one file has."""
    first_us: int | None = None
    """The earliest timestamp, and the latest."""
    last_us: int | None = None
    hand_frames: int | None = None
    """Of the `searched_frames` of plain videos, how many show a hand."""
    searched_frames: int | None = None
    hand_attempts: int | None = None
    """The stretches of work among them, between pauses."""
    comparison: dict[str, str | float | None] = field(default_factory=dict)
    """With a simulator, where one is named."""

    def __str__(self) -> str:
        rows = [(name, getattr(self, name)) for name in ("format", "episodes", "frames", "seconds")]
        rate = f"{self.fps:g}, assumed: set `fps` in a --mapping" if self.fps_assumed else self.fps
        rows += [("fps", rate), *[("body", self.robot)] * bool(self.robot)]
        if self.events is not None:
            rows = [row for row in rows if self.frames or row[0] not in ("frames", "fps")]
            rows.append(("events", f"{self.events:,}, of which {self.positive_events:,} positive"))
            rows.append(("hot", f"up to {self.hot_pixels} pixels a file, which are left out"))
        rows += [("camera", f"{key}: {w} wide, {h} high") for key, (h, w) in self.cameras.items()]
        rows += [("pictures", self.thumbnails)] * bool(self.thumbnails)
        if self.hand_frames:
            share = f"in {self.hand_frames} of {self.searched_frames} frames that were searched"
            rows.append(("hand", f"{share}; attempts: {self.hand_attempts}"))
        for label, names in (("actions", self.action_names), ("state", self.state_names)):
            listed = "" if names == unnamed(len(names)) else f": {', '.join(names)}"
            rows += [(label, f"{len(names)}{listed}")] * bool(names)
        rows += [("kind", each) for each in self._kinds()]
        widths = ", ".join(f"{key} ({width})" for key, width in self.columns.items())
        rows += [("columns", widths)] * bool(widths) + [("task", each) for each in self.tasks[:3]]
        if self.decoded < self.episodes:
            checked = f"numbers and first pictures of {self.read}, all pictures of {self.decoded}"
            rows.append(("checked", f"{checked}. --all reads everything."))
        rows += [(name, value) for name, value in self.comparison.items() if value is not None]
        rows += [("warning", each) for each in self.warnings]
        return "\n".join(f"{label:10}{value}" for label, value in rows)

    def _kinds(self) -> list[str]:
        groups: dict[str, list[str]] = {}
        for name, each in zip(self.action_names, self.action_meanings, strict=False):
            unit = f"in {each.unit}{' a second' * (each.kind == 'velocity')}"
            label = f"{each.kind or 'unknown'}, {unit if each.unit else 'unit unknown'}"
            groups.setdefault(label if each.kind or each.unit else "unknown", []).append(name)
        if len(groups) == 1:
            return [*groups]
        return [f"{label}: {', '.join(names)}" for label, names in groups.items()]


@dataclass
class _Scan:
    times: list[float] = field(default_factory=list)
    shape: tuple[int, int] = (0, 0)
    warnings: list[str] = field(default_factory=list)
    events: dict[str, int] = field(default_factory=dict)
    thumbnail: Image.Image | None = None


def inspect(
    path: StrPath,
    mapping: StrPath | None = None,
    *,
    everything: bool = False,
    sensor: tuple[int, int] | None = None,
    out: StrPath | None = None,
) -> Inspection:
    """A bad file is a warning, unless nothing can be read at all. A bad mapping is an error.

    `out` is a new PNG file for the thumbnails, which otherwise go into a temporary folder.
    """
    if out is not None:
        thumbnails.require_sheet_path(out, path)
    dataset = open_dataset(path)
    if isinstance(dataset, Videos):
        found = _inspect_videos(dataset.files, sensor, out)
        return replace(found, warnings=[*dataset.warnings, *found.warnings])
    entry = entry_for(read_mapping(mapping, [path]), path)
    return _inspect_dataset(meaning.mapped(dataset, entry), entry, everything, out)


def _inspect_dataset(
    dataset: Dataset, entry: Entry, everything: bool, out: StrPath | None
) -> Inspection:
    count, body = len(dataset), dataset.body
    unreadable = [index for index, length in enumerate(dataset.lengths) if not length]
    read = sorted({*spread(dataset, count if everything else _EPISODES), *unreadable})

    tasks = dict.fromkeys(each.task for each in dataset.stored)
    findings, damage, pixels, decoded = Findings(dataset, entry.angles), [], 0, 0
    costs = {key: max(h * w, _LEAST_PIXELS) for key, (h, w) in dataset.cameras.items()}
    for index in read:
        pixels += dataset.stored[index].length * sum(
            map(costs.__getitem__, dataset.stored[index].cameras)
        )
        whole = everything or pixels <= _PIXELS
        try:
            findings.add_numbers(index)
            tasks |= dict.fromkeys(dataset.tasks(index))
            findings.add_pictures(index, whole=whole)
        except UserError as error:
            damage.append(str(error))
        decoded += whole
    meanings = actions.action_meanings(dataset, entry)
    arms = [] if damage or not count else _check_arms(dataset, entry, meanings)
    return Inspection(
        format=dataset.format,
        episodes=count,
        frames=sum(dataset.lengths),
        seconds=round(sum(dataset.lengths) / dataset.fps, 3),
        fps=dataset.fps,
        cameras=dict(dataset.cameras),
        action_dim=len(body.action_names) or None,
        warnings=[
            *(
                dataset.warnings
                if count
                else [*dataset.warnings, f"{dataset.path} has no episodes."]
            ),
            *damage,
            *missing_pictures(dataset, [*dataset.cameras]),
            *findings.warnings(),
            *meaning.doubts(dataset, needs_head=False),
            *arms,
        ],
        read=len(read),
        decoded=decoded,
        robot=body.name,
        fps_assumed=dataset.fps_assumed,
        thumbnails=thumbnails.write_sheet(thumbnails.dataset_thumbnails(dataset), out),
        action_kind=actions.arm_kind(meanings, body.action_names),
        action_meanings=meanings,
        action_names=body.action_names,
        state_names=body.state_names,
        columns={key: len(names) for key, names in dataset.columns.items()},
        tasks=[*filter(None, tasks)],
    )


def _check_arms(dataset: Dataset, entry: Entry, meanings: Sequence[ActionMeaning]) -> list[str]:
    """A mapping that `cotrain` would refuse is an error. A missing calibration is a warning."""
    sides, is_mapped = actions.sides(dataset, entry, meanings), entry != Entry()
    if not (sides and dataset.action) or (dataset.robot == HUMAN and not is_mapped):
        return []
    # Imported here, since PyTorch takes seconds and most datasets do without it.
    from crossmimic.data.arm_specs import arm_specs

    try:
        arms = arm_specs(dataset, entry, meanings, calibrated=False)
    except UserError as error:
        if is_mapped:
            raise
        return [str(error)]
    lacking = [f"`{arm.side}.camera`" for arm in arms if not arm.calibrated]
    uses = "`overlay` and learning from a person need" if lacking else "`overlay` needs"
    lacking += ["`intrinsics`"] * (INTRINSICS not in dataset.columns)
    warning = f"{dataset.path}: {uses} a calibration. Set {', '.join(lacking)} in the mapping."
    return [warning] * bool(lacking and entry.arms)


def _inspect_videos(
    files: Sequence[Path], sensor: tuple[int, int] | None, out: StrPath | None
) -> Inspection:
    scans = [_scan_events(file, sensor) if is_event_file(file) else _scan(file) for file in files]
    warnings = [warning for scan in scans for warning in scan.warnings]
    readable = [scan for scan in scans if scan.times]
    if not readable:
        raise UserError("\n".join(warnings))
    if len(shapes := {scan.shape for scan in readable}) > 1:
        sizes = ", ".join(f"{width}x{height}" for height, width in sorted(shapes))
        warnings.append(f"The videos differ in size ({sizes}). Each size is framed by itself.")

    filmed, sensed = [s for s in readable if not s.events], [s.events for s in readable if s.events]
    seconds = sum(scan.times[-1] for scan in filmed)
    frames = sum(len(scan.times) for scan in filmed)
    shown = [filmed[index].thumbnail for index in spread(filmed, thumbnails.COLUMNS)]
    return Inspection(
        format="video" if filmed else "events",
        episodes=len(readable),
        frames=frames,
        seconds=round(sum(scan.times[-1] for scan in readable), 3 if filmed else 6),
        fps=round((frames - len(filmed)) / seconds, 3) if seconds > 0 else None,
        cameras={"camera": readable[0].shape},
        action_dim=None,
        warnings=warnings,
        read=len(readable),
        decoded=len(readable),
        thumbnails=thumbnails.write_sheet({"camera": [*filter(None, shown)]} if shown else {}, out),
        **{key: join([s[key] for s in sensed]) for key, join in _EVENT_TOTALS.items() if sensed},
    )


def _scan_events(file: Path, sensor: tuple[int, int] | None) -> _Scan:
    try:
        found = open_events(file, sensor)
    except UserError as error:
        return _Scan(warnings=[str(error)])
    counts = found.count, found.brighter, int(found.hot.sum()), found.first_us, found.last_us
    events = dict(zip(_EVENT_TOTALS, counts, strict=True))
    return _Scan([found.seconds], found.sensor[::-1], found.warnings, events)


def _scan(file: Path) -> _Scan:
    scan = _Scan()
    try:
        for decoded in video.decode(file):
            if not scan.times:
                height, width, _ = (frame := decoded.displayed()).shape
                scan.shape, scan.thumbnail = (height, width), thumbnails.thumbnail(frame)
            scan.times.append(decoded.time)
    except UserError as error:
        scan.warnings.append(str(error))
    gaps = np.diff(scan.times)
    if len(gaps) and gaps.max() > 2.5 * np.median(gaps):
        scan.warnings.append(
            f"{file} has an uneven frame rate, with gaps from {gaps.min():.3f} to "
            f"{gaps.max():.3f} s. Training cuts it where the picture jumps."
        )
    return scan
