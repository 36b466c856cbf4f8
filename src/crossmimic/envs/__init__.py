"""Simulators and their looks. Importing this registers the built-in ones with Gymnasium."""

import gymnasium

from crossmimic.envs.adroit.tasks import TASKS as ADROIT
from crossmimic.envs.dm_control import TASKS
from crossmimic.envs.drawer.scene import ARM, HAND
from crossmimic.envs.pusht.scene import PUSHERS

for _task in TASKS:
    gymnasium.register(
        f"crossmimic/{_task}-v0", "crossmimic.envs.dm_control:DmControlEnv", kwargs={"task": _task}
    )
for _task in PUSHERS:
    gymnasium.register(
        f"crossmimic/{_task}-v0",
        "crossmimic.envs.pusht.env:PushTEnv",
        max_episode_steps=300,
        kwargs={"task": _task},
    )
for _task, _steps in ((ARM, 750), (HAND, 240)):
    gymnasium.register(
        f"crossmimic/{_task}-v0",
        "crossmimic.envs.drawer.env:DrawerEnv",
        max_episode_steps=_steps,
        kwargs={"task": _task},
    )
for _task in ADROIT:
    gymnasium.register(
        f"crossmimic/{_task}-v0",
        "crossmimic.envs.adroit.env:AdroitEnv",
        max_episode_steps=200,
        kwargs={"task": _task},
    )
