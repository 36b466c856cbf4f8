"""Train a shipped Adroit expert to copy a policy of DAPG, by DAgger.

usage: distil_adroit.py adroit-door door_policy.npz OUT.safetensors

The policies are from "Learning Complex Dexterous Manipulation with Deep Reinforcement Learning and
Demonstrations" (aravindr93/hand_dapg, Apache-2.0), as arrays. They read the observations of
Gymnasium-Robotics, whose environment therefore is put into each state of ours.
"""

import sys
from pathlib import Path

import gymnasium
import gymnasium_robotics
import numpy as np
import torch

from crossmimic.envs.scene import make_env
from crossmimic.envs.simulator import read_state
from crossmimic.models.state_policy import StatePolicy, StateSpec
from crossmimic.training import rollout

ROUNDS, EPISODES, UPDATES, BATCH, NOISE = 6, 25, 1500, 256, 0.1
ORIGINALS = {"adroit-door": "AdroitHandDoor-v1", "adroit-hammer": "AdroitHandHammer-v1"}


def dapg(weights, observation):
    hidden = (observation - weights["in_shift"]) / (weights["in_scale"] + 1e-8)
    for layer in range(3):
        hidden = np.tanh(hidden) if layer else hidden
        hidden = weights[f"weight{layer}"] @ hidden + weights[f"bias{layer}"]
    return np.clip(hidden * weights["out_scale"] + weights["out_shift"], -1, 1)


def labelled_episode(ours, original, weights, student, seed):
    """The student drives, if there is one."""
    observation, _ = ours.reset(seed=seed)
    theirs = original.unwrapped
    theirs.model.body_pos[:] = ours.unwrapped._model.body_pos
    over, random = False, np.random.default_rng(seed)
    while not over:
        theirs.set_state(ours.unwrapped._data.qpos, ours.unwrapped._data.qvel)
        state, label = read_state(ours, observation), dapg(weights, theirs._get_obs())
        yield state, label
        action = student.act(state) if student else label
        action = np.clip(action + random.normal(0, NOISE, len(action)), -1, 1)
        observation, _, _, over, _ = ours.step(action)


if __name__ == "__main__":
    name, source, out = sys.argv[1:]
    torch.manual_seed(0)
    gymnasium.register_envs(gymnasium_robotics)
    env, original, weights = make_env(name), gymnasium.make(ORIGINALS[name]), dict(np.load(source))
    low, high = env.action_space.low.tolist(), env.action_space.high.tolist()
    state_dim = read_state(env, env.observation_space.sample()).size
    shape = {"action_repeat": 1, "width": 128, "layer_norm": False, "state_dim": state_dim}
    student, pairs = StatePolicy(StateSpec(action_low=low, action_high=high, **shape)), []
    for done in range(ROUNDS):
        for seed in 2**32 + done * EPISODES + np.arange(EPISODES):
            pairs += labelled_episode(env, original, weights, done and student, int(seed))
        states, labels = (torch.tensor(np.array(each)).float() for each in zip(*pairs, strict=True))
        if not done:
            student.standardize.observe(states)
        adam = torch.optim.Adam(student.parameters(), 2e-3)
        cooling = torch.optim.lr_scheduler.CosineAnnealingLR(adam, UPDATES)
        for rows in torch.randint(len(states), (UPDATES, BATCH)):
            adam.zero_grad()
            (student(student.standardize(states[rows])) - labels[rows]).square().mean().backward()
            adam.step()
            cooling.step()
    played = rollout.score(student, env, 25, rollout.CURVE_SEEDS)
    print(f"return {played.mean:.0f}, success {played.success:.0%}")
    student.save(Path(out))
