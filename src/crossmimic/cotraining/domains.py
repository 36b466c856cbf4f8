"""From datasets to domains: the target, and a source for each other body."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath
from crossmimic.core.settings import ChunkSettings
from crossmimic.core.types import Body
from crossmimic.data.dataset import Dataset
from crossmimic.data.formats import is_lerobot, is_zarr, open_dataset
from crossmimic.data.windows import Windows
from crossmimic.run import console

Domain = list[Dataset]


def open_domains(target: Sequence[StrPath], source: Sequence[StrPath]) -> list[Domain]:
    """The target's comes first. This checks all that can be known without decoding."""
    if not target:
        raise UserError("There is no target dataset. Give --target the robot's demonstrations.")
    first, *others = map(_open_demonstrations, target)
    for other in others:
        if other.body != first.body:
            raise UserError(
                f"The targets are of two bodies: {_described(first)}, but {_described(other)}. "
                "Keep one as --target, and give the other as --source."
            )
    sources: dict[Body, Domain] = {}
    for dataset in map(_open_demonstrations, source):
        if not set(dataset.body.action_names) & set(first.body.action_names):
            raise UserError(
                f"The actions have nothing in common: {_described(dataset)}, but the target "
                f"{_described(first)}. Components meet by name, so name the shared ones alike."
            )
        sources.setdefault(dataset.body, []).append(dataset)
    for dataset in itertools.chain(others, *sources.values()):
        _warn_of_differences(dataset, first)
    return [[first, *others], *sources.values()]


def read_domains(domains: Sequence[Domain], network: ChunkSettings) -> list[Windows]:
    target, done = domains[0][0].body, itertools.count(1)
    episodes = sum(len(dataset) for domain in domains for dataset in domain)
    with console.progress_bar("Reading", episodes) as show:
        return [
            Windows(domain, target, network.size, network.horizon, lambda: show(next(done)))
            for domain in domains
        ]


def _open_demonstrations(given: StrPath) -> Dataset:
    path = Path(given)
    if path.exists() and not _is_dataset(path):
        inside = [str(each) for each in sorted(path.glob("*")) if _is_dataset(each)]
        way_out = (
            f"Did you mean {inside[0]}?" if inside else "For videos, use `crossmimic imitate`."
        )
        raise UserError(
            f"{path} has no actions to read: it is neither a LeRobot folder nor a Diffusion "
            f"Policy zarr. {way_out}"
        )
    dataset = open_dataset(path)
    if not dataset:
        raise UserError(f"{path} has no episodes. Record some, or leave it out.")
    if not dataset.body.action_names:
        raise UserError(f"{path} has no actions. Store them as the feature 'action'.")
    if not dataset.cameras:
        raise UserError(f"{path} has no camera, and a policy learns from pictures. Leave it out.")
    for warning in dataset.warnings:
        console.warn(warning)
    (camera, shape), *others = dataset.cameras.items()
    if others:
        console.warn(f"{path} has several cameras. Only {camera} is used.")
    return replace(dataset, cameras={camera: shape})


def _is_dataset(path: Path) -> bool:
    return is_lerobot(path) or is_zarr(path)


def _warn_of_differences(dataset: Dataset, target: Dataset) -> None:
    if dataset.fps != target.fps:
        console.warn(
            f"{dataset.path} has {dataset.fps:g} steps a second and {target.path} has "
            f"{target.fps:g}. Nothing is resampled, so their chunks differ in duration."
        )
    wanted = set(target.body.state_names)
    if wanted and not wanted & set(dataset.body.state_names):
        console.warn(
            f"{dataset.path} has none of the target's state, so it teaches by sight alone."
        )


def _described(dataset: Dataset) -> str:
    body = dataset.body
    return (
        f"{dataset.path} has {f'the robot {body.name} with ' if body.name else ''}the actions "
        f"({', '.join(body.action_names)}) and the state ({', '.join(body.state_names)})"
    )
