"""Run long jobs side by side, on this machine or on a cluster."""

import itertools
import os
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import ExitStack
from dataclasses import dataclass

import loky
import psutil

from crossmimic.training.workers import processes


@dataclass(frozen=True)
class Pool:
    size: int
    cluster: Executor | None = None
    """Without one, each job has a new process here, so that no run inherits another's state."""

    def run[T](self, jobs: Iterable[Callable[[], T]], done: Callable[[T], object]) -> None:
        """Give `done` each result as it comes. After an error, runs save and no other starts."""
        waiting = iter(jobs)
        running: dict[Future[T], ExitStack] = {}
        with ExitStack() as lifetimes:
            while True:
                for job in itertools.islice(waiting, self.size - len(running)):
                    lifetime = lifetimes.enter_context(ExitStack())
                    worker = self.cluster or lifetime.enter_context(processes(1, trains=True))
                    running[worker.submit(job)] = lifetime
                if not running:
                    return
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    with running.pop(future):
                        done(future.result())


def free_cores() -> int:
    """The cores that are idle now and that this process may use; at least one."""
    cores, allowed = os.cpu_count() or 1, int(loky.cpu_count())
    # The load average would still count work that has just ended, such as the set-up.
    idle = cores * (1 - psutil.cpu_percent(interval=0.5) / 100)
    return max(min(round(idle), allowed), 1)
