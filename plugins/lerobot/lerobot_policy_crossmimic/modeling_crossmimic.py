"""A crossmimic policy, with its limits, behind LeRobot's interface."""

import copy
import time
from pathlib import Path
from typing import Any, NoReturn, Self

import numpy as np
import torch
from lerobot.policies.pretrained import PreTrainedPolicy
from torch import Tensor

from crossmimic.models.controller import EXECUTED, Controller
from crossmimic.training.policies import read_policy
from lerobot_policy_crossmimic.configuration_crossmimic import NOT_TRAINED_HERE, CrossmimicConfig

Batch = dict[str, Any]


class CrossmimicPolicy(PreTrainedPolicy):
    config_class, name = CrossmimicConfig, "crossmimic"

    def __init__(self, config: CrossmimicConfig, **_: Any) -> None:
        super().__init__(config)
        # One for each robot of a batch. In a plain list they stay on the CPU, as limits need.
        self._robots: list[Any] = []
        self.reset()

    @classmethod
    def _load_as_safetensor(cls, model: Self, model_file: str, *_: Any) -> Self:
        model._robots = [read_policy(Path(model_file))]
        return model

    def reset(self) -> None:
        for robot in self._robots:
            robot.reset()
        self._served: tuple[Controller, float] | None = None

    def drop_queued_actions(self) -> None:
        """After a pause or a new task, commands start from the measured state."""
        self.reset()

    def select_action(self, batch: Batch, **_: Any) -> Tensor:
        observations = _unbatched(batch)
        while len(self._robots) < len(observations):
            self._robots.append(copy.deepcopy(self._robots[0]))
            self._robots[-1].reset()
        pairs = zip(self._robots, observations, strict=False)
        return torch.from_numpy(np.stack([robot.act(observation) for robot, observation in pairs]))

    def predict_action_chunk(self, batch: Batch, **_: Any) -> Tensor:
        """For the policy server, whose client does not say how far it got. The clock tells."""
        (observation,), policy, now = _unbatched(batch), self._robots[0], time.monotonic()
        if _is_warm_up(observation):
            policy.warm_up()
            return torch.zeros(1, policy.rig.steps, policy.action_dim)
        controller, then = self._served or (policy.controller(), now)
        done = min(max(round((now - then) * policy.rig.spec.fps), 1), policy.rig.steps)
        actions = controller.chunk(observation | {EXECUTED: done}).actions
        self._served = controller, now
        return torch.from_numpy(actions)[None]

    def forward(self, batch: Batch) -> NoReturn:
        raise NotImplementedError(NOT_TRAINED_HERE)

    def get_optim_params(self) -> NoReturn:
        raise NotImplementedError(NOT_TRAINED_HERE)


def _unbatched(batch: Batch) -> list[Batch]:
    arrays = {key: each for key, each in batch.items() if key.startswith("observation.")}
    count, task = len(next(iter(arrays.values()))), batch.get("task")
    tasks = task if isinstance(task, list) else [task] * count
    return [
        {key: arrays[key][row] for key in arrays} | {"task": tasks[row]} for row in range(count)
    ]


def _is_warm_up(observation: Batch) -> bool:
    """The server tries all zeros as it starts, which the policy would refuse."""
    arrays = (each for each in observation.values() if isinstance(each, Tensor))
    return observation["task"] == "warmup" and not any(each.any() for each in arrays)
