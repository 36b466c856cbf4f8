"""Errors that a user can mend."""

import difflib
import importlib.metadata
import shlex
from collections.abc import Iterable
from pathlib import Path

from packaging.requirements import Requirement

INSTALL_EGL = "sudo apt-get install -y libegl1 libegl-mesa0 libgl1-mesa-dri libopengl0"
_AFTERWARDS = {
    # No extra can name it: it asks for labmaze, which we do not need, and which pip cannot build.
    "sim": " && pip install --no-deps dm_control",
    "aria": "  # It has no build after Python 3.12.",
}


class UserError(ValueError):
    """A mistake in the input. The message names the cause and the way out; the CLI exits 2."""


class Setback(UserError):
    """A failure outside the learner, which can therefore still be saved."""


class ImpossibleObservation(UserError):
    """An observation unlike all that a policy has learned from, for which it gives no command."""


def unknown_name(kind: str, name: str, choices: Iterable[str]) -> UserError:
    """The error for a misspelt name: the nearest match, and the choices where they are few."""
    choices = list(choices)
    message = f"Unknown {kind} {name!r}."
    if nearest := difflib.get_close_matches(name, choices, n=1):
        message += f" Did you mean {nearest[0]!r}?"
    if len(choices) <= 60:
        message += f" Choose from: {', '.join(choices)}."
    return UserError(message)


def first_line(error: BaseException) -> str:
    """Of a library's message, which may go on for pages."""
    return str(error).strip().partition("\n")[0][:200] or type(error).__name__


def missing_extra(purpose: str, extra: str) -> UserError:
    return UserError(f"{purpose} needs more packages. Run: {install_command(extra)}")


def install_command(extra: str) -> str:
    """Names the extra's own packages, since crossmimic itself is on no package index."""
    installed = next(iter(importlib.metadata.distributions(name="crossmimic")), None)
    declared = map(Requirement, (installed and installed.requires) or ())
    packages = [
        f"{each.name}{each.specifier}"
        for each in declared
        if each.marker and each.marker.evaluate({"extra": extra})
    ]
    if not packages:
        # This copy was never installed, or has been updated since.
        packages = ["-e", f"{Path(__file__).parents[3]}[{extra}]"]
    return f"pip install {shlex.join(packages)}{_AFTERWARDS.get(extra, '')}"
