"""From datasets to domains: the target, and a source for each other body."""

import itertools
from collections.abc import Sequence

from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath
from crossmimic.core.settings import ChunkSettings
from crossmimic.core.types import Body
from crossmimic.data.dataset import Dataset
from crossmimic.data.formats import open_dataset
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
    return [[first, *others], *sources.values()]


def read_domains(domains: Sequence[Domain], network: ChunkSettings) -> list[Windows]:
    target, done = domains[0][0].body, itertools.count(1)
    episodes = sum(len(dataset) for domain in domains for dataset in domain)
    with console.progress_bar("Reading", episodes) as show:
        return [
            Windows(domain, target, network.size, network.horizon, lambda: show(next(done)))
            for domain in domains
        ]


def _open_demonstrations(path: StrPath) -> Dataset:
    dataset = open_dataset(path)
    if not dataset:
        raise UserError(f"{path} has no episodes. Record some, or leave it out.")
    if not dataset.body.action_names:
        raise UserError(f"{path} has no actions. To learn from videos, use `crossmimic imitate`.")
    if not dataset.cameras:
        raise UserError(f"{path} has no camera, and a policy learns from pictures. Leave it out.")
    if len(dataset.cameras) > 1:
        console.warn(f"{path} has several cameras. Only {next(iter(dataset.cameras))} is used.")
    return dataset


def _described(dataset: Dataset) -> str:
    body = dataset.body
    return (
        f"{dataset.path} has {f'the robot {body.name} with ' if body.name else ''}the actions "
        f"({', '.join(body.action_names)}) and the state ({', '.join(body.state_names)})"
    )
