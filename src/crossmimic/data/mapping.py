"""A TOML file that says what a dataset's cameras and columns mean, where its files do not."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, FiniteFloat, PositiveFloat, ValidationError

from crossmimic.core.columns import SIDES
from crossmimic.core.errors import UserError, unknown_name
from crossmimic.core.files import StrPath, read_toml
from crossmimic.core.settings import Checked
from crossmimic.core.types import ActionKind

Names = Annotated[tuple[str, ...], BeforeValidator(lambda it: [it] if isinstance(it, str) else it)]
Unit = Literal["radians", "degrees", "ticks", "-100..100", "0..100", "metres", "millimetres"]
Sign = Literal[1, -1]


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
    degrees: bool = False
    millimetres: bool = False
    intrinsics: tuple[float, float, float, float] | None = None
    left: ArmEntry | None = None
    right: ArmEntry | None = None

    @property
    def arms(self) -> dict[str, ArmEntry]:
        return {side: arm for side in SIDES if (arm := getattr(self, side))}


def read_mapping(file: StrPath | None) -> Mapping[Path, Entry]:
    """By the datasets' resolved paths. Paths in the file start from its folder."""
    if file is None:
        return {}
    folder, entries = Path(file).parent, {}
    for name, table in read_toml(file).items():
        path = (folder / Path(name).expanduser()).resolve()
        if not isinstance(table, dict) or not path.exists():
            raise UserError(
                f"{file}: {name} is no dataset, since {path} does not exist. Begin each table with "
                'a line like ["data/robot"]: a path in quotes, from the folder of the mapping.'
            )
        if path in entries:
            raise UserError(f"{file} has two tables for {path}. Join them.")
        try:
            entries[path] = _entry(table, folder)
        except UserError as error:
            raise UserError(f'{file}, ["{name}"]: {error}') from error
    return entries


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
        quotes = " Put a column's name in quotes if it has a dot." * (last["loc"][0] == "names")
        raise UserError(f"{key} is wrong. {last['msg']}.{quotes}") from error
