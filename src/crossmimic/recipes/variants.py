"""In a sweep, a suffix on a method's name changes its settings.

`METHOD-short` is an imitation method with a share of its preset's steps. The slowest rivals then
take about as long on a CPU as `eb-laifo` takes for all of them. The others are co-training's.
"""

from typing import Any

from crossmimic.imitation.settings import resolve

_SUFFIX, _SHARE = "-short", 0.4
_SCHEDULE = "steps", "start_fade_steps", "short_episodes_until"
_OPTIONS: dict[str, dict[str, Any]] = {
    "-events": {"perception": "events"},
    "-unbalanced": {"reach": 0.3},
}


def method_of(variant: str) -> str:
    return variant.removesuffix(next(filter(variant.endswith, _OPTIONS), _SUFFIX))


def options_of(variant: str) -> dict[str, Any]:
    return _OPTIONS.get(variant.removeprefix(method_of(variant)), {})


def overrides_of(variant: str, preset: str, given: dict[str, Any]) -> dict[str, Any]:
    whole = resolve(method_of(variant), preset, given)
    shortened = _SCHEDULE if variant.endswith(_SUFFIX) else ()
    return given | {name: round(_SHARE * getattr(whole, name)) for name in shortened}
