"""The arm, cut out of its own episodes and drawn where the hand was, as in "Phantom" but with no
model of it. What it carries or pushes comes along.
"""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from crossmimic.algorithms.egobridge.from_hands.arm import Array
from crossmimic.algorithms.egobridge.from_hands.camera import Camera
from crossmimic.algorithms.egobridge.from_hands.teleoperation import Teleoperation
from crossmimic.core.types import Frames

_CHANGED, _NEAR_METRES = 20, 0.06


def empty_scene(episodes: Sequence[Teleoperation], without_arm: Frames) -> Frames:
    """Of all that each pixel shows, what is most like the phone's picture, which has no arm."""
    frames = np.concatenate([each.frames[each.spread(20)] for each in episodes])
    nearest = abs(frames - without_arm.astype(np.int16)).sum(-1).argsort(0)[: len(frames) // 5]
    return np.asarray(np.median(np.take_along_axis(frames, nearest[..., None], 0), 0), np.uint8)


class Cutouts:
    def __init__(self, episode: Teleoperation, empty: Frames, camera: Camera) -> None:
        self._episode, self._camera = episode, camera
        reach, pixels = _NEAR_METRES / camera.width * camera.size[0], camera.project(episode.places)
        down, across = np.indices(empty.shape[:2])
        self._masks = np.zeros(episode.frames.shape[:3], bool)
        for mask, frame, (x, y) in zip(self._masks, episode.frames, pixels, strict=True):
            changed = abs(frame - empty.astype(np.int16)).max(-1) > _CHANGED
            parts, _ = ndimage.label(ndimage.binary_closing(changed) | changed, np.ones((3, 3)))
            # The largest part that is near is the arm. A thin finger may have come off it.
            distances = np.hypot(across - x, down - y)
            near, sizes = np.unique(parts[distances < reach]), np.bincount(parts.ravel())
            largest = near[np.argmax(sizes[near] * (near > 0))] if len(near) else 0
            mask[:] = (parts > 0) & np.isin(parts, [largest, *parts[distances < reach / 3]])

    def drawn(self, scene: Frames, step: int, place: Array) -> Frames:
        """`scene` with the arm as it was at `step`, but with its gripper at `place`."""
        both = np.stack([self._episode.places[step], place])
        (then, now), depths = self._camera.project(both), self._camera.seen(both)[:, 2]
        across, down = (
            ((np.arange(side) + 0.5 - to) * depths[1] / depths[0] + start)
            .astype(int)
            .clip(0, side - 1)
            for side, start, to in zip(self._camera.size, then, now, strict=True)
        )
        mask, frame = (each[step][down][:, across] for each in (self._masks, self._episode.frames))
        return np.where(mask[..., None], frame, scene)
