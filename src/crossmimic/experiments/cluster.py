"""A Ray cluster as an executor."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from typing import Any

import torch

from crossmimic.core.errors import UserError, first_line, missing_extra
from crossmimic.training.workers import dead_worker

# A job that is tried again goes on from its run's checkpoint.
_RETRIES = 3


class _RayExecutor(Executor):
    def __init__(self, remote: Any) -> None:
        self._remote = remote

    def submit[T](self, work: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future: Future[T] = self._remote.remote(work, *args, **kwargs).future()
        return future


@contextmanager
def ray_cluster(address: str, device: str) -> Iterator[tuple[Executor, int]]:
    """Yields the executor, and how many jobs it can run at once. Each has a core, and any GPU."""
    try:
        import ray
    except ImportError as error:
        raise missing_extra("--ray", "ray") from error
    try:
        ray.init(address, logging_level="error")
    except (ConnectionError, ValueError) as error:
        raise UserError(
            f"Cannot reach Ray at {address} ({first_line(error)}). Start it with `ray start "
            "--head`, and give its address."
        ) from error
    try:
        offered = ray.cluster_resources()
        if device.startswith("cuda") and "GPU" not in offered:
            raise UserError(f"The cluster at {address} has no GPU. Leave out --device.")
        gpus = int(device != "cpu" and "GPU" in offered)
        remote = ray.remote(num_cpus=1, num_gpus=gpus, max_calls=1, max_retries=_RETRIES)
        yield (
            _RayExecutor(remote(_in_worker)),
            max(int(offered.get("GPU" if gpus else "CPU", 0)), 1),
        )
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, UserError | OSError):
            raise error.cause from None
        raise
    except ray.exceptions.RayError as error:
        raise dead_worker() from error
    finally:
        ray.shutdown()


def _in_worker[T](work: Callable[..., T], *args: Any, **kwargs: Any) -> T:
    torch.set_num_threads(1)
    return work(*args, **kwargs)
