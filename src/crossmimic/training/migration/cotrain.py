"""The settings of `cotrain` in format 1."""

from typing import Any


def upgraded(settings: dict[str, Any]) -> dict[str, Any]:
    return settings
