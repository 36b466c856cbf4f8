"""The PushT demonstrator. It reads the true poses, and imitates people who played the task."""

from collections import deque
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from crossmimic.core.types import Vector
from crossmimic.models.flow import FlowHead
from crossmimic.models.weights import write_tensors
from crossmimic.tasks.pusht import scene

HORIZON = 16
_EXECUTED, _TEMPERATURE = 8, 0.5
# The ends of the bar and of the stem, and where the two meet.
_LANDMARKS = torch.tensor([-60 + 15j, 60 + 15j, 120j, 30j])
# Moves reach further with each step of a chunk.
_REACH = torch.linspace(20, 70, HORIZON)


class PusherExpert(nn.Module):
    """Works in the block's frame, so one network serves every goal. Points are complex numbers.

    A state is the pusher's position, the block's pose and the goal's pose.
    """

    observes = "state"
    action_dim, state_dim = 2, 8

    def __init__(self) -> None:
        super().__init__()
        self.head = FlowHead(8 * len(_LANDMARKS), (HORIZON, 2), 256, draws=1, steps=8)
        self._planned: deque[Vector] = deque()

    def loss(self, states: Tensor, actions: Tensor) -> Tensor:
        pusher, turn = _point(states[:, :2]), _turn(states[:, 4])
        moves = (_point(actions) - pusher[:, None]) / turn[:, None] / _REACH
        return self.head.errors(_features(states), torch.view_as_real(moves)).mean()

    def plan(self, states: Tensor) -> Tensor:
        moves = _point(self.head.sample(_features(states), _TEMPERATURE)) * _REACH
        targets = _point(states[:, :2])[:, None] + moves * _turn(states[:, 4])[:, None]
        return torch.view_as_real(targets).clamp(0, scene.SIDE)

    def reset(self) -> None:
        self._planned.clear()

    def act(self, observation: Any) -> Vector:
        if not self._planned:
            with torch.inference_mode():
                chunk = self.plan(torch.tensor(np.asarray(observation, np.float32))[None])[0]
            self._planned.extend(chunk[:_EXECUTED].numpy())
        return self._planned.popleft()

    def save(self, path: Path) -> None:
        write_tensors(path, {name: weight.half() for name, weight in self.state_dict().items()})


def load_expert(_task: str) -> PusherExpert:
    with torch.random.fork_rng([]):
        expert = PusherExpert()
    weights = safetensors.torch.load_file(Path(__file__).with_name("pusht.safetensors"))
    expert.load_state_dict(weights)
    return expert


def _features(states: Tensor) -> Tensor:
    """From each landmark to the pusher and to its place in the goal, coarsely and finely."""
    turn = _turn(states[:, 4])[:, None]
    landmarks = _point(states[:, 2:4])[:, None] + _LANDMARKS * turn
    places = _point(states[:, 5:7])[:, None] + _LANDMARKS * _turn(states[:, 7])[:, None]
    ways = torch.cat([_point(states[:, :2])[:, None] - landmarks, places - landmarks], 1) / turn
    return torch.view_as_real(torch.cat([ways / 100, 2 * ways / (ways.abs() + 20)], 1)).flatten(1)


def _point(pairs: Tensor) -> Tensor:
    return torch.complex(pairs[..., 0], pairs[..., 1])


def _turn(angles: Tensor) -> Tensor:
    return torch.exp(1j * angles)
