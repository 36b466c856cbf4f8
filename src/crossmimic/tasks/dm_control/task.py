"""Experts ship for some tasks. `train-expert` makes one for any other."""

from crossmimic.envs.task import Task
from crossmimic.tasks.dm_control import EXPERTS
from crossmimic.tasks.dm_control.env import DmControlEnv
from crossmimic.training.policies import read_policy

WITH_EXPERT = Task(DmControlEnv, expert=lambda name: read_policy(EXPERTS[name]))
WITHOUT_EXPERT = Task(DmControlEnv)
