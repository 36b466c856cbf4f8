"""What LeRobot's format has no place for. Among its features, it would block LeRobot's merge."""

from pathlib import Path

from pydantic import BaseModel, ValidationError

from crossmimic.core.errors import UserError
from crossmimic.data.lerobot.info import Info

NOTES = "meta/crossmimic.json"
RECORDED_TIMES = "meta/crossmimic_times.parquet"
"""Of episodes whose steps are not on the frames' times, as LeRobot's `timestamp` must be."""


class Notes(BaseModel):
    head: str | None = None
    view_width: float | None = None
    fps_assumed: bool = False


def read_notes(path: Path, info: Info) -> Notes:
    if not (file := path / NOTES).is_file():
        return _of_format_1(info)
    try:
        return Notes.model_validate_json(file.read_bytes())
    except ValidationError as error:
        raise UserError(f"{file} is damaged. Copy it again, or remove it.") from error


def _of_format_1(info: Info) -> Notes:
    """That kept them in each camera's info."""
    stated = {key: each.info for key, each in info.features.items() if each.info}
    return Notes(
        head=next((key for key in stated if stated[key].get("is_head")), None),
        view_width=next((each.get("view_width") for each in stated.values()), None),
    )
