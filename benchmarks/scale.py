"""Start-up and peak memory of each route, on an hour of video and on ten (Linux only).

Run it on an idle machine: python benchmarks/scale.py [imitate] [cotrain]
Each is a whole command with an empty cache, but with few updates. The episodes are copies of one.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import copies

from crossmimic.tools.record import record
from crossmimic.training.folder import Run

EPISODE_SECONDS, WALKER_SECONDS = 36, 25


def measure(*arguments):
    with tempfile.TemporaryDirectory() as folder:
        out, variables = Path(folder, "run"), os.environ | {"CROSSMIMIC_CACHE": folder}
        command = [sys.executable, "-m", "crossmimic", *map(str, arguments), "--out", out]
        start = time.time()
        process = subprocess.Popen([*command, "--no-background"], env=variables, stdout=sys.stderr)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, f"{command} failed"
        run = Run.open(out)
        before = run.policy_path.stat().st_mtime - start - run.metrics()[-1]["wall_s"]
    return f"start-up {before:.0f} s, peak memory {usage.ru_maxrss >> 10} MiB"


def imitate(folder, hours):
    record("walker-walk", folder, 1, look="full")
    (video,), count = folder.glob("*.mp4"), hours * 3600 // WALKER_SECONDS
    for index in range(1, count):
        (folder / f"copy{index}.mp4").hardlink_to(video)
    return count, measure("imitate", "--videos", folder, "--env", "walker-walk", "--steps", 4000)


def cotrain(folder, hours):
    """One camera of 160 by 120 pixels, at 30 frames a second."""
    steps, count = copies.FPS * EPISODE_SECONDS, hours * 3600 // EPISODE_SECONDS
    path = copies.lerobot(folder, count, steps, copies.picture(120, 160))
    return count, measure("cotrain", "--target", path, "--steps", 500)


if __name__ == "__main__":
    for route in (imitate, cotrain):
        for hours in (1, 10) if route.__name__ in sys.argv or len(sys.argv) == 1 else ():
            with tempfile.TemporaryDirectory() as scratch:
                episodes, found = route(Path(scratch), hours)
            print(f"{route.__name__}, {episodes} episodes, {hours} h: {found}", flush=True)
