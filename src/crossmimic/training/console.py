"""Progress and warnings, on stderr."""

import time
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
_LOG_SECONDS = 10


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
def progress_bar(
    label: str, total: int, done: int = 0, *, in_logs: bool = False
) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with the amount that is done.

    Where no bar can be drawn, as in a log file, `in_logs` gives a line now and then.
    """
    columns = TextColumn(label), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(
        *columns,
        console=_console,
        refresh_per_second=2,
        redirect_stdout=False,
        disable=bool(_label) or not _console.is_terminal,
    ) as progress:
        task = progress.add_task(label, total=total, completed=done)
        last_line = time.monotonic()

        def show(completed: int) -> None:
            nonlocal last_line
            progress.update(task, completed=completed)
            if progress.disable and in_logs and time.monotonic() - last_line > _LOG_SECONDS:
                say(f"{label}: {completed} of {total}")
                last_line = time.monotonic()

        yield show
