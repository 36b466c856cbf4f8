"""The training loop: update, evaluate, save."""

import copy
import math
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

import torch

from crossmimic.core.errors import UserError
from crossmimic.core.settings import RunSettings
from crossmimic.core.types import Learner, Tree
from crossmimic.envs.registry import Env
from crossmimic.run import console, rollout
from crossmimic.run.folder import Run


class Loop:
    """Trains `learner` from the run's checkpoint, or from the start if there is none.

    A step is one update. The curve has the return in `test_env`, what `measure` gives, and the
    learner's metrics.
    """

    def __init__(
        self,
        run: Run,
        settings: RunSettings,
        learner: Learner,
        test_env: Env | None,
        measure: Callable[[], Tree] = dict,
    ) -> None:
        self._run = run
        self._settings = settings
        self._learner = learner
        self._test_env = test_env
        self._measure = measure
        self._steps = self._updates = 0
        self._sums: Counter[str] = Counter()
        self._started = time.monotonic()
        if run.has_tensors("checkpoint"):
            self._restore(run.tensors("checkpoint"))
        # Points that were logged after the checkpoint belong to lost work.
        self._curve = [row for row in run.metrics() if row["step"] <= self._steps]

    def train(self) -> None:
        """Run to the last step. Ctrl-C saves and then raises KeyboardInterrupt."""
        settings, saved = self._settings, time.monotonic()
        with (
            _deferred_interrupt() as interrupted,
            console.progress_bar("Training", settings.steps, self._steps) as show,
        ):
            while self._steps < settings.steps and not interrupted.is_set():
                point = self._steps // settings.eval_every
                self._advance()
                if self._steps // settings.eval_every > point or self._steps >= settings.steps:
                    self._evaluate()
                if time.monotonic() - saved > settings.save_seconds:
                    self._save()
                    saved = time.monotonic()
                show(self._steps)
            self._save()
        if self._steps < settings.steps:
            console.say(f"Saved at step {self._steps}. Go on: crossmimic resume {self._run.path}")
            raise KeyboardInterrupt

    def _advance(self) -> None:
        self._update()
        self._steps += 1

    def _update(self) -> None:
        metrics = self._learner.update(self._steps)
        if not all(map(math.isfinite, metrics.values())):
            raise UserError(
                f"Training diverged at step {self._steps}; the last checkpoint is kept. Check that "
                "the inputs are finite, or lower --learning-rate."
            )
        self._sums.update(metrics)
        self._updates += 1

    def _evaluate(self) -> None:
        scores = self._measure()
        if self._test_env is not None:
            # A copy, because the learner's own policy may be in the middle of an episode.
            policy, episodes = copy.deepcopy(self._learner.policy), self._settings.eval_episodes
            played = rollout.score(policy, self._test_env, episodes, rollout.CURVE_SEEDS)
            scores["return"] = played.mean
        means = {name: total / self._updates for name, total in self._sums.items()}
        self._sums, self._updates = Counter(), 0
        warnings = self._learner.diagnose(means) if means else []
        seconds = time.monotonic() - self._started

        left = timedelta(seconds=round(seconds * max(self._settings.steps / self._steps - 1, 0)))
        name, value = next(iter((scores | means).items()))
        console.say(f"step {self._steps:>7}   {name} {console.figure(value):>7}   {left} left")
        for warning in warnings:
            if not any(warning in row["warnings"] for row in self._curve):
                console.warn(warning)
        self._curve.append(
            {"step": self._steps, "wall_s": seconds, **scores, **means, "warnings": warnings}
        )
        self._run.save_metrics(self._curve)

    def _progress(self) -> Tree:
        return {
            "steps": torch.tensor(self._steps),
            "seconds": torch.tensor(time.monotonic() - self._started),
            "torch_random": torch.get_rng_state(),
        }

    def _save(self) -> None:
        checkpoint = {**self._progress(), "learner": self._learner.snapshot()}
        self._run.save_tensors("checkpoint", checkpoint)
        self._learner.policy.save(self._run.policy_path)

    def _restore(self, checkpoint: Tree) -> None:
        self._steps = int(checkpoint["steps"])
        self._started -= float(checkpoint["seconds"])
        torch.set_rng_state(checkpoint["torch_random"])
        self._learner.restore(checkpoint["learner"])


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Turn Ctrl-C and SIGTERM into a flag, so that neither lands inside an update or a save."""
    interrupted = threading.Event()
    in_main_thread = threading.current_thread() is threading.main_thread()
    signals = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
    previous = {number: signal.signal(number, lambda *_: interrupted.set()) for number in signals}
    try:
        yield interrupted
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
