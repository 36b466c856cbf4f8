"""Things of one kind by name. Other packages add theirs through entry points."""

import functools
import pkgutil
from collections.abc import Iterator, Mapping
from importlib.metadata import entry_points

from crossmimic.core.errors import UserError, first_line, missing_extra, unknown_name


class Registry[T]:
    """One that is given as the text `module:object` is imported on first use.

    `extra` is the one of ours that has the packages which the built-in ones import.
    """

    def __init__(
        self, kind: str, group: str, built_in: Mapping[str, str | T], extra: str | None = None
    ) -> None:
        self._kind, self._group, self._built_in, self._extra = kind, group, built_in, extra

    def __iter__(self) -> Iterator[str]:
        """The built-in names, in their order, and then the others."""
        return iter(self._entries)

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __getitem__(self, name: str) -> T:
        if name not in self:
            raise unknown_name(self._kind, name, self)
        if not isinstance(entry := self._entries[name], str):
            return entry
        try:
            found: T = pkgutil.resolve_name(entry)
        except (ImportError, AttributeError) as error:
            if self._extra and name in self._built_in and isinstance(error, ModuleNotFoundError):
                raise missing_extra(f"The {self._kind} {name}", self._extra) from error
            raise UserError(
                f"Cannot load the {self._kind} {name} from {entry} ({first_line(error)}). "
                "Install its package again, or remove it."
            ) from error
        return found

    @functools.cached_property
    def _entries(self) -> dict[str, str | T]:
        added = {each.name: each.value for each in entry_points(group=self._group)}
        # No package may change what a built-in name, and so a stored run, means.
        return {**self._built_in, **dict(sorted(added.items())), **self._built_in}
