"""Start and continue a co-training run."""

import os
import statistics
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from crossmimic.algorithms.egobridge.config import (
    CotrainSettings,
    Target,
    choose_network,
    default_method,
    resolve,
)
from crossmimic.algorithms.egobridge.data.demonstrations import RETARGETED, Demonstrations
from crossmimic.algorithms.egobridge.fine_tuning import earlier_policy, inherited
from crossmimic.algorithms.egobridge.from_hands.sources import with_hands
from crossmimic.algorithms.egobridge.from_video.footage import VideoSource, open_source
from crossmimic.algorithms.egobridge.preparation import SAMPLES_TO_COMPARE, Prepared, prepare
from crossmimic.algorithms.egobridge.scoring.judging import keep_history, keep_verdict
from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath
from crossmimic.core.types import Tree
from crossmimic.data.chunks import ChunkDataset
from crossmimic.data.hub import local_dataset
from crossmimic.data.mapping import read_mapping
from crossmimic.data.selection import select_episodes
from crossmimic.envs.scene import Env, EnvLike, Scene
from crossmimic.report.page import write_report
from crossmimic.training import console, distributed
from crossmimic.training.folder import Run, RunConfig, require_unused
from crossmimic.training.loop import Loop

_FOR_VIDEO = "egobridge-video"


def cotrain(
    target: StrPath | Sequence[StrPath],
    out: StrPath,
    *,
    source: StrPath | Sequence[StrPath] | None = None,
    mapping: StrPath | None = None,
    init: StrPath | None = None,
    env: EnvLike | None = None,
    env_kwargs: Mapping[str, Any] = {},
    look: str = "default",
    method: str | None = None,
    preset: str = "fast",
    **overrides: Any,
) -> Path:
    """Learn one policy for the target's body from all the datasets, and return the run's folder.

    Args:
        target: the robot's datasets, as paths or Hub ids.
        out: a new or empty folder.
        source: datasets of other bodies, or videos of them. A hand in those is found and followed.
        mapping: a TOML file that says what cameras and columns mean, where the files do not.
        init: a co-trained run whose network and weights to start from.
        env: where the policy is scored as it learns. Training itself needs no simulator.
        env_kwargs: for that environment's constructor.
        look: its appearance.
        method: one that `crossmimic cotrain --help` lists. By default `cotrain`; with the preset
            `paper` or a setting of the alignment, `egobridge`; where a source has neither actions
            nor a hand, `egobridge-video`; and without one, `target-only`.
        preset: `fast`, `paper` or `smoke`.
        overrides: any setting of `crossmimic cotrain --help-all`, such as `steps` or `seed`.

    Raises:
        UserError: on bad input, before anything is written.
    """
    chooses, method = method is None, method or default_method(bool(source), preset, overrides)
    earlier = earlier_policy(init) if init else None
    overrides = inherited(init, method, overrides) if init else overrides
    settings = resolve(method, preset, overrides)
    require_unused(out)
    if settings.use_sources and not source:
        raise UserError(f"{method} needs a second body. Give --source, or --method target-only.")
    if (look != "default" or env_kwargs) and not env:
        raise UserError("--look and --env-kwargs need an --env. Give one, or leave them out.")
    scene = Scene(env, look, kwargs=env_kwargs) if env else None
    targets = _paths(target, settings.only, settings.skip)
    sources = _paths(source) if source and settings.use_sources else []
    opened = _opened(targets, sources, mapping, settings, scene)
    unlabelled = [each for each in opened[1] if isinstance(each, VideoSource)]
    method = _FOR_VIDEO if unlabelled and chooses else method
    settings = _settings_for(*opened, method, preset, overrides)
    if unlabelled and not settings.labeller_steps:
        raise UserError(
            f"{unlabelled[0].remark}{unlabelled[0].path} has no actions, which {method} needs. "
            f"Give --method {_FOR_VIDEO}, which infers them."
        )
    for each in unlabelled if chooses and distributed.leads() else ():
        console.say(f"{each.remark}The method is therefore {_FOR_VIDEO}.")
    config = RunConfig(
        kind="cotrain",
        env=scene.name if scene else None,
        env_kwargs=dict(env_kwargs),
        look=look,
        method=method,
        preset=preset,
        target=targets,
        source=sources,
        mapping=str(Path(mapping).absolute()) if mapping else None,
        init=str(Path(init).absolute()) if init else None,
        settings=settings.model_dump(),
    )
    with distributed.assembled(), ExitStack() as stack:
        with _made(scene) as trial:
            prepared = prepare(*opened, settings, trial, earlier, out)
        # No process may find the folder in use by the leader.
        distributed.meet()
        run = Run(Path(out), config)
        if distributed.leads():
            stored = {"samples": _samples(prepared.datasets), "inferred": prepared.inferred}
            kept = {name: tree for name, tree in stored.items() if tree}
            run = stack.enter_context(Run.create(out, config, **kept))
        _train(run, prepared, scene, *opened)
    return run.path


def continue_cotraining(run: Run, env: EnvLike | None = None) -> None:
    config, settings = run.config, CotrainSettings.parse(run.config.settings)
    start = run.path if run.policy_path.exists() else config.init
    scene = run.scene(env) if config.env else None
    opened = _opened(config.target, config.source, config.mapping, settings, scene)
    earlier = earlier_policy(start) if start else None
    inferred = run.tensors("inferred") if run.has_tensors("inferred") else None
    with _made(scene) as trial:
        prepared = prepare(
            *opened, settings, trial, earlier, inferred=inferred, resumes=start == run.path
        )
    if not _alike(_samples(prepared.datasets), run.tensors("samples")):
        raise UserError(
            f"The datasets or the mapping of {run.path} have changed since it began. Restore "
            "them, or start a new run with this one as --init."
        )
    _train(run, prepared, scene, *opened)


def _train(
    run: Run,
    prepared: Prepared,
    scene: Scene | None,
    targets: Sequence[Demonstrations],
    sources: Sequence[Demonstrations | VideoSource],
) -> None:
    if distributed.leads():
        keep_history(run, prepared.learner.policy, targets, sources)
    Loop(run, prepared.settings, prepared.learner, scene, prepared.measure).train()
    if distributed.leads():
        keep_verdict(run, targets)
        write_report(run, env=scene.env if scene else None)


def open_all(
    target: Sequence[StrPath],
    source: Sequence[StrPath],
    mapping: StrPath | None,
    only: str = "",
    skip: str = "",
) -> tuple[list[Demonstrations], list[Demonstrations | VideoSource]]:
    if not target:
        raise UserError("There is no target dataset. Give --target the robot's demonstrations.")
    if (only or skip) and len(target) > 1:
        raise UserError("With several targets, set `only` and `skip` for each in a --mapping.")
    entries = read_mapping(mapping, [*target, *source])
    opened = (Demonstrations.open(path, entries, needs_head=bool(source)) for path in target)
    targets = [replace(each, dataset=select_episodes(each.dataset, only, skip)) for each in opened]
    return targets, [open_source(path, entries) for path in source]


def _opened(
    target: Sequence[StrPath],
    source: Sequence[StrPath],
    mapping: StrPath | None,
    settings: CotrainSettings,
    scene: Scene | None,
) -> tuple[list[Demonstrations], list[Demonstrations | VideoSource]]:
    opened = open_all(target, source, mapping, settings.only, settings.skip)
    held_out = 0 if scene else settings.held_out
    return opened if settings.labeller_steps else with_hands(*opened, held_out)


def _settings_for(
    targets: Sequence[Demonstrations],
    sources: Sequence[Demonstrations | VideoSource],
    method: str,
    preset: str,
    overrides: Mapping[str, Any],
) -> CotrainSettings:
    robot = targets[0]
    shown = {
        each.dataset.tasks(0)[0]
        for each in sources
        if isinstance(each, Demonstrations) and each.dataset.format == RETARGETED
    }
    dataset = robot.dataset
    target = Target(
        picture=dataset.cameras[robot.cameras[0]],
        cameras=len(robot.cameras),
        has_arms=bool(robot.sides),
        fps=dataset.fps,
        episode_seconds=statistics.median(each.length for each in dataset.stored) / dataset.fps,
        action_dim=len(dataset.body.action_names),
        hand_tasks=len(shown),
    )
    network, reason = choose_network(method, preset, overrides, target)
    if reason and distributed.leads():
        console.say(f"Network: {network}, since {reason}. --policy overrides this.")
    return resolve(method, preset, overrides, target)


def _made(scene: Scene | None) -> AbstractContextManager[Env | None]:
    return closing(scene.make()) if scene else nullcontext()


def _samples(datasets: Sequence[ChunkDataset]) -> Tree:
    """Kept in the run, so that its report can be drawn without the datasets."""
    return {
        str(index): domain.take(domain.spread(SAMPLES_TO_COMPARE)).tensors
        for index, domain in enumerate(datasets)
    }


def _alike(now: Tree, then: Tree) -> bool:
    """But for rounding, which differs between machines."""
    a, b = (
        torch.cat([each[key]["actions"].flatten() for key in sorted(each)]) for each in (now, then)
    )
    return a.shape == b.shape and torch.allclose(a, b, atol=1e-4, equal_nan=True)


def _paths(given: StrPath | Sequence[StrPath], only: str = "", skip: str = "") -> list[str]:
    """Absolute, so that the run can be resumed from any folder, and each once."""
    names = [given] if isinstance(given, str | os.PathLike) else given
    paths = [local_dataset(name, only, skip) for name in names]
    return [*{Path(path).resolve(): str(Path(path).absolute()) for path in paths}.values()]
