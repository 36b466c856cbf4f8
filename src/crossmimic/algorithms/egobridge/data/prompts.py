"""Which of a dataset's tasks a policy can be prompted with."""

from collections.abc import Sequence

import torch
from torch import Tensor

from crossmimic.data.dataset import Dataset
from crossmimic.training import console

MAX_TASKS = 256
_FEW = 8


def known_tasks(datasets: Sequence[Dataset]) -> tuple[str, ...]:
    """None where there is one, or where the texts describe single episodes."""
    episodes = [{*dataset.tasks(index)} for dataset in datasets for index in range(len(dataset))]
    tasks = sorted(set().union(*episodes) - {""})
    if len(tasks) > (most := min(max(len(episodes) // 2, _FEW), MAX_TASKS)):
        console.warn(
            f"The {len(episodes)} episodes have {len(tasks)} tasks, and a policy can learn to tell "
            f"{most} apart from them. It will go by its pictures, and read no prompt."
        )
        return ()
    return tuple(tasks) if len(tasks) > 1 else ()


def one_hot(steps: Sequence[str], tasks: Sequence[str]) -> Tensor:
    """(steps, tasks). A step with another task is NaN, as an observation without a prompt is."""
    places = {task: place for place, task in enumerate(tasks)}
    rows = torch.cat([torch.eye(len(tasks)), torch.full((1, len(tasks)), torch.nan)])
    return rows[[places.get(each, -1) for each in steps]]
