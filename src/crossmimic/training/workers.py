"""Other processes to hand work to."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager
from multiprocessing.connection import Connection, wait
from typing import Any

import loky

from crossmimic.core.errors import Setback

_ONE_THREAD = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


@contextmanager
def processes(count: int, *, trains: bool = False) -> Iterator[Executor]:
    """`count` workers of one thread each, which end with the block or with this process.

    A worker that `trains` a run saves it first. Unlike the standard library's workers, loky's do
    not run the user's script again as they start.
    """
    # The workers' end becomes readable when ours is written to, or is closed by our death.
    theirs, ours = multiprocessing.Pipe(duplex=False)
    pool = loky.ProcessPoolExecutor(
        count, initializer=_start, initargs=[theirs, trains], env=_ONE_THREAD
    )
    with theirs, ours:
        try:
            yield pool
        except BrokenExecutor as error:
            raise dead_worker() from error
        finally:
            if trains:
                ours.send("stop")
            pool.shutdown(kill_workers=not trains)


class Here(Executor):
    """Does the work at once, in this process. As from a worker, an error waits in the result."""

    def submit[T](self, work: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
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


def _start(lifeline: Connection, trains: bool) -> None:
    def end_with_parent() -> None:
        wait([lifeline])
        # A run that is training saves at the first SIGTERM, and its process ends at a later one.
        while trains:
            os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(0.2)
        os._exit(1)

    # A terminal or a scheduler signals every process, and the parent decides when to stop.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL if trains else signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
