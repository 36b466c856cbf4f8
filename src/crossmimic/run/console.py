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
_label = ""


def share(label: str) -> None:
    """Other processes write to the same terminal: label this one's lines, and draw no bars."""
    global _label
    _label = f"     {label}: "


def say(message: str) -> None:
    _console.print(_label + message, soft_wrap=True)


def figure(value: float) -> str:
    """A score, which may be a share or a sum of a thousand rewards."""
    return f"{value:.3f}" if abs(value) < 10 else f"{value:.1f}"


def warn(message: str) -> None:
    _console.print(f"{_label}Warning: {message}", style="yellow", soft_wrap=True)


@contextmanager
def progress_bar(label: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with the amount that is done."""
    columns = TextColumn(label), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(
        *columns,
        console=_console,
        refresh_per_second=2,
        redirect_stdout=False,
        disable=bool(_label) or not _console.is_terminal,
    ) as progress:
        task = progress.add_task(label, total=total, completed=done)
        yield lambda completed: progress.update(task, completed=completed)
