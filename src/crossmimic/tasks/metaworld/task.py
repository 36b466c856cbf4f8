"""One for all fifty."""

from crossmimic.envs.task import Task
from crossmimic.tasks.hand.studio import Studio
from crossmimic.tasks.metaworld.env import MetaWorldEnv, ScriptedExpert

METAWORLD = Task(
    MetaWorldEnv, max_steps=250, size=160, expert=ScriptedExpert, format="lerobot", studio=Studio
)
