"""The settings of `cotrain` in format 1."""

from typing import Any


def upgraded(settings: dict[str, Any]) -> dict[str, Any]:
    settings = dict(settings)
    if "discount" in settings:
        settings["pair_discount"] = settings.pop("discount")
    # A run that did train with another bandwidth keeps it, and so is not resumed with today's.
    if settings.get("alignment") != "mmd" or settings.get("bandwidth") == 1:
        settings.pop("bandwidth", None)
    return settings
