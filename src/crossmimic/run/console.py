"""Progress and warnings, on stderr."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeRemainingColumn,
)

# Messages hold users' paths, which must not be read as markup.
_console = Console(stderr=True, markup=False, emoji=False, highlight=False)


def say(message: str) -> None:
    _console.print(message, soft_wrap=True)


def warn(message: str) -> None:
    _console.print(f"Warning: {message}", style="yellow", soft_wrap=True)


@contextmanager
def progress_bar(label: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with the amount that is done."""
    columns = TextColumn(label), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(
        *columns,
        console=_console,
        refresh_per_second=2,
        redirect_stdout=False,
        disable=not _console.is_terminal,
    ) as progress:
        task = progress.add_task(label, total=total, completed=done)
        yield lambda completed: progress.update(task, completed=completed)
