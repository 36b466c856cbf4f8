"""`crossmimic convert`."""

import shutil
from pathlib import Path
from tempfile import mkdtemp

from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath
from crossmimic.data import meaning
from crossmimic.data.conversion import complete, write_copy
from crossmimic.data.findings import missing_pictures
from crossmimic.data.formats import open_demonstrations
from crossmimic.data.hub import local_dataset
from crossmimic.data.mapping import entry_for, read_mapping
from crossmimic.training import console
from crossmimic.training.folder import require_unused


def convert(path: StrPath, out: StrPath, mapping: StrPath | None = None) -> int:
    """Write `out` whole or not at all, and return how many episodes it has."""
    path = local_dataset(path)
    entry = entry_for(read_mapping(mapping, [path]), path)
    dataset, folder = (
        meaning.mapped(open_demonstrations(path), entry),
        require_unused(out).resolve(),
    )
    if folder.is_relative_to(dataset.path.resolve()):
        raise UserError(f"{out} lies inside {path}, which is never changed. Choose another --out.")
    on_disk = meaning.cameras_on_disk(dataset)
    for warning in dataset.warnings:
        console.warn(warning)
    for camera in dataset.cameras:
        for warning in missing_pictures(dataset, [camera]):
            console.warn(
                f"{warning} The {'episode' if camera in on_disk else 'camera'} is left out."
            )
    dataset = complete(dataset, on_disk)

    folder.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(mkdtemp(prefix=f".{folder.name}.", dir=folder.parent))
    try:
        with console.progress_bar("Converting", len(dataset)) as show:
            warnings = write_copy(dataset, scratch / "copy", show)
        (scratch / "copy").replace(folder)
    finally:
        shutil.rmtree(scratch)
    for warning in warnings:
        console.warn(warning)
    return len(dataset)
