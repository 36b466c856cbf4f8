"""Time a stretch of each route's default training.

Run it on an idle machine: python benchmarks/training.py [imitate] [cotrain]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from crossmimic.tools.record import record
from crossmimic.training.folder import Run


def train(*arguments):
    """As a command. Returns the curve, and what its process used."""
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "crossmimic", *map(str, arguments), "--out", out]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, f"{command} failed"
        return Run.open(out).metrics(), usage


def pace(*arguments):
    """From the curve's first point to its last, so without the start-up."""
    (first, *_, last), _ = train(*arguments, "--eval-episodes", 1)
    seconds = (last["wall_s"] - first["wall_s"]) / (last["step"] - first["step"])
    return f"{1000 * seconds:.1f} ms a step"


# Points on the curve are as much closer as they have fewer episodes, so they cost the same share.
def imitate(folder):
    record("walker-walk", folder / "videos", 2, look="full")
    data = "--videos", folder / "videos", "--env", "walker-walk"
    print("imitate:", pace("imitate", *data, "--steps", 15_000, "--eval-every", 5000))


def cotrain(folder):
    for env in ("pusht", "pusht-circle"):
        record(env, folder / env, 2)
    data = "--target", folder / "pusht", "--source", folder / "pusht-circle", "--env", "pusht"
    for flags in ([], ["--threads", 2], ["--compile", "always"]):
        found = pace("cotrain", *data, *flags, "--steps", 1000, "--eval-every", 500)
        print("cotrain:", found, *flags)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in (imitate, cotrain):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part(Path(scratch))
