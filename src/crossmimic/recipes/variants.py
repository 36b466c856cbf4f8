"""In a sweep, `METHOD-short` is an imitation method with a share of its preset's steps.

The slowest rivals then take about as long on a CPU as `eb-laifo` takes for all of them.
"""

from typing import Any

from crossmimic.imitation.settings import resolve

_SUFFIX, _SHARE = "-short", 0.4
_SCHEDULE = "steps", "start_fade_steps", "short_episodes_until"


def method_of(variant: str) -> str:
    return variant.removesuffix(_SUFFIX)


def overrides_of(variant: str, preset: str, given: dict[str, Any]) -> dict[str, Any]:
    whole = resolve(method_of(variant), preset, given)
    shortened = _SCHEDULE if variant.endswith(_SUFFIX) else ()
    return given | {name: round(_SHARE * getattr(whole, name)) for name in shortened}
