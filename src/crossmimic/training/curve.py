"""The learning curve: on the terminal, in metrics.jsonl and, if wanted, on a board."""

import copy
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from typing import Any

from torch import Tensor

from crossmimic.core.errors import UserError
from crossmimic.core.settings import RunSettings
from crossmimic.core.types import Learner, Policy, Tree
from crossmimic.envs.scene import Env, Scene
from crossmimic.training import console, distributed, rollout
from crossmimic.training.boards import Board, tensorboard, weights_and_biases
from crossmimic.training.env_pool import EnvPool, open_env_pool
from crossmimic.training.folder import Run

# Reading a loss makes the host wait for the device.
_UPDATES_PER_CHECK = 50


class Curve:
    """A point's episodes are played while training goes on, and it is written once they end."""

    def __init__(
        self, run: Run, settings: RunSettings, step: int, pool: EnvPool | None, boards: list[Board]
    ) -> None:
        self._run, self._settings, self._pool, self._boards = run, settings, pool, boards
        # Points past the checkpoint belong to lost work.
        self._rows = [row for row in run.metrics() if row["step"] <= step]
        self._sums: dict[str, Tensor] = {}
        self._counts: Counter[str] = Counter()
        self._updates, self._left = 0, console.TimeLeft(settings.steps)
        self._waiting: tuple[Tree, Future[float]] | None = None

    def has_point(self, step: int) -> bool:
        return any(
            row["step"] == step and (self._pool is None or "return" in row) for row in self._rows
        )

    def save(self) -> None:
        """A point that is still being scored is kept without its return, in case none comes."""
        if self._waiting is not None:
            self._run.save_metrics([*self._rows, self._waiting[0]])

    def count(self, metrics: Mapping[str, Tensor], step: int) -> None:
        for name, value in metrics.items():
            self._sums[name] = self._sums.get(name, 0) + value
        self._counts.update(metrics.keys())
        self._left.mark(step)
        self._updates += 1
        if self._updates % _UPDATES_PER_CHECK == 0:
            self._means(step)

    def add(self, step: int, seconds: float, learner: Learner, scores: Tree) -> None:
        self.settle(wait=True)
        means = self._means(step)
        self._sums, self._counts = {}, Counter()
        warnings = [*scores.get("warnings", ()), *(learner.diagnose(means) if means else ())]
        row = {"step": step, "wall_s": seconds, **scores, **means, "warnings": warnings}
        if self._pool is None:
            self._write(row)
        else:
            policy, episodes = _on_cpu(learner.policy), self._settings.eval_episodes
            self._waiting = row, self._pool.play(_mean_return, policy, episodes)

    def settle(self, *, wait: bool) -> None:
        if self._waiting is not None and (wait or self._waiting[1].done()):
            row, played = self._waiting
            when = {name: row[name] for name in ("step", "wall_s")}
            self._write(when | {"return": played.result()} | row)
            self._waiting = None

    def _means(self, step: int) -> dict[str, float]:
        means = {name: float(total) / self._counts[name] for name, total in self._sums.items()}
        if not all(map(math.isfinite, means.values())):
            raise diverged(step)
        return means

    def _write(self, row: Tree) -> None:
        step = row["step"]
        numbers = {name: value for name, value in row.items() if isinstance(value, float)}
        first = next((name for name in numbers if name != "wall_s"), "wall_s")
        shown = (name for name in numbers if name in (first, "motion_gap"))
        figures = "   ".join(f"{name} {console.figure(numbers[name]):>7}" for name in shown)
        console.say(f"step {step:>7}   {figures}   {self._left}")
        for warning in row["warnings"]:
            if not any(warning in earlier["warnings"] for earlier in self._rows):
                console.warn(warning)
        self._rows = [*(each for each in self._rows if each["step"] < step), row]
        self._run.save_metrics(self._rows)
        for show in self._boards:
            show(numbers, step)


@contextmanager
def open_curve(run: Run, settings: RunSettings, scene: Scene | None, step: int) -> Iterator[Curve]:
    with ExitStack() as stack:
        pool, shown = None, []
        if scene is not None and distributed.leads():
            pool = stack.enter_context(open_env_pool(scene, workers=int(settings.background)))
        if settings.tensorboard and distributed.leads():
            shown.append(stack.enter_context(tensorboard(run, step)))
        if settings.wandb and distributed.leads():
            shown.append(stack.enter_context(weights_and_biases(run, settings.wandb)))
        yield Curve(run, settings, step, pool, shown)


def diverged(step: int) -> UserError:
    return UserError(
        f"Training diverged by step {step}: a loss is not finite. The last good checkpoint is "
        "kept. Check that the inputs are finite, or start again with a lower --learning-rate."
    )


def _on_cpu(policy: Any) -> Any:
    """A copy, which the next update leaves alone."""
    return copy.deepcopy(policy).cpu()


def _mean_return(env: Env, policy: Policy, episodes: int) -> float:
    return rollout.score(policy, env, episodes, rollout.CURVE_SEEDS).mean
