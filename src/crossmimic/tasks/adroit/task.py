"""The two tasks, and the settings with which `imitate` learns them."""

from pathlib import Path

from crossmimic.envs.task import Task
from crossmimic.tasks.adroit.env import AdroitEnv
from crossmimic.tasks.adroit.recipe import FAST

DOOR = Task(
    AdroitEnv,
    max_steps=200,
    expert=Path(__file__).with_name("adroit-door.safetensors"),
    imitate_defaults=FAST["adroit-door"],
)
HAMMER = Task(
    AdroitEnv,
    max_steps=200,
    expert=Path(__file__).with_name("adroit-hammer.safetensors"),
    imitate_defaults=FAST["adroit-hammer"],
)
