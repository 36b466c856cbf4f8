"""Where a run's episodes are played: beside the learner if that can be, and otherwise in turn."""

import functools
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import ExitStack, contextmanager
from typing import Any

from crossmimic.envs.scene import Env, Scene
from crossmimic.training.stopping import interruptible
from crossmimic.training.workers import Here, processes


class EnvPool:
    def __init__(self, pool: Executor, env: Callable[[], Env]) -> None:
        self._pool, self._env = pool, env

    def play[T](self, work: Callable[..., T], *arguments: Any) -> Future[T]:
        """Start `work(env, *arguments)`. Nothing may change the arguments until it is done."""
        submit = functools.partial(self._pool.submit, _in_env, self._env, work, *arguments)
        return _Outcome(interruptible(submit))


class _Outcome[T](Future[T]):
    """That of other work, for which a signal can end the wait."""

    def __init__(self, work: Future[T]) -> None:
        super().__init__()
        work.add_done_callback(self._copy)

    def result(self, timeout: float | None = None) -> T:
        return interruptible(functools.partial(super().result, timeout))

    def _copy(self, work: Future[T]) -> None:
        if error := work.exception():
            self.set_exception(error)
        else:
            self.set_result(work.result())


@contextmanager
def open_env_pool(scene: Scene, workers: int) -> Iterator[EnvPool]:
    """With no `workers`, or an environment that only this process knows, work is done here."""
    with ExitStack() as stack:
        if workers and (sent := scene.portable()):
            yield EnvPool(stack.enter_context(processes(workers)), functools.partial(_kept, sent))
        else:
            env = interruptible(scene.make)
            stack.callback(interruptible, env.close)
            yield EnvPool(Here(), lambda: env)


def _in_env[T](env: Callable[[], Env], work: Callable[..., T], *arguments: Any) -> T:
    return work(env(), *arguments)


@functools.cache
def _kept(scene: Scene) -> Env:
    return scene.make()
