"""The tables that `sweep` fills: which runs, on which recordings, scored in which looks."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any


@dataclass(frozen=True)
class Recording:
    """Episodes of the shipped demonstrator."""

    env: str
    look: str
    episodes: int
    seed: int = 0
    camera: str = ""
    """One of `cameras.CAMERAS`, or the plain one."""
    skilled: bool = True
    """If not, it acts at random."""
    size: int | None = None
    format: str | None = None


@dataclass(frozen=True)
class Setting:
    shown: str
    """The demonstrator's look."""
    look: str = "default"
    """The learner's."""
    overrides: Mapping[str, Any] = field(default_factory=dict)
    methods: tuple[str, ...] = ()
    """Those that run in it unless it is asked for by name. If none is listed, all do."""
    camera: str = ""
    videos: int = 100
    env: str = ""
    """Where it is not the table's."""

    def takes(self, method: str) -> bool:
        return not self.methods or method in self.methods


@dataclass(frozen=True)
class Table:
    env: str
    settings: Mapping[str, Setting]
    seeds: Mapping[str, tuple[int, ...]]
    """Method -> its training seeds."""
    episodes: int
    """Episodes that a policy is scored on."""

    def seeds_in(self, preset: str) -> Mapping[str, tuple[int, ...]]:
        return self.seeds

    def env_of(self, setting: str) -> str:
        return self.settings[setting].env or self.env


@dataclass(frozen=True)
class ImitationTable(Table):
    """Each setting has its own runs."""

    paper_methods: tuple[str, ...]
    """Those that `--preset paper` runs, on five seeds."""
    presets: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """What the table changes in each."""

    def seeds_in(self, preset: str) -> Mapping[str, tuple[int, ...]]:
        published = dict.fromkeys(self.paper_methods, (0, 1, 2, 3, 4))
        return published if preset == "paper" else self.seeds


@dataclass(frozen=True)
class CotrainTable(Table):
    """Each run is scored in every setting."""

    target: Recording | None
    """None where the user brings the target dataset."""
    sources: tuple[Recording, ...] = ()
    mapping: str = ""
    """A file in the target's folder."""


def _looks(**looks: str) -> dict[str, Setting]:
    return {name.replace("_", "-"): Setting(look, look) for name, look in looks.items()}


def _noisy(level: float, **overrides: float) -> Setting:
    return Setting("full", overrides={"event_noise": level, **overrides})


PUSHT = CotrainTable(
    env="pusht",
    settings=_looks(base="default", purple="purple", purple_mirrored="purple-mirrored"),
    seeds={
        "egobridge": (0, 1, 2),
        "cotrain": (0, 1, 2),
        "target-only": (0, 1, 2),
        "egobridge-unbalanced": (0, 1, 2),
        **dict.fromkeys(("ot", "mmd", "mse-ot", "egobridge-events", "target-only-events"), (0,)),
    },
    episodes=100,
    target=Recording("pusht", "default", 100),
    sources=(
        Recording("pusht-circle", "default", 100, seed=1),
        Recording("pusht-circle", "purple", 50, seed=2),
        Recording("pusht-circle", "purple-mirrored", 50, seed=3),
        Recording("pusht-circle", "mirrored", 50, seed=4),
    ),
)

DRAWER = CotrainTable(
    env="drawer",
    settings=_looks(
        all="default",
        seen="seen",
        held_out="held-out",
        new_object="new-object",
        new_scene="new-scene",
    ),
    seeds={
        "egobridge": (0, 1, 2),
        "cotrain": (0, 1, 2),
        "egobridge-unbalanced": (0, 1, 2),
        **dict.fromkeys(("target-only", "egomimic", "mimicplay", "atm", "ot", "mse-ot"), (0,)),
    },
    episodes=48,
    target=Recording("drawer", "seen", 144),
    sources=(
        Recording("drawer-hand", "default", 216, seed=1),
        Recording("drawer-hand", "new-object", 72, seed=2),
        Recording("drawer-hand", "new-scene", 72, seed=3),
    ),
    mapping="mapping.toml",
)


def _from_video(table: CotrainTable, seeds: tuple[int, ...]) -> CotrainTable:
    """The same episodes of the source, as plain MP4 files."""
    sources = tuple(replace(each, format="mp4") for each in table.sources)
    return replace(table, seeds={"egobridge-video": seeds}, sources=sources)


_LIGHT = {"augmentation": "brightness", "brightness_range": (0.5, 2)}

ADROIT = ImitationTable(
    env="adroit-door",
    settings={
        f"{task}-{look}": Setting("default", look, overrides, env=f"adroit-{task}")
        for task in ("door", "hammer")
        for look, overrides in (("light", _LIGHT), ("color", {}))
    },
    seeds=dict.fromkeys(("eb-laifo", "task-only", "c-laifo", "laifo"), (0,)),
    paper_methods=("eb-laifo", "c-laifo", "laifo"),
    episodes=20,
    presets={
        "paper": {
            "steps": 1_000_000,
            "size": 84,
            "batch": 256,
            "expert_batch": 256,
            "n_step": 3,
            "discriminator_learning_rate": 4e-4,
        }
    },
)

_RIVALS = "laifo-aug", "c-laifo", "patchail", "disentangail"

TABLES: Mapping[str, ImitationTable | CotrainTable] = {
    "walker": ImitationTable(
        env="walker-walk",
        settings={
            "full": Setting("full"),
            "light": Setting("light", "dim", {"augmentation": "brightness"}),
            "body": Setting("body"),
            "floor": Setting("floor"),
            "background": Setting("background"),
            "no-gap": Setting("default", methods=_RIVALS),
            "inverted": Setting("inverted", methods=("eb-laifo", "eb-laifo-invariant")),
            "event-files": Setting("full", methods=("eb-laifo",), camera="events", videos=20),
            "messy": Setting("full", "default", {"deflicker": True}, ("eb-laifo",), "messy", 10),
        },
        seeds={
            "eb-laifo": (0, 1, 2),
            **dict.fromkeys(("eb-laifo-invariant", "eb-laifo-plain", "laifo", *_RIVALS), (0,)),
        },
        paper_methods=("eb-laifo", *_RIVALS),
        episodes=20,
    ),
    "noise": ImitationTable(
        env="walker-walk",
        settings={
            **{f"noise-{level}": _noisy(level) for level in (0.01, 0.1, 0.2, 0.5)},
            "noise-0.2-raised": _noisy(0.2, event_threshold=0.45),
        },
        seeds={"eb-laifo": (0,)},
        paper_methods=("eb-laifo",),
        episodes=20,
    ),
    "adroit": ADROIT,
    "pusht": PUSHT,
    "pusht-video": _from_video(PUSHT, (0, 1, 2)),
    "drawer": DRAWER,
    "drawer-video": _from_video(DRAWER, (0,)),
    "pusht-human": CotrainTable(
        env="pusht-circle",
        settings=_looks(base="default"),
        seeds={"target-only": (0,)},
        episodes=100,
        target=None,
    ),
}
