"""The online loop: act, update, evaluate, save."""

import copy
import math
import signal
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import numpy as np
import torch

from crossmimic.core.errors import UserError
from crossmimic.core.settings import Settings
from crossmimic.core.types import Learner, Vector
from crossmimic.envs.registry import Env
from crossmimic.envs.simulator import Simulator
from crossmimic.run import console, rollout
from crossmimic.run.folder import Run


class Trainer:
    """Trains `learner` from the run's checkpoint, or from the start if there is none."""

    def __init__(
        self, run: Run, settings: Settings, learner: Learner, simulator: Simulator, test_env: Env
    ) -> None:
        self._run = run
        self._settings = settings
        self._learner = learner
        self._simulator = simulator
        self._test_env = test_env
        self._steps = self._decisions = self._episode_steps = self._updates = 0
        self._in_episode = False
        self._sums: Counter[str] = Counter()
        self._started = time.monotonic()
        if run.has_tensors("checkpoint"):
            self._restore()
        # Points that were logged after the checkpoint belong to lost work.
        self._curve = [row for row in run.metrics() if row["step"] <= self._steps]
        self._random = np.random.default_rng([settings.seed, self._steps])

    def train(self) -> None:
        """Run to the last step. Ctrl-C saves and then raises KeyboardInterrupt."""
        settings, saved = self._settings, time.monotonic()
        if settings.steps <= settings.update_from:
            console.warn(f"Nothing is learned before step {settings.update_from}. Raise --steps.")
        with (
            _deferred_interrupt() as interrupted,
            console.progress_bar("Training", settings.steps, self._steps) as show,
        ):
            while self._steps < settings.steps and not interrupted.is_set():
                point = self._steps // settings.eval_every
                self._act()
                if self._steps >= settings.update_from:
                    self._learn()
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

    def _act(self) -> None:
        if not self._in_episode:
            seed = int(self._random.integers(2**32, 2**63))
            self._learner.observe(self._simulator.reset(seed), None)
            self._episode_steps = 0
        action = self._explore()
        step = self._simulator.step(action)
        self._learner.observe(step, action)
        self._decisions += 1
        self._steps += step.control_steps
        self._episode_steps += step.control_steps
        short = self._steps < self._settings.short_episodes_until
        limit = self._settings.short_episode_steps if short else rollout.MAX_EPISODE_STEPS
        self._in_episode = not (step.terminated or step.truncated or self._episode_steps >= limit)

    def _explore(self) -> Vector:
        dim = self._simulator.action_dim
        if self._steps < self._settings.random_steps:
            return self._random.uniform(-1, 1, dim).astype(np.float32)
        noise = self._random.normal(0, self._settings.noise_at(self._steps), dim)
        return np.clip(self._learner.decide() + noise, -1, 1).astype(np.float32)

    def _learn(self) -> None:
        if self._decisions % self._settings.update_every:
            return
        metrics = self._learner.update(self._steps)
        if not all(map(math.isfinite, metrics.values())):
            raise UserError(
                f"Training diverged at step {self._steps}; the last checkpoint is kept. Check that "
                "the environment's numbers are finite, or lower --learning-rate."
            )
        self._sums.update(metrics)
        self._updates += 1

    def _evaluate(self) -> None:
        # A copy, because the learner's own policy is in the middle of an episode.
        policy = copy.deepcopy(self._learner.policy)
        episodes = self._settings.eval_episodes
        score = rollout.score(policy, self._test_env, episodes, rollout.CURVE_SEEDS).mean
        means = {name: total / self._updates for name, total in self._sums.items()}
        self._sums, self._updates = Counter(), 0
        warnings = self._learner.diagnose(means) if means else []
        seconds = time.monotonic() - self._started

        left = timedelta(seconds=round(seconds * max(self._settings.steps / self._steps - 1, 0)))
        console.say(f"step {self._steps:>7}   return {score:7.1f}   {left} left")
        for warning in warnings:
            if not any(warning in row["warnings"] for row in self._curve):
                console.warn(warning)
        self._curve.append(
            {"step": self._steps, "wall_s": seconds, "return": score, **means, "warnings": warnings}
        )
        self._run.save_metrics(self._curve)

    def _save(self) -> None:
        progress = {
            "steps": torch.tensor(self._steps),
            "decisions": torch.tensor(self._decisions),
            "seconds": torch.tensor(time.monotonic() - self._started),
            "torch_random": torch.get_rng_state(),
        }
        self._run.save_tensors("checkpoint", {**progress, "learner": self._learner.snapshot()})
        self._learner.policy.save(self._run.policy_path)

    def _restore(self) -> None:
        checkpoint = self._run.tensors("checkpoint")
        self._steps, self._decisions = int(checkpoint["steps"]), int(checkpoint["decisions"])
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
