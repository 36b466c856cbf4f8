"""Start and continue a co-training run."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from pathlib import Path
from typing import Any

import torch

from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath
from crossmimic.core.types import Tree
from crossmimic.cotraining.demonstrations import Demonstrations
from crossmimic.cotraining.fine_tuning import earlier_policy, inherited
from crossmimic.cotraining.preparation import Prepared, prepare
from crossmimic.cotraining.settings import CotrainSettings, resolve
from crossmimic.data.mapping import read_mapping
from crossmimic.data.windows import Windows
from crossmimic.envs.registry import Env, Scene, make_env
from crossmimic.report.page import write_report
from crossmimic.run import team
from crossmimic.run.folder import Run, RunConfig, require_unused
from crossmimic.run.loop import Loop

_SAMPLES_FOR_REPORT = 200
# Pictures with a longer side are taken to be of the real world.
_LARGEST_TOY = 160


def cotrain(
    target: StrPath | Sequence[StrPath],
    out: StrPath,
    *,
    source: StrPath | Sequence[StrPath] | None = None,
    mapping: StrPath | None = None,
    init: StrPath | None = None,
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
        mapping: a TOML file that says what cameras and columns mean, where the files do not.
        init: a co-trained run whose network and weights to start from.
        env: where the policy is scored as it learns. Training itself needs no simulator.
        look: that environment's appearance.
        method: `egobridge`, `cotrain`, `target-only`, `ot`, `mmd`, `mse-ot`, `egomimic`,
            `mimicplay` or `atm`. By default `egobridge`, or `target-only` where there is no source.
        preset: `fast`, `paper` or `smoke`.
        overrides: any setting of `crossmimic cotrain --help`, such as `steps` or `seed`.

    Raises:
        UserError: on bad input, before anything is written.
    """
    targets, sources = _paths(target), _paths(source or ())
    method = method or ("egobridge" if sources else "target-only")
    earlier = earlier_policy(init) if init else None
    overrides = inherited(init, method, overrides) if init else overrides
    settings = resolve(method, preset, overrides)
    require_unused(out)
    if settings.use_sources and not sources:
        raise UserError(f"{method} needs a second body. Give --source, or --method target-only.")
    if look != "default" and not env:
        raise UserError("--look dresses an environment. Give --env too, or leave it out.")
    sources = sources if settings.use_sources else []
    opened = open_all(targets, sources, mapping)
    if _suits_transformer(opened[0][0]):
        settings = resolve(method, preset, {"policy": "transformer", **overrides})
    config = RunConfig(
        kind="cotrain",
        env=env,
        look=look,
        method=method,
        preset=preset,
        target=targets,
        source=sources,
        mapping=str(Path(mapping).absolute()) if mapping else None,
        init=str(Path(init).absolute()) if init else None,
        settings=settings.model_dump(),
    )
    with team.assembled(), ExitStack() as stack:
        with _env(config) as trial:
            prepared = prepare(*opened, settings, trial, earlier, out)
        # No process may find the folder in use by the leader.
        team.meet()
        run = Run(Path(out), config)
        if team.leads():
            run = stack.enter_context(Run.create(out, config, samples=_samples(prepared.windows)))
        _train(run, prepared)
    return run.path


def continue_cotraining(run: Run) -> None:
    config, settings = run.config, CotrainSettings.parse(run.config.settings)
    start = run.path if run.policy_path.exists() else config.init
    opened = open_all(config.target, config.source, config.mapping)
    with _env(config) as trial:
        prepared = prepare(*opened, settings, trial, earlier_policy(start) if start else None)
    if not _alike(_samples(prepared.windows), run.tensors("samples")):
        raise UserError(
            f"The datasets or the mapping of {run.path} have changed since it began. Restore "
            "them, or start a new run with this one as --init."
        )
    _train(run, prepared)


def _train(run: Run, prepared: Prepared) -> None:
    scene = Scene(run.config.env, run.config.look) if run.config.env else None
    Loop(run, prepared.settings, prepared.learner, scene, prepared.measure).train()
    if team.leads():
        write_report(run)


def open_all(
    target: Sequence[StrPath], source: Sequence[StrPath], mapping: StrPath | None
) -> tuple[list[Demonstrations], list[Demonstrations]]:
    if not target:
        raise UserError("There is no target dataset. Give --target the robot's demonstrations.")
    entries = read_mapping(mapping)
    targets, sources = ([Demonstrations.open(p, entries) for p in ps] for ps in (target, source))
    return targets, sources


def _suits_transformer(target: Demonstrations) -> bool:
    side = max(target.dataset.cameras[target.cameras[0]])
    return bool(target.sides or target.cameras[1:]) or side > _LARGEST_TOY


def _env(config: RunConfig) -> AbstractContextManager[Env | None]:
    return closing(make_env(config.env, config.look)) if config.env else nullcontext()


def _samples(windows: Sequence[Windows]) -> Tree:
    """Kept in the run, so that its report can be drawn without the datasets."""
    return {
        str(index): vars(domain.take(domain.spread(_SAMPLES_FOR_REPORT)))
        for index, domain in enumerate(windows)
    }


def _alike(now: Tree, then: Tree) -> bool:
    """But for rounding, which differs between machines."""
    a, b = (
        torch.cat([each[key]["actions"].flatten() for key in sorted(each)]) for each in (now, then)
    )
    return a.shape == b.shape and torch.allclose(a, b, atol=1e-4, equal_nan=True)


def _paths(given: StrPath | Sequence[StrPath]) -> list[str]:
    """Absolute, so that the run can be resumed from any folder."""
    paths = [given] if isinstance(given, str | os.PathLike) else given
    return [str(Path(path).absolute()) for path in paths]
