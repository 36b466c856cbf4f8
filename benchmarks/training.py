"""Time a stretch of each route's default training, beside the same from an earlier commit.

Run it on an idle machine: python benchmarks/training.py COMMIT [imitate] [cotrain] [videos]
`videos` gives the time and memory that `imitate` takes with 100 videos and with 1,000.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from crossmimic.tools.record import record
from crossmimic.training.folder import Run

ROOT = Path(__file__).parents[1]
PROGRAM = "import crossmimic, json, sys; getattr(crossmimic, sys.argv[1])(**json.load(sys.stdin))"


def train(checkout, route, **options):
    """In a new process. Returns the curve, and what that process used."""
    with tempfile.TemporaryDirectory() as out:
        process = subprocess.Popen(
            [sys.executable, "-c", PROGRAM, route],
            stdin=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": str(checkout / "src")},
        )
        with process.stdin as arguments:
            arguments.write(json.dumps({"out": out, **options}, default=str).encode())
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, f"{route} failed with {options}"
        return Run.open(out).metrics(), usage


def pace(checkout, route, **options):
    """Milliseconds a step, from the curve's first point to its last, so without the start-up."""
    (first, *_, last), _ = train(checkout, route, eval_episodes=1, **options)
    return 1000 * (last["wall_s"] - first["wall_s"]) / (last["step"] - first["step"])


def compare(earlier, route, variants, **options):
    before = pace(earlier, route, **options)
    for variant in variants:
        now = pace(ROOT, route, **options, **variant)
        print(f"{route} {variant}: {before:.2f} ms a step, now {now:.2f}: {before / now:.2f} times")


# Points on the curve are as much closer as they have fewer episodes, so they cost the same share.
def imitate(folder, earlier):
    record("walker-walk", folder / "videos", 2, look="full")
    options = {"videos": folder / "videos", "env": "walker-walk"}
    compare(earlier, "imitate", [{}], **options, steps=15_000, eval_every=5000)


def cotrain(folder, earlier):
    for env in ("pusht", "pusht-circle"):
        record(env, folder / env, 2)
    options = {"target": folder / "pusht", "source": folder / "pusht-circle", "env": "pusht"}
    variants = [{}, {"threads": 2}, {"compile": "always"}]
    compare(earlier, "cotrain", variants, **options, steps=1000, eval_every=500)


def videos(folder, _):
    record("walker-walk", folder / "one", 1, look="full")
    (video,) = (folder / "one").glob("*.mp4")
    for count in (100, 1000):
        (copies := folder / str(count)).mkdir()
        for index in range(count):
            (copies / f"{index}.mp4").hardlink_to(video)
        _, used = train(ROOT, "imitate", videos=copies, env="walker-walk", preset="smoke")
        print(f"{count} videos: {used.ru_utime + used.ru_stime:.0f} s, {used.ru_maxrss >> 10} MiB")


if __name__ == "__main__":
    commit, *names = sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch:
        checkout = Path(scratch) / "earlier"
        subprocess.run(["git", "clone", "--quiet", ROOT, checkout], check=True)
        subprocess.run(["git", "-C", checkout, "checkout", "--quiet", commit], check=True)
        for part in (imitate, cotrain, videos):
            if not names or part.__name__ in names:
                part(Path(scratch), checkout)
