"""The tables that `sweep` fills: which runs, in which looks."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Table:
    env: str
    settings: Mapping[str, tuple[str, str]]
    """Name -> the demonstrator's look and the learner's."""
    seeds: Mapping[str, tuple[int, ...]]
    """Method -> its training seeds."""
    videos: int
    """Episodes that the demonstrator is filmed for."""
    episodes: int
    """Episodes that a policy is scored on."""


TABLES: Mapping[str, Table] = {
    "walker": Table(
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
    )
}
