"""Teach a robot from demonstrations that don't look or move like it.

The names here and in `crossmimic.ops` are the public ones. Each is imported on first use, so a
robot's computer loads a policy without loading a simulator.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crossmimic import ops
    from crossmimic.algorithms.ddpg.train import train_expert
    from crossmimic.algorithms.eb_laifo.train import imitate
    from crossmimic.algorithms.eb_laifo.wrapper import LearnedReward
    from crossmimic.algorithms.egobridge.alignment import AlignmentLoss
    from crossmimic.algorithms.egobridge.train import cotrain
    from crossmimic.core.errors import UserError
    from crossmimic.core.types import Body, Episode
    from crossmimic.data.dataset import Dataset, Stored
    from crossmimic.data.formats import Reader, open_dataset
    from crossmimic.envs.task import Task
    from crossmimic.experiments.compare import compare
    from crossmimic.tools.record import record
    from crossmimic.tools.resume import resume
    from crossmimic.training.evaluation import evaluate
    from crossmimic.training.policies import load_policy

__all__ = [
    "AlignmentLoss",
    "Body",
    "Dataset",
    "Episode",
    "LearnedReward",
    "Reader",
    "Stored",
    "Task",
    "UserError",
    "compare",
    "cotrain",
    "evaluate",
    "imitate",
    "load_policy",
    "open_dataset",
    "ops",
    "record",
    "resume",
    "train_expert",
]

_HOMES = {
    "AlignmentLoss": "algorithms.egobridge.alignment",
    "Body": "core.types",
    "Dataset": "data.dataset",
    "Episode": "core.types",
    "LearnedReward": "algorithms.eb_laifo.wrapper",
    "Reader": "data.formats",
    "Stored": "data.dataset",
    "Task": "envs.task",
    "UserError": "core.errors",
    "compare": "experiments.compare",
    "cotrain": "algorithms.egobridge.train",
    "evaluate": "training.evaluation",
    "imitate": "algorithms.eb_laifo.train",
    "load_policy": "training.policies",
    "open_dataset": "data.formats",
    "record": "tools.record",
    "resume": "tools.resume",
    "train_expert": "algorithms.ddpg.train",
}


def __getattr__(name: str) -> Any:
    if name == "ops":
        return importlib.import_module("crossmimic.ops")
    if name in _HOMES:
        return getattr(importlib.import_module(f"crossmimic.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'crossmimic' has no attribute {name!r}")
