"""One dataset from a file or a folder of files, each of which a layout reads."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import h5py

from crossmimic.core.errors import UserError, first_line
from crossmimic.core.files import find_files
from crossmimic.data.dataset import DAMAGE, Dataset, Stored
from crossmimic.data.formats import HDF5_SUFFIXES
from crossmimic.data.hdf5.aloha import read_aloha
from crossmimic.data.hdf5.contents import opened
from crossmimic.data.hdf5.egodex import read_egodex
from crossmimic.data.hdf5.robomimic import read_robomimic

# By the group that tells a layout from the others.
_LAYOUTS = {"transforms": read_egodex, "observations": read_aloha, "data": read_robomimic}
_MOST_WARNINGS = 5


def open_hdf5(path: Path) -> Dataset:
    found: list[Dataset | Stored] = []
    parts: list[Dataset] = []
    problem = f"{path} holds no HDF5 files. Check the path."
    for file in [path] if path.is_file() else find_files(path, HDF5_SUFFIXES):
        try:
            with opened(file) as root:
                # Decoding a picture to learn a camera's size is worth doing only once.
                known = next((each for each in parts if each.cameras), None)
                parts.append(_read(file, root, known))
            found.append(parts[-1])
        except DAMAGE as error:
            found.append(Stored.unreadable(str(file), error))
            problem = f"{file} is damaged ({first_line(error)}). Copy it again, or remove it."
    if not parts:
        raise UserError(problem)

    first = next((each for each in parts if each.cameras), parts[0])
    for each in parts:
        if (each.format, each.body) != (first.format, first.body):
            raise UserError(
                f"{_described(first)}, but {_described(each)}. Give each kind a folder of its own."
            )
    columns = {
        key: names
        for key, names in first.columns.items()
        if all(each.columns.get(key) == names for each in parts)
    }
    cameras = {key: shape for each in (*parts, first) for key, shape in each.cameras.items()}
    stated = {each.fps for each in parts if not each.fps_assumed}
    fps = max(stated, default=first.fps)
    return replace(
        first,
        path=path,
        stored=[*_episodes(found, own_rates=len(stated) > 1)],
        fps=fps,
        fps_assumed=not stated,
        columns=columns,
        cameras=cameras,
        depth=tuple(dict.fromkeys(key for each in parts for key in each.depth)),
        warnings=[*_warnings(parts, fps)],
    ).timed()


def _episodes(found: Sequence[Dataset | Stored], *, own_rates: bool) -> Iterator[Stored]:
    for part in found:
        if isinstance(part, Stored):
            yield part
        elif own_rates and not part.fps_assumed:
            yield from (replace(each, fps=part.fps) for each in part.stored)
        else:
            yield from part.stored


def _warnings(parts: Sequence[Dataset], fps: float) -> Iterator[str]:
    warnings = [warning for each in parts for warning in each.warnings]
    yield from warnings[:_MOST_WARNINGS]
    if more := warnings[_MOST_WARNINGS:]:
        yield f"There are {len(more)} more warnings of this kind. The last: {more[-1]}"
    unstated = [each.path for each in parts if each.fps_assumed and not each.warnings]
    if unstated and not all(each.fps_assumed for each in parts):
        yield f"{unstated[0]} states no rate. It is assumed to be that of other files, {fps:g} Hz."


def _read(file: Path, root: h5py.File, known: Dataset | None) -> Dataset:
    for group, read in _LAYOUTS.items():
        if isinstance(root.get(group), h5py.Group):
            return read(file, root, known)
    raise ValueError(
        "it has none of the groups data, observations and transforms, of robomimic or EgoMimic, "
        "ALOHA and EgoDex"
    )


def _described(dataset: Dataset) -> str:
    body = dataset.body
    return (
        f"{dataset.path} is {dataset.format} with {len(body.action_names)} actions and a state of "
        f"{len(body.state_names)}"
    )
