"""How often do DTW and MSE pair a robot's moment with a like one of the hand, on Drawer?

python scripts/measure_pairing.py runs/drawer, after `crossmimic sweep drawer --out runs/drawer`.
A hand that is twice as fast goes as far in one chunk as this one goes in twice the time, so its
speed is varied by resampling its recordings.
"""

import argparse
from pathlib import Path

import torch

from crossmimic import ops
from crossmimic.algorithms.egobridge.config import resolve
from crossmimic.algorithms.egobridge.data.demonstrations import Trajectory
from crossmimic.algorithms.egobridge.data.rigging import new_rig
from crossmimic.algorithms.egobridge.train import open_all
from crossmimic.core.columns import REWARD
from crossmimic.models.normalizer import Normalizer
from crossmimic.ops.discrepancy import pairwise_mse
from crossmimic.tasks.drawer.task import DRAWER

SPEEDS = 0.5, 0.7, 1, 1.4, 2
PER_EPISODE, PAIRS = 12, 3200


def samples(source, settings, drawers):
    """Chunks of positions as the alignment compares them, their masks, and (stage, drawer)."""
    rig, found = new_rig(source, settings, 50, calibrated=True), []
    for index, stored in enumerate(source.dataset.stored):
        motion, rows = Trajectory(source, index, rig), torch.randint(stored.length, (PER_EPISODE,))
        chunks, mask = motion.chunks(rows)
        rewards = torch.tensor(motion.numbers[REWARD][:, 0])
        stage = (rewards.cumsum(0) - rewards)[rows]
        cell = tuple(motion.numbers[DRAWER][0])
        drawer = torch.full_like(stage, drawers.setdefault(cell, len(drawers)))
        mask &= chunks.isfinite().any(-1)
        fields = motion.state[rows], chunks, mask, torch.stack([stage, drawer], 1)
        found.append([each[mask.any(1)] for each in fields])
    state, chunks, mask, labels = map(torch.cat, zip(*found, strict=True))
    units = Normalizer(rig.body, rig.body, settings, {}, None)
    units.fit(state, chunks)
    compared = units.for_pairing(chunks)
    return compared[..., :3], mask, labels


def agreement(robot, hand, candidates):
    """By rule, the shares of pairs that agree on the stage, the drawer, and both."""
    agree = {"DTW": [], "MSE": [], "chance": [], "best": []}
    for _ in range(PAIRS // candidates):
        (a, a_mask, a_labels), (b, b_mask, b_labels) = (
            [each[rows] for each in body]
            for body in (hand, robot)
            for rows in [torch.randint(len(body[0]), (candidates,))]
        )
        same = a_labels[:, None] == b_labels
        same = torch.cat([same, same.all(-1, keepdim=True)], -1).float()
        for name, measure in (("DTW", ops.pairwise_dtw), ("MSE", pairwise_mse)):
            agree[name].append(same[measure(a, b, a_mask, b_mask).argmin(0), range(candidates)])
        agree["chance"].append(same.mean(0))
        agree["best"].append(same.amax(0))
    return {name: torch.cat(each).mean(0) for name, each in agree.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder, drawers = parser.parse_args().folder, {}
    target = folder / "drawer_seen_144"
    (arm,), (person,) = open_all(
        [target], [folder / "drawer-hand_default_216"], target / "mapping.toml"
    )
    torch.manual_seed(0)
    usual = resolve("egobridge", "fast", {"policy": "transformer"})
    robot = samples(arm, usual, drawers)
    print("speed,candidates,rule,stage,drawer,both")
    for speed in SPEEDS:
        paced = usual.model_copy(update={"hand_pace": speed * usual.hand_pace})
        hand = samples(person, paced, drawers)
        for candidates in (usual.batch // 2, 128):
            for rule, shares in agreement(robot, hand, candidates).items():
                print(speed, candidates, rule, *(f"{each:.3f}" for each in shares), sep=",")
