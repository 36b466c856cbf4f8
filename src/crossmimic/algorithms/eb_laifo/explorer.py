"""Who acts in training: the policy or, in our addition, a teacher that reads the state."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from crossmimic.algorithms.eb_laifo.config import ImitationSettings
from crossmimic.core.online_settings import VisionSettings
from crossmimic.core.types import Step, Vector
from crossmimic.data import packed_frames
from crossmimic.envs.observations import sensor_columns
from crossmimic.envs.simulator import Simulator
from crossmimic.models.clients import PIXELS
from crossmimic.models.layers import Standardizer, mlp
from crossmimic.models.pixel_policy import PixelPolicy, PixelSpec
from crossmimic.training.exploration import Columns, Explorer
from crossmimic.training.off_policy import actor_fields


class PixelExplorer(Explorer):
    def __init__(self, simulator: Simulator, settings: ImitationSettings) -> None:
        super().__init__()
        self._sensors = sensor_columns(simulator.env, settings.sensors)
        self.sensed = [column for each in self._sensors.values() for column in each]
        """The columns of the state that the policy reads."""
        spec = PixelSpec(
            **actor_fields(simulator, settings),
            vision=VisionSettings.among(settings.model_dump()),
            sensors={name: len(each) for name, each in self._sensors.items()},
            sees_whole=settings.sees_whole,
        )
        self.policy, self.size, state_dim = PixelPolicy(spec), settings.size, simulator.state_dim
        self.reward, self._task_weight = settings.task_reward, settings.task_weight
        self._knee, self._teacher_share = settings.task_knee, settings.teacher_share
        self.restarts = bool(settings.restart_share and settings.state_weight and state_dim)
        self.restarts &= simulator.joints is not None
        self.standardize = Standardizer(state_dim)
        self.teacher: nn.Module | None = None
        if state_dim and settings.state_critics and settings.teacher_weight:
            self.teacher = mlp(
                state_dim, settings.width, simulator.action_dim, layer_norm=settings.layer_norm
            )

    def standardized(self, states: Tensor) -> Tensor:
        """Learn the scale of these states, (2, batch, dim), and return them on it."""
        self.standardize.observe(states[0])
        if self.sensed:
            self.policy.standardize.observe(states[0, :, self.sensed])
        standard: Tensor = self.standardize(states)
        return standard

    def observe(self, step: Step, *, first: bool) -> Columns:
        if first:
            self.policy.reset()
            self._teachers_turn = bool(torch.rand(()) < self._teacher_share)
        self._state = step.state
        readings = {name: step.state[each] for name, each in self._sensors.items()}
        seen = self.policy.perceive({**readings, PIXELS: step.frame} if readings else step.frame)
        kept: Columns = {
            "planes": packed_frames.pack(seen.numpy(), self.policy.perception.bits),
            "state": step.state,
            "alive": np.array(not step.terminated),
        }
        if self.restarts and step.joints is not None:
            kept["joints"] = step.joints
        if self._task_weight:
            reward, knee = step.reward, self._knee
            # The logarithm alone would pay a half-open door nearly as much as an open one.
            reward += math.asinh(reward / knee) / math.asinh(1 / knee) if knee else 0
            kept["reward"] = np.array(self._task_weight * reward, np.float32)
        return kept

    def decide(self) -> Vector:
        if self.teacher and self._teachers_turn:
            state = self.standardize(torch.from_numpy(self._state))
            action: Vector = self.teacher(state).tanh().numpy()
            return action
        return self.policy.decide()
