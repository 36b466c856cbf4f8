"""Datasets that live in memory, for tests of what their numbers mean."""

from pathlib import Path

import numpy as np

from crossmimic.algorithms.egobridge.config import resolve
from crossmimic.algorithms.egobridge.data.demonstrations import Demonstrations, Trajectory
from crossmimic.algorithms.egobridge.data.rigging import new_rig
from crossmimic.core.types import unnamed
from crossmimic.data.dataset import Dataset, Stored
from crossmimic.data.mapping import Entry


def wander(seed, steps=120, joints=3, fps=10):
    """Smooth paths within -1..1."""
    random, times = np.random.default_rng(seed), np.arange(steps)[:, None, None] / fps
    rates, phases = random.uniform(0.3, 2, (joints, 3)), random.uniform(0, 7, (joints, 3))
    return np.sin(times * rates + phases).mean(2)


def noise(camera, step):
    return np.random.default_rng(step).integers(0, 256, (16, 16, 3), np.uint8)


def dataset(episode, count=4, names=None, fps=10, cameras=("top",), picture=noise):
    """`episode` gives the columns from an index. `names` is a list for all, or one by column."""
    episodes = [episode(index) for index in range(count)]
    names = names if isinstance(names, dict) else dict.fromkeys(("action", "state"), names)
    columns = {k: tuple(names.get(k) or unnamed(v.shape[1])) for k, v in episodes[0].items()}

    def stored(index, numbers):
        steps = len(numbers["action"])

        def frames(camera):
            return (picture(camera, step) for step in range(steps))

        return Stored(
            f"episode {index}",
            steps,
            lambda: numbers,
            frames,
            cameras,
            timestamps=lambda: numbers.get("timestamp"),
        )

    return Dataset(
        Path("robot"),
        "memory",
        [stored(index, numbers) for index, numbers in enumerate(episodes)],
        fps,
        dict.fromkeys(cameras, (16, 16)),
        columns,
        ("action",),
        ("state",) * ("state" in columns),
    )


def rigged(dataset, entry=None, episode=0, **settings):
    source = Demonstrations.checked(dataset, entry or Entry())
    settings = resolve("cotrain", "fast", {"horizon": 8, "executed": 4, **settings})
    rig = new_rig(source, settings, dataset.fps, calibrated=False)
    return rig, Trajectory(source, episode, rig)
