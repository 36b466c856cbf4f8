"""Ctrl-C and SIGTERM: never inside an update or a save, and never lost on a hung environment."""

import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

_SIGNALS = signal.SIGINT, signal.SIGTERM
# Seconds that an environment has to finish after a signal, and again to heed the interruption.
_PATIENCE = 2.0


class Interrupted(BaseException):
    """Ends an `interruptible` call. Like KeyboardInterrupt, it passes `except Exception`."""


class Stop:
    """The request to stop, which the loop looks at between updates."""

    def __init__(self, last_resort: Callable[[], None]) -> None:
        self.signal: int | None = None
        self._last_resort = last_resort
        self._over = threading.Event()
        self._call: object = None
        self._overdue = False
        # Held by the main thread, except in a call.
        self._training = threading.Lock()
        self._training.acquire()

    def exception(self) -> BaseException:
        """The signal's usual effect."""
        if self.signal == signal.SIGINT:
            return KeyboardInterrupt()
        return SystemExit(128 + signal.SIGTERM)

    def call[T](self, work: Callable[[], T]) -> T:
        self._overdue = False
        self._training.release()
        try:
            try:
                self._call = object()
                return work()
            finally:
                # The interruption may land here too, but it comes only once.
                self._call = None
        finally:
            self._call = None
            self._training.acquire()

    @contextmanager
    def listening(self) -> Iterator[None]:
        # Python runs no handler while the main thread is in native code, but writes here at once.
        reader, writer = socket.socketpair()
        writer.setblocking(False)
        watchdog = threading.Thread(target=self._watch, args=[reader], daemon=True)
        watchdog.start()
        with reader, ExitStack() as stack:
            for number in _SIGNALS:
                stack.callback(signal.signal, number, signal.signal(number, self._handle))
            stack.callback(watchdog.join)
            stack.callback(self._over.set)
            stack.enter_context(writer)
            stack.callback(writer.shutdown, socket.SHUT_WR)
            stack.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(writer.fileno()))
            yield

    def _handle(self, number: int, _: object) -> None:
        self.signal = self.signal or number
        if self._overdue and self._call:
            self._overdue = False
            raise Interrupted

    def _watch(self, signals: socket.socket) -> None:
        heard = (byte[0] for byte in iter(lambda: signals.recv(1), b""))
        if (number := next((each for each in heard if each in _SIGNALS), None)) is None:
            return
        interrupted = None
        while not self._over.wait(_PATIENCE):
            if (call := self._call) is None:
                continue
            if call is not interrupted:
                interrupted, self._overdue = call, True
                if hasattr(signal, "pthread_kill"):
                    signal.pthread_kill(threading.main_thread().ident or 0, number)
            elif self._training.acquire(blocking=False):
                try:
                    self._last_resort()
                finally:
                    os._exit(128 + number)


_stop: ContextVar[Stop | None] = ContextVar("stop", default=None)


@contextmanager
def deferred_signals(last_resort: Callable[[], None]) -> Iterator[Stop]:
    """Note Ctrl-C and SIGTERM, and let them end only an `interruptible` call that drags on.

    If that call is deaf to it, as native code is, another thread calls `last_resort` and ends
    the process.
    """
    stop = Stop(last_resort)
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.enter_context(stop.listening())
            stack.callback(_stop.reset, _stop.set(stop))
        yield stop


def interruptible[T](work: Callable[[], T]) -> T:
    """Call `work`, which may hang and must change nothing that is saved."""
    stop = _stop.get()
    return stop.call(work) if stop else work()
