"""A sheet with a row of pictures for each camera, to see at a glance what was recorded."""

import itertools
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageOps

from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath, replacing, require_new_file
from crossmimic.core.types import Frames
from crossmimic.data.dataset import Dataset
from crossmimic.data.selection import spread

COLUMNS = 4
_SIZE, _LABEL, _MARGIN = (240, 180), 18, 4
# A camera may take a moment to wake.
_WAKING_SECONDS = 0.3


def require_sheet_path(out: StrPath, dataset: StrPath) -> None:
    if Path(out).resolve().is_relative_to(Path(dataset).resolve()):
        raise UserError(f"{out} is part of {dataset}, which is never changed. Choose another.")
    require_new_file(out, ".png")


def thumbnail(frame: Frames) -> Image.Image:
    return ImageOps.contain(Image.fromarray(frame), _SIZE)


def dataset_thumbnails(dataset: Dataset) -> dict[str, list[Image.Image]]:
    """Of a few episodes that have each camera. Damage is left for its reader to report."""
    rows: dict[str, list[Image.Image]] = {camera: [] for camera in dataset.cameras}
    for camera, row in rows.items():
        filmed = [index for index, each in enumerate(dataset.stored) if camera in each.cameras]
        for place in spread(filmed, COLUMNS):
            frames = dataset.frames(filmed[place], camera)
            try:
                *_, frame = itertools.islice(frames, round(_WAKING_SECONDS * dataset.fps) + 1)
            except (UserError, ValueError):
                continue
            row.append(thumbnail(frame))
    return rows


def write_sheet(rows: Mapping[str, Sequence[Image.Image]], out: StrPath | None) -> str | None:
    """Returns where it is: `out`, or else in a new temporary folder. None without cameras."""
    if not rows:
        return None
    width, height = _SIZE[0] + _MARGIN, _SIZE[1] + _LABEL + _MARGIN
    sheet = Image.new("RGB", (COLUMNS * width + _MARGIN, len(rows) * height), "white")
    for row, (camera, pictures) in enumerate(rows.items()):
        label = camera if pictures else f"{camera}: missing"
        ImageDraw.Draw(sheet).text((_MARGIN, row * height + _MARGIN), label, "black")
        for column, picture in enumerate(pictures):
            sheet.paste(picture, (_MARGIN + column * width, row * height + _LABEL))
    file = Path(out or Path(tempfile.mkdtemp(prefix="crossmimic-"), "cameras.png"))
    with replacing(file) as draft:
        sheet.save(draft, "png")
    return str(file)
