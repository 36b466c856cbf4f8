"""How many steps an environment takes in a second of its own time."""

import math
from numbers import Real
from typing import Any

import gymnasium

# Gymnasium's interface has no such time. These are the names that its libraries give it.
_PERIODS = ("step_dt", "control_dt", "control_timestep", "dt")
_RATES = ("control_freq", "control_frequency", "control_hz")
_SUBSTEPS = ("frame_skip", "action_repeat", "decimation", "substeps", "n_substeps", "num_substeps")


def step_rate(env: gymnasium.Env[Any, Any]) -> float | None:
    """`render_fps` only paces a window, so it counts where the step's own time is not given."""
    stated = _positive(env.metadata.get("render_fps"))
    rates = [*_offered(env, _RATES), *(1 / period for period in _offered(env, _PERIODS))]
    if not rates:
        return stated
    # Some call one of a step's several integrations dt.
    substeps = [1, *_offered(env, _SUBSTEPS)]
    if stated and any(math.isclose(rates[0], stated * each, rel_tol=1e-3) for each in substeps):
        return stated
    return round(rates[0], 6)


def _offered(env: gymnasium.Env[Any, Any], names: tuple[str, ...]) -> list[float]:
    found = (env.get_wrapper_attr(name) for name in names if env.has_wrapper_attr(name))
    values = (_positive(each() if callable(each) else each) for each in found)
    return [value for value in values if value]


def _positive(value: Any) -> float | None:
    is_positive = isinstance(value, Real) and 0 < float(value) < math.inf
    return float(value) if is_positive else None
