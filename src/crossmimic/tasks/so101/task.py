"""Its datasets have the names and the units that LeRobot records of the real arm."""

from crossmimic.envs.task import Task
from crossmimic.tasks.hand.studio import Studio
from crossmimic.tasks.so101.env import PickEnv
from crossmimic.tasks.so101.expert import PickExpert

PICK = Task(PickEnv, max_steps=240, size=96, expert=PickExpert, format="lerobot", studio=Studio)
