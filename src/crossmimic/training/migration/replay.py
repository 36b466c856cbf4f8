"""The episodes of an imitation run of format 1."""

import torch

from crossmimic.core.types import Tree


def with_endings(columns: Tree) -> Tree:
    """Without a task's reward they kept no endings, and each was taken for a time limit."""
    return {"alive": torch.ones(len(columns["action"]), dtype=torch.bool)} | columns
