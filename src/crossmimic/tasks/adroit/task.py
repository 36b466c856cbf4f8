"""The two tasks, and the settings with which `imitate` learns them."""

from pathlib import Path

from crossmimic.envs.task import Task
from crossmimic.tasks.adroit.env import AdroitEnv

_BOTH = {
    "progress_share": 0.9,
    "task_knee": 0.02,
    "best_share": 0.25,
    "noise_start": 0.6,
    "noise_memory": 0.5,
    "action_repeat": 4,
    "update_every": 1,
    "learning_rate": 5e-4,
    "target_rate": 0.02,
    "cooldown": 0.2,
    "student_weight": 0,
    "seen_batch": 16,
    "expert_batch": 8,
    "eval_every": 20_000,
    "eval_episodes": 4,
}

DOOR = Task(
    AdroitEnv,
    max_steps=200,
    expert=Path(__file__).with_name("adroit-door.safetensors"),
    imitate_defaults={
        **_BOTH,
        "steps": 260_000,
        "task_weight": 2,
        "discount": 0.95,
        "noise_end": 0.15,
        "noise_steps": 60_000,
        "short_episode_steps": 100,
        "short_episodes_until": 240_000,
    },
)
HAMMER = Task(
    AdroitEnv,
    max_steps=200,
    expert=Path(__file__).with_name("adroit-hammer.safetensors"),
    imitate_defaults={
        **_BOTH,
        "steps": 140_000,
        "discount": 0.92,
        "noise_end": 0.1,
        "noise_steps": 110_000,
        "short_episode_steps": 80,
    },
)
