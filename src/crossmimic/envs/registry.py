"""The tasks by name: ours, and those of other packages."""

import pkgutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium

from crossmimic.core.errors import UserError
from crossmimic.core.registry import Registry
from crossmimic.envs.headless import prepare_simulators
from crossmimic.envs.task import Task

# Our own tasks lie in a layer above this one, and are found by name as other packages' are.
BUILT_IN: Mapping[str, str] = pkgutil.resolve_name("crossmimic.tasks:BUILT_IN")
TASKS = Registry[Task]("task", "crossmimic.tasks", BUILT_IN, extra="sim")
_EXPERTS: Mapping[str, Path] = pkgutil.resolve_name("crossmimic.tasks:GYMNASIUM_EXPERTS")


def find_task(name: str) -> Task:
    """The task of this name. A plain Gymnasium environment has one with every default."""
    prepare_simulators()
    if name not in TASKS:
        return Task(lambda task, **_: gymnasium.make(task), expert=_EXPERTS.get(name))
    if not isinstance(task := TASKS[name], Task):
        raise UserError(f"The entry point of the task {name} must name a crossmimic.Task.")
    return task


def register_tasks() -> None:
    for name in TASKS:
        gymnasium.register(f"crossmimic/{name}-v0", f"{__name__}:_build", kwargs={"task": name})


def _build(
    task: str,
    look: str = "default",
    size: int | None = None,
    render_mode: str | None = None,
    **kwargs: Any,
) -> gymnasium.Env[Any, Any]:
    found = find_task(task)
    env = found.env(
        task=task, look=look, size=size or found.size, render_mode=render_mode, **kwargs
    )
    return gymnasium.wrappers.TimeLimit(env, found.max_steps) if found.max_steps else env


# Gymnasium reads this off an entry point, and builds its other render modes on it.
vars(_build)["metadata"] = {"render_modes": ["rgb_array"]}
