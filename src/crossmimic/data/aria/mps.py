"""The glasses' trajectory and the wrists' positions, each at its own rate, in CSV files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow.csv
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from crossmimic.core.columns import POSITION, QUATERNION, SIDES

_TIME = "tracking_timestamp_us"
_HAND_FILES = ("hand_tracking_results", "wrist_and_palm_poses")
# Nothing is interpolated across a longer gap, in seconds.
_LONGEST_GAP = 0.25

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Track:
    times: Array
    """Seconds on the glasses' clock."""
    values: Array

    def at(self, times: Array) -> Array:
        """NaN outside the track, across gaps and beside a lost row."""
        last = len(self.times) - 1
        before = np.searchsorted(self.times, times, "right") - 1
        after = np.searchsorted(self.times, times)
        outside = (before < 0) | (after > last)
        before, after = before.clip(0, last), after.clip(0, last)
        gap = self.times[after] - self.times[before]
        share = ((times - self.times[before]) / np.maximum(gap, 1e-9))[:, None]
        values = (1 - share) * self.values[before] + share * self.values[after]
        return np.where((outside | (gap > _LONGEST_GAP))[:, None], np.nan, values)


@dataclass(frozen=True)
class Files:
    trajectory: Path | None
    hands: Path | None

    @classmethod
    def inside(cls, folder: Path) -> Self:
        patterns = (f"*/{name}{rest}.csv" for rest in ("", "*") for name in _HAND_FILES)
        hands = (file for pattern in patterns for file in sorted(folder.glob(pattern))[::-1])
        return cls(next(folder.glob("*/closed_loop_trajectory.csv"), None), next(hands, None))


def read_trajectory(file: Path) -> Track:
    """The glasses' poses in the world."""
    names = [*(f"t{axis}" for axis in POSITION), *QUATERNION]
    track = _track(_table(file, [_TIME, *(f"{name}_world_device" for name in names)]))
    # A quaternion and its negative are one rotation, but their mean is none.
    turns = track.values[:, 3:]
    turns[1:] *= np.where((turns[1:] * turns[:-1]).sum(1) < 0, -1, 1).cumprod()[:, None]
    return track


def read_wrists(file: Path) -> dict[str, Track]:
    """Each wrist's positions in the glasses' frame."""
    table, wrists = _table(file, []), {}
    frame = "wrist_device" if "tx_left_wrist_device" in table.column_names else "device_wrist"
    for side in SIDES:
        names = [_TIME, *(f"t{axis}_{side}_{frame}" for axis in POSITION)]
        wrists[side] = track = _track(table.select(names))
        confidence = table[f"{side}_tracking_confidence"].to_numpy()
        track.values[(confidence <= 0) | ~track.values.any(1)] = np.nan
    return wrists


def in_world(poses: Array, points: Array) -> Array:
    return np.asarray(poses[:, :3] + rotations(poses).apply(points))


def rotations(poses: Array) -> Rotation:
    """A lost pose gives any rotation, since its position stays NaN."""
    return Rotation.from_quat(np.nan_to_num(poses[:, 3:], nan=1), scalar_first=True)


def _table(file: Path, columns: list[str]) -> Any:
    try:
        options = pyarrow.csv.ConvertOptions(include_columns=columns)
        table = pyarrow.csv.read_csv(file, convert_options=options)
    except pyarrow.ArrowException as error:
        raise ValueError(f"{file}: {error}") from error
    if not len(table):
        raise ValueError(f"{file} has no rows")
    return table


def _track(table: Any) -> Track:
    values = np.stack([column.to_numpy() for column in table.columns], 1).astype(np.float64)
    if (np.diff(values[:, 0]) < 0).any():
        raise ValueError(f"{_TIME} runs backwards")
    return Track(values[:, 0] / 1e6, values[:, 1:])
