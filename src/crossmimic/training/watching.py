"""Footage as a policy perceives it."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np
import torch

from crossmimic.core.errors import UserError
from crossmimic.core.online_settings import VisionSettings
from crossmimic.data.framing import Picture
from crossmimic.data.packed_frames import Planes
from crossmimic.models.perception import PERCEPTIONS, Events

_AT_A_TIME = 256


def watch(
    pictures: Iterable[Picture], vision: VisionSettings, device: str = "cpu"
) -> Iterator[Planes]:
    """Each picture's planes, some hundreds of pictures at a time."""
    perception, remaining, before = PERCEPTIONS[vision.perception](vision), iter(pictures), None
    while chunk := list(itertools.islice(remaining, _AT_A_TIME)):
        # An episode begins as if the camera had always shown its first frame.
        stacked = np.stack([chunk[0] if before is None else before, *chunk])
        given, before = torch.from_numpy(stacked).to(device), chunk[-1]
        if given.dtype == torch.uint8:
            yield perception(given).cpu().numpy()
        elif isinstance(perception, Events) and not vision.event_shift:
            yield perception.of_changes(given[1:]).cpu().numpy()
        else:
            raise UserError(
                "An event file has no frames, which this method or --event-shift needs. "
                "Use --method eb-laifo, with --event-shift 0."
            )
