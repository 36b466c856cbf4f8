"""Both pushers have the same expert."""

from crossmimic.envs.task import Task
from crossmimic.tasks.pusht.env import PushTEnv
from crossmimic.tasks.pusht.expert import load_expert

PUSHT = Task(PushTEnv, max_steps=300, size=96, expert=load_expert, format="lerobot")
