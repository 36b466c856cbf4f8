"""The policy that imitation learns. It sees a camera, and any sensors that it was given."""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from pydantic import Field
from torch import Tensor

from crossmimic.core.errors import ImpossibleObservation
from crossmimic.core.online_settings import VisionSettings
from crossmimic.core.pictures import checked_frame, fit, is_black
from crossmimic.core.types import Frames, Vector
from crossmimic.models.clients import PIXELS, renamed
from crossmimic.models.encoders import ENCODERS
from crossmimic.models.layers import Standardizer
from crossmimic.models.observations import checked_vector, require_keys
from crossmimic.models.perception import PERCEPTIONS
from crossmimic.models.policy import ActorPolicy, ActorSpec

SENSING = "pixels+sensors"


class PixelSpec(ActorSpec, frozen=True):
    vision: VisionSettings
    sensors: dict[str, int] = Field(default_factory=dict)
    """Name -> length."""
    sees_whole: bool = False
    """An oblong picture is squeezed to a square, and not cut to its central one."""


class PixelPolicy(ActorPolicy):
    observes = PIXELS

    def __init__(self, spec: PixelSpec) -> None:
        vision = self.vision = spec.vision
        self.sensors, self.state_dim = spec.sensors, sum(spec.sensors.values())
        self.sees_whole = spec.sees_whole
        super().__init__(spec, vision.latent_dim + self.state_dim)
        if self.sensors:
            self.observes, self.standardize = SENSING, Standardizer(self.state_dim)
        self.perception = PERCEPTIONS[vision.perception](vision)
        self.encoder = ENCODERS[vision.encoder](
            vision.stack * self.perception.channels,
            vision.size,
            vision.latent_dim,
            self.perception.scale,
        )
        self._stack: deque[Tensor] = deque(maxlen=vision.stack)
        self._readings: list[Tensor] = []

    def reset(self) -> None:
        super().reset()
        self._stack.clear()

    def act(self, observation: Any) -> Vector:
        if isinstance(observation, Mapping):
            observation = renamed(observation, [PIXELS, *self.sensors])
        if is_black(self._picture(observation)):
            raise ImpossibleObservation(
                f"The picture of the camera {PIXELS!r} is all black. Check that the camera is "
                "connected, uncovered and lit."
            )
        return super().act(observation)

    def _picture(self, observation: Any) -> Frames:
        if not (self.sensors or isinstance(observation, Mapping)):
            return checked_frame(observation)
        require_keys(observation, [PIXELS, *self.sensors])
        return checked_frame(observation[PIXELS], PIXELS)

    def perceive(self, observation: Any) -> Tensor:
        """Take in an RGB frame of any size, and return its planes.

        With sensors, the frame is `pixels` in a dictionary that has them too.
        """
        fitted = fit(self._picture(observation), self.vision.size, whole=self.sees_whole)
        frame = torch.from_numpy(fitted.copy())
        self._readings = [
            torch.tensor(checked_vector(observation, key, width), device=self.device)
            for key, width in self.sensors.items()
        ]
        # An episode begins as if the camera had always shown its first frame.
        planes = self.perception(torch.stack([self._frame if self._stack else frame, frame]))[0]
        self._stack.extend([planes] * (1 if self._stack else self.vision.stack))
        self._frame: Tensor = frame
        return planes

    def features(self) -> Tensor:
        latents: Tensor = self.encoder(torch.cat(list(self._stack))[None].to(self.device))
        return self.with_sensors(latents, self._readings)

    def with_sensors(self, latents: Tensor, readings: Sequence[Tensor]) -> Tensor:
        """The actor's input from one latent, (1, dim), and a vector of each sensor."""
        if not self.sensors:
            return latents
        return torch.cat([latents, self.standardize(torch.cat([*readings]))[None]], 1)
