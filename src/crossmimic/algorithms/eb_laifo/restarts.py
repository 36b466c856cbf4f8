"""Ours: some training episodes begin where a video seems to be.

A learner that lies on the floor never meets the pose that the videos hold. Placed at its own
reading of a frame, it learns to keep that pose, and then what leads there. "DeepMimic" starts so
from motion capture; we have only the pictures.
"""

import numpy as np
from numpy.typing import NDArray

from crossmimic.training.exploration import Start

CANDIDATES = 4096
"""Of the learner's own transitions, among which a frame's like is sought."""
NOISE = 0.3
"""On the standardised state that is read from a frame."""
_NEIGHBOURS = 256
_LEAST_SINGULAR_SHARE = 0.01


def start_near(wanted: NDArray[np.float32], states: NDArray[np.float32], joints: Start) -> Start:
    """Joints whose standardised state is about `wanted`.

    `states` and `joints` are those of transitions, (2, count, dim). An environment does not say how
    one follows from the other, so a line is fitted to the changes near the wanted state. Changes
    are alike in every turn of a hinge, where its angles are not.
    """
    near = np.argsort(np.square(states[0] - wanted).sum(1))[:_NEIGHBOURS]
    seen, turned = (each[1, near] - each[0, near] for each in (states, joints))
    slopes, *_ = np.linalg.lstsq(seen, turned, rcond=_LEAST_SINGULAR_SHARE)
    visited = joints[0, near[0]]
    moved = visited + (wanted - states[0, near[0]]) @ slopes
    low, high = joints[0].min(0), joints[0].max(0)
    return np.stack([visited, moved.clip(low - (high - low) / 2, high + (high - low) / 2)])
