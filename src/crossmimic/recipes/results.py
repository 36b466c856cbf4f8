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


_COLUMNS = [field.name for field in dataclasses.fields(Result) if field.name != "scores"]
_IDENTITY = ("setting", "method", "preset", "seed")


def read_results(file: Path) -> list[dict[str, str]]:
    if not file.exists():
        return []
    # A spreadsheet that saves the file puts a byte order mark before it.
    with file.open(encoding="utf-8-sig", errors="replace", newline="") as lines:
        reader = csv.DictReader(lines, restval="")
        rows = list(reader)
    if reader.fieldnames != _COLUMNS or any(None in row for row in rows):
        raise UserError(f"{file} does not have the columns {','.join(_COLUMNS)}. Move it away.")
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
    name = "_".join(new[name] for name in _IDENTITY)
    write_text(file.with_suffix("") / f"{name}.json", json.dumps(result.scores) + "\n")


def current_commit() -> str:
    """The commit that this code runs from; empty outside a checkout of crossmimic."""
    root = Path(__file__).parents[3]
    if not (root / ".git").exists():
        return ""
    command = ["git", "-C", str(root), "describe", "--always", "--dirty", "--exclude=*"]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()
