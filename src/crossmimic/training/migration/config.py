"""config.json of format 1, in today's terms. The file itself is left as it is."""

from typing import Any

from crossmimic.training.migration import cotrain, imitate

_SETTINGS = {"imitate": imitate.upgraded, "expert": imitate.upgraded, "cotrain": cotrain.upgraded}


def upgraded_config(stored: dict[str, Any]) -> dict[str, Any]:
    if stored["format_version"] > 1:
        return stored
    settings = _SETTINGS[stored["kind"]](stored["settings"])
    return stored | {"format_version": 2, "settings": settings}
