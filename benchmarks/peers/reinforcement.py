"""Set `imitate` beside Stable-Baselines3's SAC, which is given the true state and reward.

SAC has the easier problem, so its time is a floor. Each has all of the machine's cores, and curves
count seconds. Run it on an idle machine: python benchmarks/peers/reinforcement.py
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from gymnasium.wrappers import RepeatAction
from stable_baselines3 import SAC

import crossmimic
from crossmimic.envs.demonstrators import OBSERVATION
from crossmimic.envs.scene import make_env
from crossmimic.experiments.pool import free_cores
from crossmimic.experiments.results import Result, current_commit, store_result
from crossmimic.training import rollout
from crossmimic.training.folder import Run

TASK, EPISODES, REPEAT, EVERY = "walker-walk", 20, 2, 10_000
RECIPES = {
    "sac": {},
    "sac-small": {
        "train_freq": 4,
        "n_steps": 3,
        "gamma": 0.98,
        "tau": 0.02,
        "learning_rate": 1e-3,
        "learning_starts": 1500,
    },
}


class Deployed:
    observes = OBSERVATION

    def __init__(self, model):
        self._model = model

    def reset(self):
        self._actions = []

    def act(self, observation):
        if not self._actions:
            self._actions = REPEAT * [self._model.predict(observation, deterministic=True)[0]]
        return self._actions.pop()


def sac(recipe, seconds, seed):
    """The steps, the curve and the last scores. The clock stands while it is scored."""
    curve, spent = {}, 0
    with make_env(TASK) as env, make_env(TASK) as trial:
        model = SAC("MlpPolicy", RepeatAction(env, REPEAT), seed=seed, device="cpu", **recipe)
        while spent < seconds:
            start = time.perf_counter()
            model.learn(EVERY // REPEAT, reset_num_timesteps=False)
            spent += time.perf_counter() - start
            curve[round(spent)] = rollout.score(Deployed(model), trial, 2, rollout.CURVE_SEEDS).mean
        played = rollout.score(Deployed(model), trial, EPISODES, 0)
    return REPEAT * model.num_timesteps, curve, played


def imitate(seed):
    """With its defaults. Its clock includes the reading of the videos, and the scoring."""
    with tempfile.TemporaryDirectory() as folder:
        videos, out = Path(folder, "videos"), Path(folder, "run")
        crossmimic.record(TASK, videos, 100, look="full")
        flags = "--videos", videos, "--env", TASK, "--seed", str(seed), "--out", out
        start = time.time()
        subprocess.run([sys.executable, "-m", "crossmimic", "imitate", *flags], check=True)
        run = Run.open(out)
        rows = run.metrics()
        before = run.policy_path.stat().st_mtime - start - rows[-1]["wall_s"]
        curve = {round(before + row["wall_s"]): row["return"] for row in rows}
        return rows[-1]["step"], curve, crossmimic.evaluate(out, episodes=EPISODES)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    names = ["crossmimic", *RECIPES]
    parser.add_argument("--methods", nargs="+", default=names, choices=names)
    parser.add_argument("--minutes", type=float, default=15, help="for each peer")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--results", type=Path, default=Path(__file__).parents[2] / "results")
    given = parser.parse_args()
    torch.set_num_threads(cores := free_cores())
    for name in given.methods:
        steps, curve, played = (
            sac(RECIPES[name], 60 * given.minutes, given.seed)
            if name in RECIPES
            else imitate(given.seed)
        )
        result = Result(
            method=name,
            setting=TASK,
            preset="fast",
            seed=given.seed,
            steps=steps,
            episodes=EPISODES,
            score=round(played.mean, 1),
            success=None,
            wall_s=max(curve),
            cores=cores,
            device="cpu",
            commit=current_commit(),
            scores=[round(each, 1) for each in played.scores],
            curve={second: round(each, 1) for second, each in curve.items()},
        )
        store_result(given.results / f"peers-{TASK}.csv", result)
