"""Time `inspect` and a policy's answer, on scripted recordings of 640 by 480.

Run it on an idle machine: python benchmarks/recordings.py [inspecting] [planning]
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import copies
import h5py
import numpy as np
import onnxruntime
import torch
from copies import lab

from crossmimic.algorithms.egobridge.config import resolve
from crossmimic.algorithms.egobridge.preparation import prepare
from crossmimic.algorithms.egobridge.train import open_all
from crossmimic.deploy.export import export
from crossmimic.tools.record import record
from crossmimic.training.folder import Run, RunConfig

STEPS, PICTURE = 150, copies.picture(480, 640)


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def lerobot(folder, episodes):
    return copies.lerobot(folder / f"lerobot{episodes}", episodes, STEPS, PICTURE)


def thousandfold(folder):
    for file in [*folder.iterdir()]:
        for index in range(1, 1000):
            copy = file.with_stem(f"copy{index}")
            if file.is_dir():
                shutil.copytree(file, copy, copy_function=lambda a, b: Path(b).hardlink_to(a))
            else:
                copy.hardlink_to(file)
    return folder


def inspecting(folder):
    egodex = lab.write_egodex(folder / "egodex", 1, STEPS)
    copies.film(egodex / "0.mp4", PICTURE, STEPS)
    with h5py.File(folder / "robomimic.hdf5", "w") as file:
        for index in range(1000):
            for key in ("actions", "obs/robot0_eef_pos"):
                file[f"data/demo_{index}/{key}"] = np.random.default_rng(0).random((STEPS, 3))
    for path in (
        lerobot(folder, 1000),
        thousandfold(egodex),
        thousandfold(lab.write_aloha(folder / "aloha", 1, STEPS, compressed=True)),
        thousandfold(lab.write_egoverse(folder / "egoverse", "eva_bimanual", 1, STEPS)),
        folder / "robomimic.hdf5",
    ):
        command = [sys.executable, "-m", "crossmimic", "inspect", path]
        taken = seconds(lambda it=command: subprocess.run(it, check=True, capture_output=True))
        print(f"inspect, 1,000 episodes of {path.stem}: {taken:.1f} s")


def untrained(path, mapping=None, network="transformer"):
    """A policy, and an observation with a state that it accepts."""
    settings = resolve("target-only", "fast", {"policy": network})
    (target,), _ = opened = open_all([path], [], mapping)
    policy = prepare(*opened, settings).learner.policy
    inputs, recorded = policy.spec.inputs, target.dataset.numbers(0)
    state = {key: recorded[key][0] for key in inputs.vectors}
    return policy, dict.fromkeys(inputs.cameras, PICTURE) | state


def exported(policy, given, folder):
    config = RunConfig(kind="cotrain", env=None, method="", preset="fast", settings={})
    with Run.create(tempfile.mkdtemp(dir=folder), config) as run:
        policy.save(run.policy_path)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(export(run.path), options)
    given = {key: np.float32(each) if each.ndim == 1 else each for key, each in given.items()}
    return 1000 * statistics.median(seconds(lambda: session.run(None, given)) for _ in range(100))


def planning(folder):
    record("pusht", folder / "pusht", 1)
    mapping = lab.write_mapping(folder, lab.write_aloha(folder / "arms").name)
    for name, (policy, given) in {
        "PushT": untrained(folder / "pusht", network="keypoints"),
        "one camera, joints": untrained(lerobot(folder, 2)),
        "three cameras, two arms by inverse kinematics": untrained(folder / "arms", mapping),
    }.items():
        for threads in (1, 2):
            torch.set_num_threads(threads)
            times = [seconds(lambda p=policy, g=given: p.plan(g)) for _ in range(100)]
            print(f"A chunk, {name}, {threads} threads: {1000 * statistics.median(times):.1f} ms")
        print(f"A chunk, {name}, ONNX on one thread: {exported(policy, given, folder):.1f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in (inspecting, planning):
            if part.__name__ in sys.argv or len(sys.argv) == 1:
                part(Path(scratch))
