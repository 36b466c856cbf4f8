"""In a sweep, a suffix on a method's name asks for a variant of it."""

from collections.abc import Mapping
from typing import Any

from crossmimic.algorithms.eb_laifo.config import ImitationSettings

SHORT = "-short"
"""Imitation on a share of the schedule, which the slowest rivals get through on a CPU."""
INIT = "-init"
"""Imitation that starts from a policy cloned from a few demonstrations."""

_SHARE, _SCHEDULE = 0.4, ("steps", "start_fade_steps", "short_episodes_until")
_OF_IMITATION = SHORT, INIT
_OF_COTRAINING: Mapping[str, Mapping[str, Any]] = {
    "-events": {"perception": "events"},
    "-unbalanced": {"reach": 0.3},
}


def imitation_method(variant: str) -> str:
    return variant.removesuffix(next(filter(variant.endswith, _OF_IMITATION), ""))


def shortened(whole: ImitationSettings) -> dict[str, int]:
    return {name: round(_SHARE * getattr(whole, name)) for name in _SCHEDULE}


def cotraining_method(variant: str) -> tuple[str, Mapping[str, Any]]:
    """And its settings."""
    suffix = next(filter(variant.endswith, _OF_COTRAINING), "")
    return variant.removesuffix(suffix), _OF_COTRAINING.get(suffix, {})
