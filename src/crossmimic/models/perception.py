"""What a policy makes of frames before its encoder sees them."""

from collections.abc import Mapping
from typing import Protocol

import torch
from torch import Tensor

from crossmimic import ops
from crossmimic.core.online_settings import VisionSettings
from crossmimic.ops.event_camera import fire
from crossmimic.ops.motion_events import motion_events


class Perception(Protocol):
    channels: int
    bits: int
    """Enough to store one value."""
    scale: float
    """Brings the values to the encoder's range."""

    def __init__(self, settings: VisionSettings) -> None: ...

    def __call__(self, frames: Tensor) -> Tensor:
        """uint8 (T, H, W, 3) -> int8 planes (T - 1, channels, H, W), for all but the first."""


class Events:
    """Eq. 2 of EB-LAIfO."""

    channels, bits, scale = 1, 2, 1.0

    def __init__(self, settings: VisionSettings) -> None:
        self._settings = settings

    def __call__(self, frames: Tensor) -> Tensor:
        settings = self._settings
        return ops.events(
            frames,
            settings.event_threshold,
            settings.event_shift,
            settings.event_noise,
            log_offset=settings.event_log_offset,
        ).unsqueeze(1)

    def of_changes(self, changes: Tensor) -> Tensor:
        """For changes of log brightness (T, H, W) that an event camera measured."""
        return fire(changes, self._settings.event_threshold, self._settings.event_noise)[:, None]


class MotionEvents:
    """Events whose sign is the way that an edge moves, which inverted contrast leaves alone."""

    channels, bits, scale = 1, 2, 1.0

    def __init__(self, settings: VisionSettings) -> None:
        self._settings = settings

    def __call__(self, frames: Tensor) -> Tensor:
        settings = self._settings
        given = settings.event_shift, settings.event_noise, settings.event_threshold
        return motion_events(frames, *given).unsqueeze(1)


class Colours:
    channels, bits, scale = 3, 8, 1 / 256

    def __init__(self, settings: VisionSettings) -> None:
        pass

    def __call__(self, frames: Tensor) -> Tensor:
        return (frames[1:].short() - 128).to(torch.int8).permute(0, 3, 1, 2).contiguous()


PERCEPTIONS: Mapping[str, type[Perception]] = {
    "events": Events,
    "motion": MotionEvents,
    "rgb": Colours,
}
