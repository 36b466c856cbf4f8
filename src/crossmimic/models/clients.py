"""Observations as LeRobot's and openpi's clients send them, under the names that a policy reads."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from torch import Tensor

from crossmimic.core.errors import UserError

# What Gymnasium environments call the head camera and the whole of the state.
PIXELS, STATE = "pixels", "agent_pos"
PROMPT = "prompt"

_PREFIXES = re.compile(r"^((observations?|obs)[./])?((images?|pixels)[./])?")
_DEEPEST = 3


def short_name(key: str) -> str:
    """Both `observation.images.top` and `images/top` are `top`."""
    return _PREFIXES.sub("", key).replace("/", ".")


def renamed(observation: Any, keys: Sequence[str]) -> dict[str, Any]:
    """The observation without nesting, in which `keys` are found by their short names.

    The first key is the head camera's. A camera of another name is never taken for it.
    """
    given = dict(_flat(observation)) if isinstance(observation, Mapping) else {}
    if all(key in given for key in keys):
        return given
    shorts = [*map(short_name, keys)]
    wanted = {
        key: [short] for key, short in zip(keys, shorts, strict=True) if shorts.count(short) == 1
    }
    for key, generic in ((keys[0], PIXELS), (keys[0], "image"), (STATE, STATE), (STATE, "state")):
        if generic not in shorts:
            wanted.setdefault(key, []).append(generic)
    found = {}
    for key in wanted.keys() - given.keys():
        sent = ([each for each in given if short_name(each) == name] for name in wanted[key])
        match next(filter(None, sent), []):
            case [only]:
                found[key] = given[only]
            case [one, other, *_]:
                raise UserError(f"Both {one} and {other} could be {key}. Send one of them.")
    return given | found


def prompt_of(observation: Mapping[str, Any]) -> Any:
    """LeRobot calls it `task`, and sends one for each observation of a batch."""
    prompt = observation.get(PROMPT, observation.get("task"))
    return prompt[0] if isinstance(prompt, list | tuple) and len(prompt) == 1 else prompt


def _flat(nested: Mapping[Any, Any], path: tuple[str, ...] = ()) -> Iterator[tuple[str, Any]]:
    for key, value in nested.items():
        here = *path, str(key)
        if isinstance(value, Mapping) and len(here) < _DEEPEST:
            yield from _flat(value, here)
        else:
            yield ".".join(here), value.detach().cpu() if isinstance(value, Tensor) else value
