"""Simulators and their looks. Importing this registers the built-in ones with Gymnasium."""

from collections.abc import Iterable

import gymnasium

from crossmimic.tasks.adroit.tasks import TASKS as ADROIT
from crossmimic.tasks.dm_control.env import TASKS
from crossmimic.tasks.drawer.scene import ARM, HAND
from crossmimic.tasks.pusht.scene import PUSHERS

BUILT_IN: list[str] = []


def _register(tasks: Iterable[str], entry: str, steps: int | None = None) -> None:
    for task in tasks:
        BUILT_IN.append(task)
        gymnasium.register(
            f"crossmimic/{task}-v0",
            f"crossmimic.tasks.{entry}",
            max_episode_steps=steps,
            kwargs={"task": task},
        )


_register(TASKS, "dm_control.env:DmControlEnv")
_register(ADROIT, "adroit.env:AdroitEnv", steps=200)
_register(PUSHERS, "pusht.env:PushTEnv", steps=300)
_register([ARM], "drawer.env:DrawerEnv", steps=750)
_register([HAND], "drawer.env:DrawerEnv", steps=240)
