"""Time DTW beside tslearn's, and pairing and transport beside a whole update.

Run it on an idle machine: python benchmarks/alignment.py
"""

import statistics
import tempfile
import time
from pathlib import Path

import torch
from tslearn.metrics import cdist_dtw

from crossmimic import ops
from crossmimic.algorithms.egobridge.config import resolve
from crossmimic.algorithms.egobridge.learner import alignment_loss
from crossmimic.algorithms.egobridge.preparation import prepare
from crossmimic.algorithms.egobridge.train import open_all
from crossmimic.tools.record import record

BATCH, ROUNDS = 32, 5


def milliseconds(work, calls):
    def mean():
        start = time.perf_counter()
        for _ in range(calls):
            work()
        return 1000 * (time.perf_counter() - start) / calls

    work()
    return statistics.median(mean() for _ in range(ROUNDS))


def time_dtw(length):
    a, b = torch.randn(2, BATCH, length, 2)
    ours = milliseconds(lambda: ops.pairwise_dtw(a, b), 20)
    theirs = milliseconds(lambda: cdist_dtw(a.numpy(), b.numpy()), 3)
    print(
        f"DTW of {length}: tslearn {theirs:.1f} ms, ours {ours:.2f} ms: {theirs / ours:.0f} times"
    )


def time_update(folder):
    for env in ("pusht", "pusht-circle"):
        record(env, folder / env, 3)
    settings = resolve("egobridge", "fast", {"alignment_start": 0})
    learner = prepare(
        *open_all([folder / "pusht"], [folder / "pusht-circle"], None), settings
    ).learner
    update = milliseconds(lambda: learner.update(1000), 40)
    # The inputs of real updates, since the solver's steps depend on them.
    inputs = []
    learner._alignment.register_forward_pre_hook(lambda _, given: inputs.append(given))
    for _ in range(20):
        learner.update(1000)
    loss = alignment_loss(settings)

    def align():
        for source, target, *actions in inputs:
            loss(
                source.detach().requires_grad_(), target.detach().requires_grad_(), *actions
            ).backward()

    part = milliseconds(align, 1) / len(inputs)
    print(f"Update {update:.1f} ms, its alignment and gradient {part:.1f} ms: {part / update:.1%}")


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.manual_seed(0)
    for length in (16, 100):
        time_dtw(length)
    with tempfile.TemporaryDirectory() as scratch:
        time_update(Path(scratch))
