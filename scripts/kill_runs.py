"""Kill runs of both routes 50 times, and compare their weights with those of unbroken ones.

python scripts/kill_runs.py
"""

import random
import sys
import tempfile
from pathlib import Path

import torch

from crossmimic.tools.record import record

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import kills

KILLS = 25

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        record("walker-walk", videos := folder / "videos", 2, look="full", max_steps=200)
        record("pusht", target := folder / "target", 2)
        record("pusht-circle", source := folder / "source", 2)
        imitate = ["imitate", "--videos", videos, "--env", "walker-walk", "--steps", 8000]
        imitate += ["--update-from", 200, "--random-steps", 200, "--replay-steps", 4000]
        cotrain = ["cotrain", "--target", target, "--source", source, "--steps", 1200]
        for command in (imitate, cotrain):
            command += ["--preset", "smoke", "--eval-every", 2000, "--save-seconds", 0.1]
            unbroken, broken = (folder / f"{command[0]}-{name}" for name in "ab")
            kills.start(*command, "--out", unbroken).join()
            in_a_save = kills.train_with_kills(command, broken, random.Random(0), KILLS, 0.6)
            torch.testing.assert_close(*map(kills.weights, (broken, unbroken)), rtol=0, atol=0)
            print(f"{command[0]}: the same after {KILLS} kills, {sum(in_a_save)} of them in a save")
