"""Start and continue a co-training run."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from pathlib import Path
from typing import Any

from gymnasium.spaces import Box
from torch import Tensor

from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath
from crossmimic.core.settings import ChunkSettings
from crossmimic.core.types import Tree
from crossmimic.cotraining.domains import Domain, open_domains, read_domains
from crossmimic.cotraining.learner import CotrainLearner, alignment_loss
from crossmimic.cotraining.settings import CotrainSettings, resolve
from crossmimic.data.windows import Windows
from crossmimic.envs.registry import Env, make_env
from crossmimic.nn.chunk_policy import ChunkPolicy, ChunkSpec
from crossmimic.nn.training import prepare_torch
from crossmimic.report.page import write_report
from crossmimic.run import console
from crossmimic.run.evaluation import require_fit
from crossmimic.run.folder import Run, RunConfig, require_unused
from crossmimic.run.loop import Loop

_SAMPLES_FOR_REPORT = 200
_SAMPLES_FOR_UNITS = 50_000
# Actions that stay within this share of their space, or leave it by ten times as much, are in
# other units.
_UNITS_MARGIN = 0.01


def cotrain(
    target: StrPath | Sequence[StrPath],
    out: StrPath,
    *,
    source: StrPath | Sequence[StrPath] | None = None,
    env: str | None = None,
    look: str = "default",
    method: str | None = None,
    preset: str = "fast",
    **overrides: Any,
) -> Path:
    """Learn one policy for the target's body from all the datasets, and return the run's folder.

    Args:
        target: the robot's datasets.
        out: a new or empty folder.
        source: datasets of other bodies.
        env: where the policy is scored as it learns. Training itself needs no simulator.
        look: that environment's appearance.
        method: `egobridge`, `cotrain`, `target-only`, `ot`, `mmd` or `mse-ot`. By default
            `egobridge`, or `target-only` where there is no source.
        preset: `fast`, `paper` or `smoke`.
        overrides: any setting of `crossmimic cotrain --help`, such as `steps` or `seed`.

    Raises:
        UserError: on bad input, before anything is written.
    """
    targets, sources = _paths(target), _paths(source or ())
    method = method or ("egobridge" if sources else "target-only")
    settings = resolve(method, preset, overrides)
    require_unused(out)
    if settings.use_sources and not sources:
        raise UserError(f"{method} needs a second body. Give --source, or --method target-only.")
    if settings.executed > settings.horizon:
        raise UserError("--executed is more than --horizon, the length of a chunk. Lower it.")
    if look != "default" and not env:
        raise UserError("--look dresses an environment. Give --env too, or leave it out.")
    config = RunConfig(
        kind="cotrain",
        env=env,
        look=look,
        method=method,
        preset=preset,
        target=targets,
        source=sources if settings.use_sources else [],
        settings=settings.model_dump(),
    )
    with _scene(config) as scene:
        learner, windows = prepare(config.target, config.source, settings, scene)
        run = Run.create(out, config, samples=_samples(windows))
        with run.locked():
            Loop(run, settings, learner, scene).train()
    write_report(run)
    return run.path


def continue_cotraining(run: Run) -> None:
    settings = CotrainSettings.parse(run.config.settings)
    with _scene(run.config) as scene:
        learner, windows = prepare(run.config.target, run.config.source, settings, scene)
        if _actions(_samples(windows)) != _actions(run.tensors("samples")):
            raise UserError(
                f"The datasets of {run.path} have changed since it began. Restore them, or start "
                "a new run."
            )
        Loop(run, settings, learner, scene).train()
    write_report(run)


def prepare(
    target: Sequence[StrPath],
    source: Sequence[StrPath],
    settings: CotrainSettings,
    scene: Env | None = None,
) -> tuple[CotrainLearner, list[Windows]]:
    """Quick checks come before the decoding, which takes a while."""
    domains = open_domains(target, source)
    if settings.batch < len(domains):
        raise UserError(f"--batch is less than the number of bodies, {len(domains)}. Raise it.")
    prepare_torch(settings)
    alignment_loss(settings)
    policy, first = _new_policy(domains, settings), domains[0][0]
    if scene is not None:
        require_fit(policy, scene, f"A policy from {first.path}")
        if first.fps != (rate := scene.metadata["render_fps"]):
            console.warn(f"{first.path} has {first.fps:g} steps a second, and --env {rate:g}.")
    windows = read_domains(domains, settings)
    for units, domain in zip(policy.units, windows, strict=True):
        rows = domain.spread(_SAMPLES_FOR_UNITS)
        units.fit(domain.state[rows], domain.chunks(rows)[0])
    if scene is not None:
        _require_same_units(windows[0].actions, scene, first.path)
    return CotrainLearner(policy, windows, settings), windows


def _require_same_units(actions: Tensor, scene: Env, dataset: Path) -> None:
    assert isinstance(scene.action_space, Box)
    low, high = scene.action_space.low.ravel(), scene.action_space.high.ravel()
    least, most = actions.amin(0).numpy(), actions.amax(0).numpy()
    margin = _UNITS_MARGIN * (high - low)
    beyond = (least < low - 10 * margin) | (most > high + 10 * margin)
    if beyond.any() or (most - least < margin).all():
        raise UserError(
            f"The actions of {dataset} run from {least.min():g} to {most.max():g}, and those of "
            f"the environment from {low.min():g} to {high.max():g}. Store them in its units, or "
            "leave out --env."
        )


def _scene(config: RunConfig) -> AbstractContextManager[Env | None]:
    return closing(make_env(config.env, config.look)) if config.env else nullcontext()


def _new_policy(domains: Sequence[Domain], settings: CotrainSettings) -> ChunkPolicy:
    first = domains[0][0]
    return ChunkPolicy(
        ChunkSpec(
            network=ChunkSettings.among(settings.model_dump()),
            bodies=[domain[0].body for domain in domains],
            camera=next(iter(first.cameras)),
            state=first.state,
        )
    )


def _samples(windows: Sequence[Windows]) -> Tree:
    """Kept in the run, so that its report can be drawn without the datasets."""
    return {
        str(index): vars(domain.take(domain.spread(_SAMPLES_FOR_REPORT)))
        for index, domain in enumerate(windows)
    }


def _actions(samples: Tree) -> dict[str, list[Any]]:
    return {name: sample["actions"].tolist() for name, sample in samples.items()}


def _paths(given: StrPath | Sequence[StrPath]) -> list[str]:
    """Absolute, so that the run can be resumed from any folder."""
    paths = [given] if isinstance(given, str | os.PathLike) else given
    return [str(Path(path).absolute()) for path in paths]
