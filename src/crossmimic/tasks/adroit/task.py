"""The two tasks."""

from pathlib import Path

from crossmimic.envs.task import Task
from crossmimic.tasks.adroit.env import AdroitEnv

DOOR, HAMMER = (
    Task(AdroitEnv, max_steps=200, expert=Path(__file__).with_name(f"adroit-{name}.safetensors"))
    for name in ("door", "hammer")
)
