"""Where the time of a default run goes on one core, and how near its networks come to the peak.

Run it on an idle machine: python benchmarks/shares.py [imitate] [keypoints] [ensemble] ...
"""

import functools
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import torch
from torch.utils.flop_counter import FlopCounterMode
from workloads import WORKLOADS

from crossmimic.algorithms.eb_laifo.learner import ImitationLearner
from crossmimic.algorithms.egobridge.learner import CotrainLearner
from crossmimic.cli.main import main
from crossmimic.models.devices import uses_bfloat16
from crossmimic.models.soap import Soap
from crossmimic.training import online

WARM_UP = 50


class Stopwatch:
    """It starts after some updates, the last of which has its operations counted."""

    def __init__(self):
        self.seconds, self.updates = Counter(), -WARM_UP

    def timed(self, name, function):
        @functools.wraps(function)
        def wrapper(*arguments, **options):
            start, result = time.perf_counter(), function(*arguments, **options)
            self.seconds[name] += time.perf_counter() - start
            return result

        return wrapper

    def counted(self, update):
        def wrapper(learner, step):
            self.updates += 1
            if self.updates:
                return self.timed("update", update)(learner, step)
            with FlopCounterMode(display=False) as counter:
                metrics = update(learner, step)
            self.operations, self.settings = counter.get_total_flops(), learner._settings
            self.seconds.clear()
            return metrics

        return wrapper


def peak(dtype):
    """Operations a second, in the best of some large matrix products."""
    side, times = 2048, []
    a, b = torch.randn(2, side, side).to(dtype)
    for _ in range(10):
        start = time.perf_counter()
        a @ b
        times.append(time.perf_counter() - start)
    return 2 * side**3 / min(times)


def report(name, *command):
    watch = Stopwatch()
    parts = [(online, "explore", "simulator")]
    parts += [(each, "sample", "data") for each in (ImitationLearner, CotrainLearner)]
    parts += [(each, "step", "optimiser") for each in (torch.optim.Adam, Soap)]
    with ExitStack() as stack:
        for owner, method, part in parts:
            timed = watch.timed(part, getattr(owner, method))
            stack.enter_context(mock.patch.object(owner, method, timed))
        for each in (ImitationLearner, CotrainLearner):
            stack.enter_context(mock.patch.object(each, "update", watch.counted(each.update)))
        assert main([*map(str, command), "--device", "cpu", "--no-background"]) == 0
    seconds = watch.seconds
    seconds["networks"] = seconds.pop("update") - seconds["data"] - seconds["optimiser"]
    shares = ", ".join(f"{part} {spent / seconds.total():.0%}" for part, spent in seconds.items())
    dtype = torch.bfloat16 if uses_bfloat16(watch.settings) else torch.float32
    rate = watch.operations * watch.updates / (seconds["networks"] + seconds["optimiser"])
    print(
        f"{name}: {1000 * seconds.total() / watch.updates:.1f} ms an update; {shares}; "
        f"{rate / 1e9:.0f} GFLOP/s, {rate / peak(dtype):.0%} of the peak in {dtype}"
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or WORKLOADS:
        with tempfile.TemporaryDirectory() as scratch:
            report(name, *WORKLOADS[name](Path(scratch)), "--out", Path(scratch, "run"))
