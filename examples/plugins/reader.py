"""A reader of your own: a folder with one `.npz` file for each episode.

A file holds `frames` (steps, height, width, 3), and `joints` and `commands` (steps, 2). Once this
package is installed, every command that takes a dataset reads such a folder.
"""

import numpy as np

from crossmimic import Dataset, Reader, Stored

FPS, JOINTS, CAMERA = 10, ("shoulder", "elbow"), "frames"


def fits(path):
    return any(path.glob("*.npz"))


def open_folder(path):
    files = sorted(path.glob("*.npz"))
    return Dataset(
        path,
        "npz",
        [episode(file) for file in files],
        FPS,
        cameras={CAMERA: read(files[0], CAMERA).shape[1:3]},
        columns={"joints": JOINTS, "commands": JOINTS},
        action=("commands",),
        state=("joints",),
    )


def episode(file):
    """Its numbers and its pictures are read when they are needed."""
    return Stored(
        name=str(file),
        length=len(read(file, "commands")),
        numbers=lambda: {key: read(file, key) for key in ("joints", "commands")},
        frames=lambda camera: iter(read(file, camera)),
        cameras=[CAMERA],
        # Cached pictures are made again when this file changes.
        origin=lambda _camera: [file],
    )


def read(file, key):
    with np.load(file) as arrays:
        return arrays[key]


READER = Reader(fits, open_folder)
