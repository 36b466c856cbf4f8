"""The tables that `sweep` fills: which runs, on which recordings, scored in which looks."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Recording:
    """Episodes of the shipped demonstrator."""

    env: str
    look: str
    episodes: int
    seed: int = 0


@dataclass(frozen=True)
class Table:
    env: str
    settings: Mapping[str, tuple[str, str]]
    """Name -> the demonstrator's look and the learner's."""
    seeds: Mapping[str, tuple[int, ...]]
    """Method -> its training seeds."""
    episodes: int
    """Episodes that a policy is scored on."""


@dataclass(frozen=True)
class ImitationTable(Table):
    """Each setting has its own runs."""

    videos: int
    """Episodes that the demonstrator is filmed for."""


@dataclass(frozen=True)
class CotrainTable(Table):
    """Each run is scored in every setting."""

    target: Recording | None
    """None where the user brings the target dataset."""
    sources: tuple[Recording, ...] = ()


def _looks(**looks: str) -> dict[str, tuple[str, str]]:
    return {name.replace("_", "-"): (look, look) for name, look in looks.items()}


PUSHT = CotrainTable(
    env="pusht",
    settings=_looks(base="default", purple="purple", purple_mirrored="purple-mirrored"),
    seeds={
        "egobridge": (0, 1, 2),
        "cotrain": (0, 1, 2),
        "target-only": (0, 1, 2),
        "ot": (0,),
        "mmd": (0,),
        "mse-ot": (0,),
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

TABLES: Mapping[str, ImitationTable | CotrainTable] = {
    "walker": ImitationTable(
        env="walker-walk",
        settings={
            "full": ("full", "default"),
            "light": ("light", "dim"),
            "body": ("body", "default"),
            "floor": ("floor", "default"),
            "background": ("background", "default"),
        },
        seeds={"eb-laifo": (0, 1, 2), "laifo": (0,), "eb-laifo-plain": (0,)},
        videos=100,
        episodes=20,
    ),
    "pusht": PUSHT,
    "pusht-human": CotrainTable(
        env="pusht-circle",
        settings=_looks(base="default"),
        seeds={"target-only": (0,)},
        episodes=100,
        target=None,
    ),
}
