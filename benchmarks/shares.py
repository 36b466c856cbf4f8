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

import copies
import torch
from torch.utils.flop_counter import FlopCounterMode

import crossmimic
from crossmimic.algorithms.eb_laifo.learner import ImitationLearner
from crossmimic.algorithms.egobridge.learner import CotrainLearner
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
    side, watch = 2048, []
    a, b = torch.randn(2, side, side).to(dtype)
    for _ in range(10):
        start = time.perf_counter()
        a @ b
        watch.append(time.perf_counter() - start)
    return 2 * side**3 / min(watch)


def report(name, train):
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
        train(background=False, device="cpu")
    seconds = watch.seconds
    seconds["networks"] = seconds.pop("update") - seconds["data"] - seconds["optimiser"]
    shares = ", ".join(f"{part} {spent / seconds.total():.0%}" for part, spent in seconds.items())
    dtype = torch.bfloat16 if uses_bfloat16(watch.settings) else torch.float32
    rate = watch.operations * watch.updates / (seconds["networks"] + seconds["optimiser"])
    print(
        f"{name}: {1000 * seconds.total() / watch.updates:.1f} ms an update; {shares}; "
        f"{rate / 1e9:.0f} GFLOP/s, {rate / peak(dtype):.0%} of the peak in {dtype}"
    )


def imitate(folder):
    crossmimic.record("walker-walk", folder / "videos", 2, look="full")
    return functools.partial(crossmimic.imitate, folder / "videos", "walker-walk", steps=12_000)


def keypoints(folder):
    return cotraining(folder, "pusht", "pusht-circle")


def transformer(folder):
    mapping = folder / "drawer/mapping.toml"
    return functools.partial(cotraining(folder, "drawer", "drawer-hand"), mapping=mapping)


def ensemble(folder):
    path = copies.lerobot(folder / "data", 4, 150, copies.picture(480, 640))
    return functools.partial(crossmimic.cotrain, path, steps=450)


def cotraining(folder, robot, person):
    for env in (robot, person):
        crossmimic.record(env, folder / env, 2)
    return functools.partial(crossmimic.cotrain, folder / robot, source=folder / person, steps=450)


if __name__ == "__main__":
    for run in (imitate, keypoints, ensemble, transformer):
        if run.__name__ in sys.argv or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as scratch:
                report(run.__name__, functools.partial(run(Path(scratch)), out=f"{scratch}/run"))
