"""A comparison's file: which methods and seeds, on which data, scored in which settings."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, PositiveInt, ValidationError, model_validator

from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath, read_toml
from crossmimic.core.settings import Checked
from crossmimic.tasks.tables import TABLE_FILES

Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][\w.-]{0,59}$")]
"""It becomes part of a folder's name, and a spreadsheet's cell."""
Seeds = Annotated[tuple[int, ...], Field(min_length=1, max_length=1000)]
Place = Annotated[str, Field(min_length=1)]
"""A path, or an id on the Hub."""
Values = Mapping[str, Any]


class Recording(Checked):
    """Episodes of a demonstrator."""

    env: str
    look: str = "default"
    episodes: PositiveInt
    seed: int = 0
    camera: str = ""
    """One of `cameras.CAMERAS`, or the plain one."""
    expert: str | None = None
    """As `record` takes it. By default the task's own."""
    embodiment: str | None = None
    size: int | None = None
    format: str | None = None


class Setting(Checked):
    shown: str = "default"
    """The demonstrator's look."""
    look: str = "default"
    """The learner's."""
    methods: tuple[str, ...] = ()
    """Those that run in it unless it is asked for by name. If none is listed, all do."""

    def takes(self, method: str) -> bool:
        return not self.methods or method in self.methods


class ImitationSetting(Setting):
    """What is not given is the table's."""

    env: str | None = None
    videos: PositiveInt | Place | None = None
    expert: str | None = None
    camera: str = ""
    overrides: Values = {}


class CotrainSetting(Setting):
    """With an `env` of its own, it has its own runs, on the table's recordings made there."""

    env: str | None = None
    demonstrations: PositiveInt | None = None
    """How many episodes of the target are recorded there, if not as many as elsewhere."""


class Table(Checked):
    env: str | None = None
    env_kwargs: Values = {}
    settings: Mapping[Name, Setting]
    methods: Mapping[Name, Values] = {}
    """The settings of each, and its `method` where it has a name of its own."""
    seeds: Mapping[Name, Seeds] = Field(min_length=1)
    """Method -> its training seeds."""
    preset: str = "fast"
    overrides: Values = {}
    episodes: PositiveInt = 20
    """Episodes that a policy is scored on."""
    scores_random: bool = False
    """Whether random actions get a row."""
    folder: Path = Path()
    """Where its paths start from."""

    @model_validator(mode="before")
    @classmethod
    def _expanded(cls, given: Values) -> Values:
        """Methods may be a list, and share one list of seeds."""
        methods, seeds = given.get("methods", {}), given.get("seeds", [0, 1, 2])
        if isinstance(methods, list | tuple):
            methods = {str(name): {} for name in methods}
        if isinstance(methods, Mapping) and not isinstance(seeds, Mapping):
            seeds = dict.fromkeys(methods, seeds)
        return {"settings": {"default": {}}, **given, "methods": methods, "seeds": seeds}

    def variant(self, name: str) -> tuple[str, dict[str, Any]]:
        """The method that a name stands for, and its settings."""
        own = {**self.overrides, **self.methods.get(name, {})}
        if "seed" in own:
            raise UserError(f"{name} has a seed of its own. List it under seeds instead.")
        return str(own.pop("method", name)), own

    def seeds_in(self, preset: str) -> Mapping[str, tuple[int, ...]]:
        return self.seeds

    def env_of(self, setting: str) -> str | None:
        return self.env

    def expert_of(self, setting: str) -> str | None:
        return None


class ImitationTable(Table):
    """Each setting has its own runs."""

    env: str
    settings: Mapping[Name, ImitationSetting] = Field(min_length=1)
    videos: PositiveInt | Place = 100
    """Their path, or how many of the expert to film."""
    prior_videos: str | None = None
    expert: str | None = None
    paper_methods: tuple[str, ...] = ()
    """If any, those that `--preset paper` runs, on five seeds."""
    presets: Mapping[str, Values] = {}
    """What the table changes in each."""

    def seeds_in(self, preset: str) -> Mapping[str, tuple[int, ...]]:
        published = dict.fromkeys(self.paper_methods, (0, 1, 2, 3, 4))
        return published if preset == "paper" and published else self.seeds

    def env_of(self, setting: str) -> str:
        return self.settings[setting].env or self.env

    def expert_of(self, setting: str) -> str | None:
        return self.settings[setting].expert or self.expert

    def videos_of(self, setting: str) -> int | str:
        return self.settings[setting].videos or self.videos


class CotrainTable(Table):
    """Each run is scored in every setting or, without an `env`, on held-out episodes."""

    settings: Mapping[Name, CotrainSetting] = Field(min_length=1)
    target: Recording | Place
    """Or its path."""
    brought: bool = False
    """`target` only describes a dataset, which the user brings as --data."""
    sources: tuple[Recording | Place, ...] = ()
    mapping: str = ""
    """Where the target is recorded, a file in its folder."""
    pooled: tuple[Name, ...] = ()
    """The methods that train one policy for all the settings' environments, on all their data."""

    def env_of(self, setting: str) -> str | None:
        return self.settings[setting].env or self.env

    def trainings(self, method: str, scored: Collection[str]) -> dict[str, list[str]]:
        """The runs that are scored in those settings, by name, and the settings of each."""
        found = defaultdict(list)
        for name in self.settings:
            found["pooled" if method in self.pooled else self.env_of(name) or "data"].append(name)
        return {run: names for run, names in found.items() if any(it in scored for it in names)}

    def data_of(self, setting: str) -> list[Recording | str]:
        """The target, and then the sources."""
        own = self.settings[setting]

        def moved(data: Recording | str, episodes: int | None = None) -> Recording | str:
            if isinstance(data, str):
                return data
            changes = {"env": own.env or data.env, "episodes": episodes or data.episodes}
            return data.model_copy(update=changes)

        return [moved(self.target, own.demonstrations), *map(moved, self.sources)]

    def recordings(self, setting: str) -> list[Recording]:
        return [each for each in self.data_of(setting) if isinstance(each, Recording)]


def read_table(given: StrPath | Values) -> ImitationTable | CotrainTable:
    if isinstance(given, Mapping):
        name, folder, values = "The comparison", Path.cwd(), given
    else:
        name, folder, values = str(given), Path(given).absolute().parent, read_toml(given)
    if not (values.get("methods") or isinstance(values.get("seeds"), Mapping)):
        raise UserError(f'{name} names no method. Add a line like methods = ["eb-laifo", "laifo"].')
    kind = CotrainTable if "target" in values else ImitationTable
    try:
        return kind.model_validate({**_as_text(values), "folder": folder})
    except ValidationError as error:
        first = error.errors()[0]
        known = f" Choose from: {', '.join(sorted(kind.model_fields.keys() - {'folder'}))}."
        is_unknown = first["type"] == "extra_forbidden" and len(first["loc"]) == 1
        raise UserError(
            f"{name}: {'.'.join(map(str, first['loc']))} is wrong. {first['msg']}."
            + known * is_unknown
        ) from error


def _as_text(value: Any) -> Any:
    """Python may give a Path where a file has text."""
    if isinstance(value, Mapping):
        return {key: _as_text(each) for key, each in value.items()}
    if isinstance(value, list | tuple | range):
        return [*map(_as_text, value)]
    return str(value) if isinstance(value, Path) else value


TABLES = {name: read_table(file) for name, file in TABLE_FILES.items()}
