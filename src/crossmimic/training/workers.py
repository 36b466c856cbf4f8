"""Other processes to hand work to."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import loky
import psutil
import torch

from crossmimic.core.errors import Setback

T = TypeVar("T")


@contextmanager
def processes(count: int) -> Iterator[Executor]:
    """`count` workers of one thread each, which end with the block or with this process.

    Unlike the standard library's, loky's do not run the user's script again as they start.
    """
    pool = loky.ProcessPoolExecutor(
        count, initializer=_serve, initargs=[os.getpid()], env={"OMP_NUM_THREADS": "1"}
    )
    try:
        yield pool
    except BrokenExecutor as error:
        raise dead_worker() from error
    finally:
        pool.shutdown(kill_workers=True)


class Here(Executor):
    """Does the work at once, in this process. As from a worker, an error waits in the result."""

    def submit(self, work: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future: Future[T] = Future()
        try:
            future.set_result(work(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


def dead_worker() -> Setback:
    return Setback(
        "A worker process died: it crashed, or was killed, perhaps for want of memory. "
        "What was saved is intact."
    )


def _serve(parent: int) -> None:
    # A terminal or a scheduler signals every process, and the parent decides when to stop.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    settle_in(parent, signal.SIGKILL if hasattr(signal, "SIGKILL") else signal.SIGTERM)


def settle_in(parent: int, last_signal: int) -> None:
    """Use one thread, and send `last_signal` to this process once `parent` is gone."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os.kill(os.getpid(), last_signal)

    torch.set_num_threads(1)
    threading.Thread(target=watch, daemon=True).start()
