"""Set `cotrain` beside LeRobot's ACT and Diffusion Policy, each on one core (Linux only).

Run it on an idle machine, in LeRobot's environment, which `make test-lerobot` installs:

    .venv-lerobot/bin/python benchmarks/peers/cloning.py g1 DATASET --minutes 120
    .venv-lerobot/bin/python benchmarks/peers/cloning.py so101-pick DATASET --minutes 60 --play

Without --play, the score is the error on held-out episodes. Curves count seconds.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import torch
from lerobot_policies import RECIPES, Peer
from trials import ClosedLoop, HeldOut

import crossmimic
from crossmimic.experiments.results import Result, current_commit, store_result
from crossmimic.training.folder import Run
from crossmimic.training.policies import read_policy

ROOT, OURS = Path(__file__).parents[2], "crossmimic"


class Ours:
    """Its own command in its own environment, timed from the start with an empty cache."""

    def __init__(self, trial, seed, folder):
        self._trial, self._seed, self._folder = trial, seed, folder

    def train(self, seconds, shares):
        """It takes the time that its defaults do, and yields the seconds of saved policies."""
        saved = [*self._run()]
        self.steps = Run.open(self._folder / "run").config.settings["steps"]
        for share in shares:
            spent, file = min(saved, key=lambda it: abs(it[0] - share * saved[-1][0]))
            self._policy = read_policy(file)
            self.executed = self._policy.executed
            yield spent

    def _run(self):
        out, trial = self._folder / "run", self._trial
        command = [ROOT / ".venv/bin/crossmimic", "cotrain", "--target", trial.training.path]
        command += ["--out", out, "--seed", str(self._seed), "--save-seconds", "15", *trial.flags]
        variables = os.environ | {"CROSSMIMIC_CACHE": str(self._folder / "cache")}
        start, newest, running = time.time(), 0, True
        with subprocess.Popen(command, env=variables) as process:
            while running:
                time.sleep(1)
                running = process.poll() is None
                policy = out / "policy.safetensors"
                if policy.exists() and (written := policy.stat().st_mtime) > newest:
                    newest = written
                    yield written - start, shutil.copy(policy, self._folder / str(written))
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)

    def plan(self, history):
        return self._policy.plan(history[-1])


def measure(name, trial, setting, minutes, seed):
    curve = {}
    with tempfile.TemporaryDirectory() as folder:
        contender = (
            Ours(trial, seed, Path(folder))
            if name == OURS
            else Peer(RECIPES[name], trial.training, seed)
        )
        for spent in contender.train(60 * minutes, trial.shares):
            scored = trial.score(contender)
            curve[round(spent)] = round(scored.mean, 4)
            print(f"{name}, {spent:.0f} s: {scored.mean:.4f}", flush=True)
    return Result(
        method=name,
        setting=setting,
        preset="fast",
        seed=seed,
        steps=contender.steps,
        episodes=scored.episodes,
        score=round(scored.mean, 4),
        success=scored.success,
        wall_s=round(spent),
        cores=1,
        device="cpu",
        commit=current_commit(),
        scores=[round(each, 6) for each in scored.scores],
        curve=curve,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("setting", help="the rows' name and, with --play, the task")
    parser.add_argument("data")
    parser.add_argument("--minutes", type=float, required=True, help="for each peer")
    parser.add_argument("--play", action="store_true", help="score in the simulator")
    parser.add_argument("--methods", nargs="+", default=[OURS, *RECIPES], choices=[OURS, *RECIPES])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--results", type=Path, default=ROOT / "results")
    given = parser.parse_args()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    torch.set_num_threads(1)
    dataset = crossmimic.open_dataset(given.data)
    trial = ClosedLoop(dataset, given.setting) if given.play else HeldOut(dataset)
    for name in given.methods:
        result = measure(name, trial, given.setting, given.minutes, given.seed)
        store_result(given.results / f"peers-{given.setting}.csv", result)
