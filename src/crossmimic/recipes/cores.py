"""How much of the machine a recipe may take."""

import multiprocessing
import os
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager

import psutil
import torch


def free_cores() -> int:
    """The cores that are idle now and that this process may use; at least one."""
    cores = os.cpu_count() or 1
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else cores
    # The load average would still count work that has just ended, such as the set-up.
    idle = cores * (1 - psutil.cpu_percent(interval=0.5) / 100)
    return max(min(round(idle), allowed), 1)


@contextmanager
def one_thread_pool(workers: int) -> Iterator[ProcessPoolExecutor]:
    """A fresh process per job, so that no run inherits another's state."""
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(workers, context, _use_one_thread, max_tasks_per_child=1) as pool:
        try:
            yield pool
        except BaseException:
            # SIGTERM makes a run save, so that it can go on from there.
            for process in multiprocessing.active_children():
                process.terminate()
            raise


def _use_one_thread() -> None:
    torch.set_num_threads(1)
