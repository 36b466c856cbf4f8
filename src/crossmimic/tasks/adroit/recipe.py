"""What the two tasks change in `imitate`'s preset `fast`, for every method alike."""

from collections.abc import Mapping
from typing import Any

_BOTH = {
    "progress_share": 0.9,
    "task_knee": 0.02,
    "best_share": 0.25,
    "saturation_weight": 1,
    "noise_start": 0.6,
    "noise_memory": 0.5,
    "action_repeat": 4,
    "update_every": 1,
    "learning_rate": 5e-4,
    "target_rate": 0.02,
    "cooldown": 0.2,
    "seen_batch": 16,
    "expert_batch": 8,
    "eval_every": 20_000,
    "eval_episodes": 4,
}

FAST: Mapping[str, Mapping[str, Any]] = {
    "adroit-door": {
        **_BOTH,
        "steps": 260_000,
        "task_weight": 2,
        "discount": 0.95,
        "noise_end": 0.15,
        "noise_steps": 60_000,
        "short_episode_steps": 100,
        "short_episodes_until": 240_000,
    },
    "adroit-hammer": {
        **_BOTH,
        "steps": 140_000,
        "discount": 0.92,
        "noise_end": 0.1,
        "noise_steps": 110_000,
        "short_episode_steps": 80,
    },
}
