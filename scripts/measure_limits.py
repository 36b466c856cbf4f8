"""Score a co-trained run with and without the limits on its commands, for results/limits.csv."""

import argparse
from dataclasses import replace
from pathlib import Path

import crossmimic
from crossmimic.experiments.results import Result, current_commit, store_result
from crossmimic.models.controller import Chunk
from crossmimic.training import rollout
from crossmimic.training.folder import Run


def unlimited(policy):
    """It sends each plan as it is, and refuses nothing."""

    class Direct:
        def chunk(self, observation):
            return Chunk(policy.plan(observation), None)

    policy.set_limits(None)
    policy.controller = Direct
    return policy


def measure(run, look, episodes, policy, suffix):
    config = run.config
    with replace(run.scene(), look=look).make() as env:
        played = rollout.score(policy, env, episodes, first_seed=0)
    return Result(
        method=config.method + suffix,
        setting=f"{config.env}-{look}",
        preset=config.preset,
        seed=config.settings["seed"],
        steps=config.settings["steps"],
        episodes=episodes,
        score=round(played.mean, 3),
        success=played.success,
        wall_s=None,
        cores=1,
        device="cpu",
        commit=current_commit(),
        scores=[round(score, 6) for score in played.scores],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("looks", nargs="+")
    parser.add_argument("--episodes", type=int, default=100)
    parser.add_argument("--out", type=Path, default=Path("results/limits.csv"))
    given = parser.parse_args()
    for look in given.looks:
        for suffix, change in {"": lambda policy: policy, "-unlimited": unlimited}.items():
            policy = change(crossmimic.load_policy(given.run))
            store_result(
                given.out, measure(Run.open(given.run), look, given.episodes, policy, suffix)
            )
