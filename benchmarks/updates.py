"""Time the `paper` updates beside plain PyTorch ones with the same networks and losses.

Run it on an idle machine: python benchmarks/updates.py [--device cuda] [imitate] [cotrain]
Each side has a process to itself.
"""

import argparse
import multiprocessing
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import plain
import torch

from crossmimic.algorithms.eb_laifo import config as imitation
from crossmimic.algorithms.eb_laifo.assembly import build_learner
from crossmimic.algorithms.egobridge import config as cotraining
from crossmimic.algorithms.egobridge.preparation import prepare
from crossmimic.algorithms.egobridge.train import open_all
from crossmimic.data.replay import Replay
from crossmimic.envs.scene import make_env
from crossmimic.envs.simulator import Simulator
from crossmimic.models.devices import has_bfloat16, prepare_torch
from crossmimic.tools.record import record


def our_imitation(device):
    chosen = {"device": device, "threads": torch.get_num_threads(), "replay_steps": 1000}
    settings = prepare_torch(imitation.resolve("eb-laifo", "paper", chosen))
    random, videos = np.random.default_rng(0), Replay(1000)
    planes = random.choice(np.uint8([0x55, 0x56, 0x15]), (1000, 1, 64, 16))
    videos.add({"planes": planes})
    learner = build_learner(
        imitation.EB_LAIFO,
        Simulator(make_env("walker-walk"), 1, 64),
        settings,
        {"videos": videos.snapshot()},
    )
    state, action = (random.uniform(-1, 1, (1000, dim)).astype(np.float32) for dim in (24, 6))
    alive = np.ones(1000, bool)
    learner.replay.add({"planes": planes, "state": state, "action": action, "alive": alive})
    return lambda: learner.update(10_000)


def our_cotraining(device):
    chosen = {"device": device, "threads": torch.get_num_threads()}
    with tempfile.TemporaryDirectory() as scratch:
        for env in ("pusht", "pusht-circle"):
            record(env, Path(scratch) / env, 1)
        opened = open_all([f"{scratch}/pusht"], [f"{scratch}/pusht-circle"], None)
        learner = prepare(*opened, cotraining.resolve("egobridge", "paper", chosen)).learner
    return lambda: learner.update(10_000)


def seconds(build, device):
    update, times = build(device), []
    for _ in range(4 if device == "cpu" else 50):
        start = time.perf_counter()
        update()
        torch.zeros(1, device=device).item()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


PAIRS = {"imitate": (plain.eb_laifo, our_imitation), "cotrain": (plain.egobridge, our_cotraining)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("routes", nargs="*", default=list(PAIRS))
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    if options.device != "cpu" and not torch.cuda.is_available():
        print("Skipped: there is no CUDA device.")
        raise SystemExit
    print(f"{options.device}, {'with' if has_bfloat16(options.device) else 'without'} bfloat16")
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        for route in options.routes:
            theirs, ours = (
                pool.submit(seconds, each, options.device).result() for each in PAIRS[route]
            )
            print(f"{route}: plain {theirs:.3f} s, ours {ours:.3f} s: {theirs / ours:.1f} times")
