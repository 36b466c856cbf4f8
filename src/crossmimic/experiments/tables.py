"""The tables that `sweep` fills: which runs, on which recordings, scored in which looks."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter

from crossmimic.core.files import read_toml
from crossmimic.core.settings import Checked
from crossmimic.tasks.tables import TABLE_FILES


class Recording(Checked):
    """Episodes of a demonstrator."""

    env: str
    look: str
    episodes: int
    seed: int = 0
    camera: str = ""
    """One of `cameras.CAMERAS`, or the plain one."""
    expert: str | None = None
    """As `record` takes it. By default the task's own."""
    size: int | None = None
    format: str | None = None


class Setting(Checked):
    shown: str
    """The demonstrator's look."""
    look: str = "default"
    """The learner's."""
    overrides: Mapping[str, Any] = {}
    methods: tuple[str, ...] = ()
    """Those that run in it unless it is asked for by name. If none is listed, all do."""
    camera: str = ""
    videos: int = 100
    env: str = ""
    """Where it is not the table's."""
    expert: str | None = None

    def takes(self, method: str) -> bool:
        return not self.methods or method in self.methods


class Table(Checked):
    env: str
    settings: Mapping[str, Setting]
    seeds: Mapping[str, tuple[int, ...]]
    """Method -> its training seeds."""
    episodes: int
    """Episodes that a policy is scored on."""
    scores_random: bool = False
    """Whether random actions get a row, as the expert does."""

    def seeds_in(self, preset: str) -> Mapping[str, tuple[int, ...]]:
        return self.seeds

    def env_of(self, setting: str) -> str:
        return self.settings[setting].env or self.env


class ImitationTable(Table):
    """Each setting has its own runs."""

    route: Literal["imitate"]
    paper_methods: tuple[str, ...]
    """Those that `--preset paper` runs, on five seeds."""
    presets: Mapping[str, Mapping[str, Any]] = {}
    """What the table changes in each."""

    def seeds_in(self, preset: str) -> Mapping[str, tuple[int, ...]]:
        published = dict.fromkeys(self.paper_methods, (0, 1, 2, 3, 4))
        return published if preset == "paper" else self.seeds


class CotrainTable(Table):
    """Each run is scored in every setting."""

    route: Literal["cotrain"]
    target: Recording | str
    """Or the description of a dataset that the user brings."""
    sources: tuple[Recording, ...] = ()
    mapping: str = ""
    """A file in the target's folder."""

    @property
    def recordings(self) -> list[Recording]:
        return [each for each in (self.target, *self.sources) if isinstance(each, Recording)]


_ANY_TABLE: TypeAdapter[ImitationTable | CotrainTable] = TypeAdapter(
    Annotated[ImitationTable | CotrainTable, Field(discriminator="route")]
)
TABLES = {name: _ANY_TABLE.validate_python(read_toml(file)) for name, file in TABLE_FILES.items()}
