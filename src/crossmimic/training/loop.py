"""The training loop: update, add to the curve, save."""

import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, suppress

import torch

from crossmimic.core.errors import Setback
from crossmimic.core.settings import RunSettings
from crossmimic.core.types import Learner, Tree
from crossmimic.envs.scene import Scene
from crossmimic.models.devices import prepare_torch, seed_torch
from crossmimic.models.weights import Damaged
from crossmimic.training import console, distributed
from crossmimic.training.boards import require_boards
from crossmimic.training.checkpoints import LATEST, save_checkpoint
from crossmimic.training.curve import Curve, diverged, open_curve
from crossmimic.training.folder import Run, leaves
from crossmimic.training.stopping import Interrupted, deferred_signals
from crossmimic.training.workers import dead_worker


def prepare[S: RunSettings](settings: S) -> S:
    """Check that this machine can follow `settings`. Returns them with their device."""
    require_boards(settings)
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
        if run.has_tensors(LATEST):
            try:
                self._restore(run.tensors(LATEST))
            except (KeyError, RuntimeError) as error:
                raise Damaged(run.tensors_path(LATEST), error) from error

    def train(self) -> None:
        """Run to the last step. Ctrl-C and SIGTERM save, and then have their usual effect."""
        setback: Exception | None = None
        with (
            deferred_signals(self._abandon) as stop,
            suppress(Interrupted),
            ExitStack() as stack,
        ):
            self._open(stack)
            try:
                self._train(until=lambda: distributed.any_of(stop.signal is not None))
            except Interrupted:
                self._save()
            except (Setback, BrokenExecutor) as error:
                setback = error if isinstance(error, Setback) else dead_worker()
                self._save()
        # A signal also kills a worker that is still starting.
        if setback and not stop.signal:
            raise Setback(f"{setback}\n{self._way_on()}") from setback
        if stop.signal or self._steps < self._settings.steps:
            console.say(self._way_on())
            raise stop.exception()

    def _open(self, stack: ExitStack) -> None:
        curve = open_curve(self._run, self._settings, self._scene, self._steps)
        self._curve = stack.enter_context(curve)

    def _way_on(self) -> str:
        return f"Saved at step {self._steps}. Go on: crossmimic resume {self._run.path}"

    def _abandon(self) -> None:
        """The environment will not give this process back."""
        if hasattr(self, "_curve"):
            self._save()
        console.say(f"The environment does not answer. {self._way_on()}")

    def _train(self, until: Callable[[], bool]) -> None:
        settings, curve, saved = self._settings, self._curve, time.monotonic()
        # A stop may have come before the point of its step was written.
        written = [row["step"] for row in self._run.metrics() if row["step"] <= self._steps]
        if self._steps // settings.eval_every > max(written, default=0) // settings.eval_every:
            self._add_point()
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
        seed_torch(self._settings, self._steps, distributed.rank())
        self._curve.count(self._learner.update(self._steps), self._steps)

    def _add_point(self) -> None:
        if distributed.leads():
            self._curve.add(self._steps, self._seconds(), self._learner, self._measure())

    def _seconds(self) -> float:
        return time.monotonic() - self._started

    def _progress(self) -> Tree:
        return {"steps": torch.tensor(self._steps), "seconds": torch.tensor(self._seconds())}

    def _save(self) -> None:
        if not distributed.leads():
            return
        checkpoint = {**self._progress(), "learner": self._learner.snapshot()}
        # Infinities are no fault: they bound an action that a body lacks.
        if any(each.is_floating_point() and each.isnan().any() for _, each in leaves(checkpoint)):
            raise diverged(self._steps)
        self._curve.save()
        save_checkpoint(self._run, checkpoint)
        self._learner.policy.save(self._run.policy_path)

    def _restore(self, checkpoint: Tree) -> None:
        self._steps = int(checkpoint["steps"])
        self._started -= float(checkpoint["seconds"])
        self._learner.restore(checkpoint["learner"])
