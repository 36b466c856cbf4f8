"""The policy that imitation learns. It sees a camera and nothing else."""

from collections import deque
from typing import Any

import torch
from torch import Tensor

from crossmimic.core.pictures import checked_frame, fit
from crossmimic.core.settings import VisionSettings
from crossmimic.nn.encoders import ENCODERS
from crossmimic.nn.perception import PERCEPTIONS
from crossmimic.nn.policy import ActorPolicy, ActorSpec


class PixelSpec(ActorSpec):
    vision: VisionSettings


class PixelPolicy(ActorPolicy):
    observes = "pixels"

    def __init__(self, spec: PixelSpec) -> None:
        vision = self.vision = spec.vision
        super().__init__(spec, vision.latent_dim)
        self.perception = PERCEPTIONS[vision.perception](vision)
        self.encoder = ENCODERS[vision.encoder](
            vision.stack * self.perception.channels,
            vision.size,
            vision.latent_dim,
            self.perception.scale,
        )
        self._stack: deque[Tensor] = deque(maxlen=vision.stack)

    def reset(self) -> None:
        super().reset()
        self._stack.clear()

    def perceive(self, observation: Any) -> Tensor:
        """Take in an RGB frame of any size, and return its planes."""
        frame = torch.from_numpy(fit(checked_frame(observation), self.vision.size).copy())
        # An episode begins as if the camera had always shown its first frame.
        planes = self.perception(torch.stack([self._frame if self._stack else frame, frame]))[0]
        self._stack.extend([planes] * (1 if self._stack else self.vision.stack))
        self._frame: Tensor = frame
        return planes

    def features(self) -> Tensor:
        latents: Tensor = self.encoder(torch.cat(list(self._stack))[None].to(self.device))
        return latents
