"""Train the shipped PushT demonstrator on the human episodes of Diffusion Policy.

usage: train_pusht_expert.py pusht_cchi_v7_replay.zarr OUT.safetensors
"""

import sys
from pathlib import Path

import numpy as np
import torch
import zarr

from crossmimic.tasks.pusht import scene
from crossmimic.tasks.pusht.expert import HORIZON, PusherExpert

UPDATES, BATCH = 10_000, 256


def read_chunks(path):
    store = zarr.open_group(path, mode="r")
    states, actions, ends = (
        store["data/state"][:],
        store["data/action"][:],
        store["meta/episode_ends"][:],
    )
    last = np.repeat(ends - 1, np.diff(ends, prepend=0))
    ahead = np.minimum(np.arange(len(states))[:, None] + np.arange(HORIZON), last[:, None])
    goals = np.tile(scene.LOOKS["default"].goal, (len(states), 1))
    return torch.tensor(np.hstack([states, goals])).float(), torch.tensor(actions[ahead])


def with_reflections(states, actions):
    """The block is symmetric, so an episode's mirror image is one that could have happened."""
    mirrored_states, mirrored_actions = states.clone(), actions.clone()
    mirrored_states[:, [0, 2, 5]] = scene.SIDE - states[:, [0, 2, 5]]
    mirrored_states[:, [4, 7]] *= -1
    mirrored_actions[..., 0] = scene.SIDE - actions[..., 0]
    return torch.cat([states, mirrored_states]), torch.cat([actions, mirrored_actions])


def main(data, out):
    torch.set_num_threads(1)
    torch.manual_seed(0)
    states, actions = with_reflections(*read_chunks(data))
    expert = PusherExpert()
    adam = torch.optim.AdamW(expert.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(adam, 2e-3, total_steps=UPDATES, pct_start=0.05)
    for _ in range(UPDATES):
        rows = torch.randint(len(states), (BATCH,))
        adam.zero_grad()
        expert.loss(states[rows], actions[rows]).backward()
        adam.step()
        schedule.step()
    expert.save(Path(out))


if __name__ == "__main__":
    main(*sys.argv[1:])
