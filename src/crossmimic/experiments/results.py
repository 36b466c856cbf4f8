"""results/<table>.csv: one row per run and setting. results/<table>/ has each row's episodes."""

import csv
import dataclasses
import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from crossmimic.core.errors import UserError
from crossmimic.core.files import replacing, write_text


@dataclass(frozen=True)
class Result:
    method: str
    setting: str
    preset: str
    seed: int
    steps: int | None
    episodes: int
    score: float
    success: float | None
    wall_s: int | None
    cores: int
    device: str
    commit: str
    scores: list[float]
    """One per episode. They are no column."""
    curve: dict[int, float] = dataclasses.field(default_factory=dict)
    """Returns during training, by step. Nor is this."""


_COLUMNS = [
    each.name for each in dataclasses.fields(Result) if each.name not in ("scores", "curve")
]
_IDENTITY = ("setting", "method", "preset", "seed")


def read_results(file: Path) -> list[dict[str, str]]:
    """No rows where there is no file."""
    if not file.exists():
        return []
    way_out = f"Save it as UTF-8 with the columns {','.join(_COLUMNS)}, or move it away."
    try:
        with file.open(encoding="utf-8-sig", newline="") as lines:
            rows = [*csv.DictReader(lines)]
    except (UnicodeDecodeError, csv.Error) as error:
        raise UserError(f"Cannot read {file} ({error}). {way_out}") from error
    for number, row in enumerate(rows, 1):
        if row.keys() != set(_COLUMNS) or None in row.values() or not row["seed"].isdecimal():
            raise UserError(f"Row {number} of {file} is not a run's result. {way_out}")
    return rows


def store_result(file: Path, result: Result) -> None:
    """Add the row, or replace that of the same run."""
    values = {name: getattr(result, name) for name in _COLUMNS}
    new = {name: "" if value is None else str(value) for name, value in values.items()}
    rows = {tuple(row[name] for name in _IDENTITY): row for row in [*read_results(file), new]}
    with replacing(file) as draft, draft.open("w", encoding="utf-8", newline="") as lines:
        writer = csv.DictWriter(lines, _COLUMNS, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows[identity] for identity in sorted(rows))
    write_text(beside(file, new, ".json"), json.dumps(result.scores) + "\n")
    if result.curve:
        write_text(beside(file, new, ".curve.json"), json.dumps(result.curve) + "\n")


def read_curve(file: Path, row: dict[str, str]) -> dict[int, float]:
    """Empty where the row has none."""
    stored = beside(file, row, ".curve.json")
    points = json.loads(stored.read_bytes()) if stored.exists() else {}
    return {int(step): value for step, value in points.items()}


def beside(file: Path, row: dict[str, str], suffix: str) -> Path:
    """The file of the row's episodes or curve."""
    return file.with_suffix("") / ("_".join(row[name] for name in _IDENTITY) + suffix)


def current_commit() -> str:
    """The commit that this code runs from; empty outside a checkout of crossmimic."""
    root = Path(__file__).parents[3]
    if not (root / ".git").exists():
        return ""
    command = ["git", "-C", str(root), "describe", "--always", "--dirty", "--exclude=*"]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()
