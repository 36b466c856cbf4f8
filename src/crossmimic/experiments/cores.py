"""How much of the machine a recipe may take."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any

import psutil

from crossmimic.training.workers import dead_worker, settle_in

_SCIPY = "scipy.linalg", "scipy.ndimage", "scipy.spatial"


def free_cores() -> int:
    """The cores that are idle now and that this process may use; at least one."""
    cores = os.cpu_count() or 1
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else cores
    # The load average would still count work that has just ended, such as the set-up.
    idle = cores * (1 - psutil.cpu_percent(interval=0.5) / 100)
    return max(min(round(idle), allowed), 1)


def fresh_processes() -> Any:
    """Where it can be, each is forked from one that has only imported, which saves seconds."""
    if sys.platform != "linux":
        return multiprocessing.get_context("spawn")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["torch._dynamo", "matplotlib.figure", "numba", *_SCIPY])
    return context


@contextmanager
def one_thread_pool(workers: int) -> Iterator[ProcessPoolExecutor]:
    """A fresh process per job, so that no run inherits another's state."""
    # SIGTERM makes a run save, so that it can go on from there.
    start = settle_in, (os.getpid(), signal.SIGTERM)
    with ProcessPoolExecutor(workers, fresh_processes(), *start, max_tasks_per_child=1) as pool:
        try:
            yield pool
        except BrokenExecutor as error:
            raise dead_worker() from error
        except BaseException:
            for process in multiprocessing.active_children():
                process.terminate()
            raise
