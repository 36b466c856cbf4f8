"""The processes that torchrun starts for one run. Without torchrun, there is only this one."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

import torch
from torch import Tensor, distributed

from crossmimic.core.errors import UserError, first_line

# The others wait while the leader saves, and for whoever is slowest to read the datasets.
_PATIENCE = timedelta(hours=2)


def launched() -> int:
    """How many processes torchrun has started."""
    return int(os.environ.get("WORLD_SIZE", 1)) if "MASTER_PORT" in os.environ else 1


@contextmanager
def assembled() -> Iterator[None]:
    if launched() == 1 or size() > 1:
        yield
        return
    backend = "cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo"
    distributed.init_process_group(backend, timeout=_PATIENCE)
    try:
        yield
    finally:
        distributed.destroy_process_group()


def size() -> int:
    joined = distributed.is_available() and distributed.is_initialized()
    return distributed.get_world_size() if joined else 1


def rank() -> int:
    return distributed.get_rank() if size() > 1 else 0


def leads() -> bool:
    """Only the leader writes to the run, and scores the policy."""
    return rank() == 0


def meet() -> None:
    """Wait for the others."""
    any_of(False)


def any_of(wish: bool) -> bool:
    """Whether any process has this wish."""
    if size() == 1:
        return wish
    votes = torch.tensor(int(wish))
    with _together():
        distributed.all_reduce(votes)
    return bool(votes)


def joined(own: Tensor) -> Tensor:
    """Every process's rows. Gradients flow to this one's, and `sum_gradients` adds the others'."""
    if size() == 1:
        return own
    parts = [own.new_empty(own.shape) for _ in range(size())]
    with _together():
        distributed.all_gather(parts, own.detach().contiguous())
    parts[rank()] = own
    return torch.cat(parts)


def sum_gradients(weights: Sequence[Tensor]) -> None:
    if size() == 1:
        return
    gradients = [each.grad for each in weights if each.grad is not None]
    total = torch.cat([each.flatten() for each in gradients])
    with _together():
        distributed.all_reduce(total)
    for each, part in zip(gradients, total.split([g.numel() for g in gradients]), strict=True):
        each.copy_(part.view(each.shape))


@contextmanager
def _together() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise UserError(
            f"Another process of this run has stopped ({first_line(error)}). See its message. "
            "The last checkpoint is kept."
        ) from error
