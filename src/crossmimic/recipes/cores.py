"""How much of the machine a recipe may take."""

import os

import psutil


def free_cores() -> int:
    """The cores that are idle now and that this process may use; at least one."""
    cores = os.cpu_count() or 1
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else cores
    # The load average would still count work that has just ended, such as the set-up.
    idle = cores * (1 - psutil.cpu_percent(interval=0.5) / 100)
    return max(min(round(idle), allowed), 1)
