"""Simulators and their looks. Importing this registers the built-in ones with Gymnasium."""

import gymnasium

from crossmimic.envs.dm_control import TASKS

for _task in TASKS:
    gymnasium.register(
        f"crossmimic/{_task}-v0", "crossmimic.envs.dm_control:DmControlEnv", kwargs={"task": _task}
    )
