"""Experts ship for two tasks. `train-expert` makes one for any other."""

from pathlib import Path

from crossmimic.envs.task import Task
from crossmimic.tasks.dm_control.env import DmControlEnv

WALKER_WALK = Task(DmControlEnv, expert=Path(__file__).with_name("walker-walk.safetensors"))
CARTPOLE_SWINGUP = Task(
    DmControlEnv, expert=Path(__file__).with_name("cartpole-swingup.safetensors")
)
WITHOUT_EXPERT = Task(DmControlEnv)
