"""Find the parts that a method's settings name."""

import importlib
import pkgutil
from typing import TypeVar

from torch import nn

from crossmimic.core.errors import UserError, unknown_name

T = TypeVar("T")


def find_part(kind: str, name: str) -> type[nn.Module]:
    """`name` is module:Class."""
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(
            f"Cannot load the {kind} {name} ({error}). Check its name and PYTHONPATH."
        ) from error
    if not (isinstance(found, type) and issubclass(found, nn.Module)):
        raise UserError(f"The {kind} {name} is not a subclass of torch.nn.Module.")
    return found


def design_in(package: str, design: str, plain: type[T]) -> type[T]:
    """The subclass of `plain` in the package's file of that name. Nothing else is imported."""
    if design == "plain":
        return plain
    files = [each.name for each in pkgutil.iter_modules(importlib.import_module(package).__path__)]
    if design not in files:
        raise unknown_name("design", design, files)
    module = importlib.import_module(f"{package}.{design}")
    (found,) = (each for each in plain.__subclasses__() if each.__module__ == module.__name__)
    return found
