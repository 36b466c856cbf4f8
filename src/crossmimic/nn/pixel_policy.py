"""The policy that imitation learns. It sees a camera and nothing else."""

from collections import deque
from typing import Any

import numpy as np
import torch
from torch import Tensor

from crossmimic.core.errors import UserError
from crossmimic.core.settings import VisionSettings
from crossmimic.nn.encoders import ENCODERS
from crossmimic.nn.perception import PERCEPTIONS
from crossmimic.nn.policy import ActorPolicy, ActorSpec
from crossmimic.ops.pictures import fit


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
        pixels = np.asarray(observation)
        if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3:
            raise UserError(
                f"This policy sees uint8 RGB frames (height, width, 3), not {pixels.dtype} "
                f"{pixels.shape}. Pass it what env.render() returns."
            )
        frame = torch.from_numpy(fit(pixels, self.vision.size).copy())
        # An episode begins as if the camera had always shown its first frame.
        planes = self.perception(torch.stack([self._frame if self._stack else frame, frame]))[0]
        self._stack.extend([planes] * (1 if self._stack else self.vision.stack))
        self._frame: Tensor = frame
        return planes

    def features(self) -> Tensor:
        latents: Tensor = self.encoder(torch.cat(list(self._stack))[None].to(self.device))
        return latents
