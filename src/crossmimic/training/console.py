"""Progress and warnings, on stderr."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

# Messages hold users' paths, which must not be read as markup.
_console = Console(stderr=True, markup=False, emoji=False, highlight=False)
_label = ""
_LOG_SECONDS = 10
_RATE_SECONDS = 120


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


class TimeLeft:
    """By the rate over the later half of the time so far, which forgets an unusual start."""

    def __init__(self, total: int) -> None:
        self._total, self._start = total, 0.0
        self._marks: deque[tuple[float, int]] = deque()

    def mark(self, done: int) -> None:
        now, marks = time.monotonic(), self._marks
        self._start = self._start if marks else now
        marks.append((now, done))
        while len(marks) > 2 and now - marks[1][0] >= min((now - self._start) / 2, _RATE_SECONDS):
            marks.popleft()

    def __str__(self) -> str:
        """Empty until there is a rate."""
        if not self._marks or self._marks[0][1] == self._marks[-1][1]:
            return ""
        (then, before), (now, done) = self._marks[0], self._marks[-1]
        seconds = max(self._total - done, 0) * (now - then) / (done - before)
        return f"{timedelta(seconds=round(seconds))} left"


@contextmanager
def progress_bar(
    label: str, total: int, done: int = 0, *, in_logs: bool = False
) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with the amount that is done.

    Where no bar can be drawn, as in a log file, `in_logs` gives a line now and then.
    """
    left = TimeLeft(total)
    columns = TextColumn(label), BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}")
    with Progress(
        *columns,
        console=_console,
        refresh_per_second=2,
        redirect_stdout=False,
        disable=bool(_label) or not _console.is_terminal,
    ) as progress:
        task = progress.add_task("", total=total, completed=done)
        last_line = time.monotonic()

        def show(completed: int) -> None:
            nonlocal last_line
            left.mark(completed)
            progress.update(task, completed=completed, description=str(left))
            if progress.disable and in_logs and time.monotonic() - last_line > _LOG_SECONDS:
                say(f"{label}: {completed} of {total}")
                last_line = time.monotonic()

        yield show
