"""The glasses' trajectory and the wrists' positions, each at its own rate, in CSV files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow.compute
import pyarrow.csv
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from crossmimic.core.columns import POSITION, QUATERNION, SIDES
from crossmimic.core.errors import UserError, first_line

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
class Outputs:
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
    track = _track(file, _table(file), [f"{name}_world_device" for name in names])
    # A quaternion and its negative are one rotation, but their mean is none.
    turns = track.values[:, 3:]
    turns[1:] *= np.where((turns[1:] * turns[:-1]).sum(1) < 0, -1, 1).cumprod()[:, None]
    return track


def read_wrists(file: Path) -> dict[str, Track]:
    """Each wrist's positions in the glasses' frame."""
    table, wrists = _table(file), {}
    frame = "wrist_device" if "tx_left_wrist_device" in table.column_names else "device_wrist"
    for side in SIDES:
        names = [f"t{axis}_{side}_{frame}" for axis in POSITION]
        wrists[side] = track = _track(file, table, names)
        confidence = _column(file, table, f"{side}_tracking_confidence")
        track.values[(confidence <= 0) | ~track.values.any(1)] = np.nan
    return wrists


def in_world(poses: Array, points: Array) -> Array:
    return np.asarray(poses[:, :3] + rotations(poses).apply(points))


def rotations(poses: Array) -> Rotation:
    """A lost pose gives any rotation, since its position stays NaN."""
    return Rotation.from_quat(np.nan_to_num(poses[:, 3:], nan=1), scalar_first=True)


def _table(file: Path) -> Any:
    """As the service wrote it, or as a spreadsheet saved it again."""
    with file.open("rb") as opened:
        header = opened.readline()
    delimiter = chr(max(b",;\t", key=header.count))
    try:
        options = pyarrow.csv.ParseOptions(delimiter=delimiter)
        table = pyarrow.csv.read_csv(file, parse_options=options)
        names = [name.strip().lower() for name in table.column_names]
    except (pyarrow.ArrowException, UnicodeDecodeError) as error:
        raise UserError(
            f"{file} is no table of UTF-8 text with its header in the first line "
            f"({first_line(error)}). Copy it again, or save it so."
        ) from error
    if not len(table):
        raise ValueError(f"{file} has no rows")
    return table.rename_columns(names)


def _column(file: Path, table: Any, name: str) -> Array:
    if name not in table.column_names:
        raise UserError(f"{file} has no column {name} in its first line. Copy it again.")
    column = table[name]
    try:
        if pyarrow.types.is_string(column.type):
            column = pyarrow.compute.replace_substring(column, ",", ".")
        return np.array(column.cast(pyarrow.float64(), safe=False).to_numpy(), np.float64)
    except pyarrow.ArrowException as error:
        raise UserError(
            f"{file}: {name} holds more than plain numbers ({first_line(error)}). Mend it."
        ) from error


def _track(file: Path, table: Any, names: Sequence[str]) -> Track:
    values = np.stack([_column(file, table, name) for name in (_TIME, *names)], 1)
    if not (np.diff(values[:, 0]) >= 0).all():
        raise UserError(f"{file}: {_TIME} runs backwards or has an empty cell. Mend it.")
    return Track(values[:, 0] / 1e6, values[:, 1:])
