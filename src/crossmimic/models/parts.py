"""Load the module that a setting names."""

import pkgutil

from torch import nn

from crossmimic.core.errors import UserError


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
