"""A TOML file that says what a dataset's cameras and columns mean, where its files do not."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    Field,
    FiniteFloat,
    NonNegativeInt,
    PositiveFloat,
    ValidationError,
)

from crossmimic.core.columns import SIDES
from crossmimic.core.errors import UserError, unknown_name
from crossmimic.core.files import StrPath, read_toml
from crossmimic.core.settings import Checked
from crossmimic.core.types import ActionKind
from crossmimic.data.hub import Repository

Names = Annotated[tuple[str, ...], BeforeValidator(lambda it: [it] if isinstance(it, str) else it)]
Unit = Literal["radians", "degrees", "ticks", "-100..100", "0..100", "metres", "millimetres"]
Click = tuple[NonNegativeInt, NonNegativeInt, FiniteFloat, FiniteFloat]
Sign = Literal[1, -1]
Episodes = Annotated[
    str, BeforeValidator(lambda it: ",".join(map(str, it if isinstance(it, list) else [it])))
]
_PER_ACTION = ("kind", "unit", "state_unit", "sign", "scale", "offset")


class ArmEntry(Checked):
    camera: str | list[list[float]] | None = None
    """The head camera's pose in the arm's base frame: a 4 by 4 matrix, or a column's name."""
    urdf: Path | None = None
    link: str | None = None
    joints: Names | None = None
    """The action's components, in the order of the URDF's joints from the base to `link`."""


class Entry(Checked):
    """One dataset's table. What is None is left to the files."""

    head: str | None = None
    wrists: Names | None = None
    mask: str | None = None
    tracks: str | None = None
    action: Names | None = None
    state: Names | None = None
    names: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    channels_reversed: bool = False
    """The recorder swapped red and blue."""
    human: bool | None = None
    fps: float | None = Field(None, gt=0, le=10_000)
    seconds: float | None = Field(None, gt=0, le=600)
    angles: Names = ()
    kind: ActionKind | dict[str, ActionKind] | None = None
    """Like the next four: for all the actions but the grippers, or for each by its name."""
    unit: Unit | dict[str, Unit] | None = None
    sign: Sign | dict[str, Sign] | None = None
    scale: PositiveFloat | dict[str, PositiveFloat] | None = None
    offset: FiniteFloat | dict[str, FiniteFloat] | None = None
    """The URDF's joint is sign * scale * the recorded one + offset, all in `unit`."""
    state_unit: Unit | dict[str, Unit] | None = None
    only: Episodes = ""
    skip: Episodes = ""
    degrees: bool = False
    millimetres: bool = False
    intrinsics: tuple[float, float, float, float] | None = None
    gripper_pixels: Annotated[tuple[Click, ...], Field(min_length=6, max_length=1000)] = ()
    """Episode, step, and the pixel across and down between the gripper's tips."""
    task: str | None = None
    """Which of the target's tasks a hand's videos show."""
    left: ArmEntry | None = None
    right: ArmEntry | None = None

    @property
    def arms(self) -> dict[str, ArmEntry]:
        return {side: arm for side in SIDES if (arm := getattr(self, side))}


class Entries(Mapping[Path, Entry]):
    """By resolved path. A folder's table is also that of each recording in it."""

    def __init__(self, tables: Mapping[Path, Entry]) -> None:
        self._tables = tables

    def table_of(self, path: Path) -> Path | None:
        # A LeRobot dataset is one whole, and whatever else lies in its folder is no part of it.
        folders = (each for each in path.parents if not (each / "meta/info.json").exists())
        return next((each for each in (path, *folders) if each in self._tables), None)

    def __getitem__(self, path: Path) -> Entry:
        return self._tables[self.table_of(path) or path]

    def __iter__(self) -> Iterator[Path]:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)


def entry_for(entries: Mapping[Path, Entry], path: StrPath) -> Entry:
    return entries.get(Path(path).resolve(), Entry())


def read_mapping(file: StrPath | None, datasets: Sequence[StrPath] = ()) -> Entries:
    """Paths in the file start from its folder. `datasets` are all that a command was given."""
    if file is None:
        return Entries({})
    folder, entries = Path(file).parent, dict[Path, Entry]()
    for name, table in read_toml(file).items():
        path = (folder / Path(name).expanduser()).resolve()
        repository = Repository.dataset(name, folder)
        places = [each.resolve() for each in repository.cached()] if repository else [path]
        if not isinstance(table, dict) or not any(map(Path.exists, places)):
            raise UserError(
                f"{file}: {name} is no dataset, since {path} does not exist. Begin each table with "
                'a line like ["data/robot"]: a path in quotes, from the folder of the mapping.'
            )
        if entries.keys() & places:
            raise UserError(f"{file} has two tables for {places[0]}. Join them.")
        try:
            entries |= dict.fromkeys(places, _entry(table, folder))
        except UserError as error:
            raise UserError(f'{file}, ["{name}"]: {error}') from error
    _require_match(file, Entries(entries), [Path(each).resolve() for each in datasets])
    return Entries(entries)


def _require_match(file: StrPath, entries: Entries, datasets: Sequence[Path]) -> None:
    """Commands may share a mapping, so a spare table is an error only if it seems meant for one."""
    used = {entries.table_of(each) for each in datasets}
    for path in (each for each in datasets if entries.table_of(each) is None):
        for table in (each for each in entries if each not in used):
            if used == {None} or table.is_relative_to(path) or table.name == path.name:
                raise UserError(
                    f"{file}: the table for {table} matches no dataset that was given, and {path} "
                    f'has none. If it is meant for that one, begin it with ["{path.as_posix()}"]; '
                    "if not, add that line as an empty table."
                )


def _entry(table: dict[str, Any], folder: Path) -> Entry:
    arms = [table[side] for side in SIDES if isinstance(table.get(side), dict)]
    tables = (table, Entry.model_fields), *((arm, ArmEntry.model_fields) for arm in arms)
    for values, known in tables:
        for key in values.keys() - known.keys():
            raise unknown_name("key", key, known)
    for arm in arms:
        if isinstance(arm.get("urdf"), str):
            arm["urdf"] = folder / Path(arm["urdf"]).expanduser()
    try:
        return Entry.model_validate(table)
    except ValidationError as error:
        last = error.errors()[-1]
        key = ".".join(map(str, last["loc"][: 2 if last["loc"][0] in (*SIDES, "names") else 1]))
        is_by_name = last["loc"][0] not in SIDES and isinstance(table[str(last["loc"][0])], dict)
        if last["loc"][0] in _PER_ACTION and not is_by_name:
            last = next(each for each in error.errors() if each["loc"][0] == key)
        quotes = " Put a name in quotes if it has a dot." * is_by_name
        raise UserError(f"{key} is wrong. {last['msg']}.{quotes}") from error
