"""Teach a robot from demonstrations that don't look or move like it.

The names here and in `crossmimic.ops` are the public ones. Each is imported on first use, so a
robot's computer loads a policy without loading a simulator.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crossmimic import ops
    from crossmimic.core.errors import UserError
    from crossmimic.core.types import Episode
    from crossmimic.cotraining.alignment import AlignmentLoss
    from crossmimic.cotraining.training import cotrain
    from crossmimic.data.formats import open_dataset
    from crossmimic.imitation.training import imitate
    from crossmimic.run.evaluation import evaluate
    from crossmimic.run.policies import load_policy

__all__ = [
    "AlignmentLoss",
    "Episode",
    "UserError",
    "cotrain",
    "evaluate",
    "imitate",
    "load_policy",
    "open_dataset",
    "ops",
]

_HOMES = {
    "AlignmentLoss": "cotraining.alignment",
    "Episode": "core.types",
    "UserError": "core.errors",
    "cotrain": "cotraining.training",
    "evaluate": "run.evaluation",
    "imitate": "imitation.training",
    "load_policy": "run.policies",
    "open_dataset": "data.formats",
}


def __getattr__(name: str) -> Any:
    if name == "ops":
        return importlib.import_module("crossmimic.ops")
    if name in _HOMES:
        return getattr(importlib.import_module(f"crossmimic.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'crossmimic' has no attribute {name!r}")
