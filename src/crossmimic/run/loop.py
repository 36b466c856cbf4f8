"""The training loop: update, add to the curve, save."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from typing import TypeVar

import torch

from crossmimic.core.errors import Setback
from crossmimic.core.settings import RunSettings
from crossmimic.core.types import Learner, Tree
from crossmimic.envs.registry import Scene
from crossmimic.nn.devices import prepare_torch, seed_torch
from crossmimic.run import console, team
from crossmimic.run.curve import Curve, board_writer, diverged, open_curve
from crossmimic.run.folder import Run, damaged, leaves
from crossmimic.run.workers import dead_worker

S = TypeVar("S", bound=RunSettings)


def prepare(settings: S) -> S:
    """Check that this machine can follow `settings`. Returns them with their device."""
    if settings.tensorboard:
        board_writer()
    return prepare_torch(settings)


class Loop:
    """Trains `learner` from the run's checkpoint, or from the start if there is none.

    A step is one update. The curve has the return in `scene`, what `measure` gives, and the
    learner's metrics.
    """

    _curve: Curve

    def __init__(
        self,
        run: Run,
        settings: RunSettings,
        learner: Learner,
        scene: Scene | None,
        measure: Callable[[], Tree] = dict,
    ) -> None:
        self._run, self._settings, self._learner = run, settings, learner
        self._scene, self._measure = scene, measure
        self._steps, self._started = 0, time.monotonic()
        if run.has_tensors("checkpoint"):
            try:
                self._restore(run.tensors("checkpoint"))
            except (KeyError, RuntimeError) as error:
                raise damaged(run.path / "checkpoint.safetensors", error) from error

    def train(self) -> None:
        """Run to the last step. Ctrl-C and SIGTERM save, and then have their usual effect."""
        run, settings = self._run, self._settings
        with (
            _deferred_signals() as signals,
            open_curve(run, settings, self._scene, self._steps) as self._curve,
        ):
            setback: Exception | None = None
            try:
                self._train(until=lambda: team.any_of(bool(signals)))
            except (Setback, BrokenExecutor) as error:
                setback = error if isinstance(error, Setback) else dead_worker()
                self._save()
        if self._steps >= settings.steps and not setback:
            return
        way_on = f"Saved at step {self._steps}. Go on: crossmimic resume {run.path}"
        # A signal also kills a worker that is still starting.
        if setback and not signals:
            raise Setback(f"{setback}\n{way_on}") from setback
        console.say(way_on)
        raise KeyboardInterrupt if signal.SIGINT in signals else SystemExit(128 + signal.SIGTERM)

    def _train(self, until: Callable[[], bool]) -> None:
        settings, curve, saved = self._settings, self._curve, time.monotonic()
        with console.progress_bar("Training", settings.steps, self._steps) as show:
            while self._steps < settings.steps and not until():
                point = self._steps // settings.eval_every
                self._advance()
                if self._steps // settings.eval_every > point:
                    self._add_point()
                curve.settle(wait=False)
                if time.monotonic() - saved > settings.save_seconds:
                    self._save()
                    saved = time.monotonic()
                show(self._steps)
        # First, because a scheduler kills soon after its SIGTERM, and scoring may take longer.
        self._save()
        curve.settle(wait=True)
        if self._steps >= settings.steps and not curve.has_point(self._steps):
            self._add_point()
            curve.settle(wait=True)

    def _advance(self) -> None:
        self._update()
        self._steps += 1

    def _update(self) -> None:
        # Seeded afresh, an update draws the same numbers after a resume, on any device.
        seed_torch(self._settings, self._steps, team.rank())
        self._curve.count(self._learner.update(self._steps), self._steps)

    def _add_point(self) -> None:
        if team.leads():
            self._curve.add(self._steps, self._seconds(), self._learner, self._measure())

    def _seconds(self) -> float:
        return time.monotonic() - self._started

    def _progress(self) -> Tree:
        return {"steps": torch.tensor(self._steps), "seconds": torch.tensor(self._seconds())}

    def _save(self) -> None:
        if not team.leads():
            return
        checkpoint = {**self._progress(), "learner": self._learner.snapshot()}
        # Infinities are no fault: they bound an action that a body lacks.
        if any(each.is_floating_point() and each.isnan().any() for _, each in leaves(checkpoint)):
            raise diverged(self._steps)
        self._curve.save()
        self._run.save_tensors("checkpoint", checkpoint)
        self._learner.policy.save(self._run.policy_path)

    def _restore(self, checkpoint: Tree) -> None:
        self._steps = int(checkpoint["steps"])
        self._started -= float(checkpoint["seconds"])
        self._learner.restore(checkpoint["learner"])


@contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Collect Ctrl-C and SIGTERM, so that neither lands inside an update or a save."""
    caught: list[int] = []
    in_main_thread = threading.current_thread() is threading.main_thread()
    signals = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
    previous = {
        each: signal.signal(each, lambda number, _: caught.append(number)) for each in signals
    }
    try:
        yield caught
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
