"""The hand is quicker than the arm, and takes fewer steps a second."""

from dataclasses import replace

from crossmimic.envs.task import Task
from crossmimic.tasks.drawer.env import DrawerEnv
from crossmimic.tasks.drawer.expert import DrawerExpert
from crossmimic.tasks.drawer.logs import write_drawer

ARM = Task(
    DrawerEnv,
    max_steps=750,
    size=96,
    expert=DrawerExpert,
    format="lerobot",
    write_dataset=write_drawer,
)
HAND = replace(ARM, max_steps=240)
