"""Time a stretch of default training on one core, and in each way of using two.

Run it on an idle machine: python benchmarks/training.py [imitate] [keypoints] [ensemble] ...
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from workloads import WORKLOADS

from crossmimic.training.folder import Run

PYTHON = sys.executable, "-m"
LOOPBACK = "--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1"
TORCHRUN = *PYTHON, "torch.distributed.run", *LOOPBACK, "--nproc-per-node", 2, "-m"
# Name -> what starts the command, and its further flags.
WAYS = {
    "imitate": {"two processes": (PYTHON, ())},
    "cotrain": {"two threads": (PYTHON, ("--threads", 2)), "torchrun": (TORCHRUN, ())},
}


def pace(launcher, *arguments):
    """Seconds a step from the curve's first point to its last, so without the start-up."""
    with tempfile.TemporaryDirectory() as out:
        command = [*launcher, "crossmimic", *arguments, "--device", "cpu", "--out", out]
        subprocess.run([*map(str, command)], check=True, stdout=sys.stderr)
        first, *_, last = Run.open(out).metrics()
    return (last["wall_s"] - first["wall_s"]) / (last["step"] - first["step"])


if __name__ == "__main__":
    for name in sys.argv[1:] or WORKLOADS:
        with tempfile.TemporaryDirectory() as scratch:
            command = WORKLOADS[name](Path(scratch))
            alone = pace(PYTHON, *command, "--threads", 1, "--no-background")
            gains = ", ".join(
                f"{way} {alone / pace(launcher, *command, *flags):.2f} times"
                for way, (launcher, flags) in WAYS[command[0]].items()
            )
        print(f"{name}: {1000 * alone:.1f} ms a step on one core; {gains}", flush=True)
