"""From datasets to domains: the target, and a source for each other body."""

import itertools
import shutil
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from crossmimic.algorithms.egobridge.config import CotrainSettings
from crossmimic.algorithms.egobridge.data.demonstrations import RETARGETED, Demonstrations
from crossmimic.algorithms.egobridge.data.pictures import Pictures
from crossmimic.algorithms.egobridge.data.rigging import new_rig, require_same_meanings, turned_like
from crossmimic.algorithms.egobridge.data.samples import read_samples
from crossmimic.algorithms.egobridge.policy import policy_class
from crossmimic.core.chunk_settings import ChunkSettings
from crossmimic.core.columns import HUMAN
from crossmimic.core.errors import UserError
from crossmimic.core.types import Body, unnamed
from crossmimic.data.chunks import ChunkDataset
from crossmimic.data.dataset import Dataset
from crossmimic.data.picture_cache import trim_cache
from crossmimic.kinematics.rig import Rig, RigSpec
from crossmimic.models.normalizer import layout
from crossmimic.training import console


@dataclass(frozen=True)
class Member:
    source: Demonstrations
    rig: Rig

    def __str__(self) -> str:
        body = self.rig.body
        return (
            f"{self.source.dataset.path} has {f'the body {body.name} with ' if body.name else ''}"
            f"the actions ({', '.join(body.action_names)}) and the state "
            f"({', '.join(body.state_names)})"
        )


Domain = list[Member]


def group(
    targets: Sequence[Demonstrations],
    sources: Sequence[Demonstrations],
    settings: CotrainSettings,
    earlier: Sequence[RigSpec] = (),
) -> list[Domain]:
    """The target's comes first. A body that is among the `earlier` ones keeps its angles."""
    fps, has_wrists = targets[0].dataset.fps, settings.has_backbone
    recorded = [each for each in sources if each.dataset.format != RETARGETED]
    calibrated = any(each.sides for each in targets) and any(each.sides for each in recorded)
    known = {(Rig(spec).body, spec.frames): spec for spec in reversed(earlier)}

    def member(source: Demonstrations, wrists: bool) -> Member:
        source = source.using(wrists=wrists)
        rig = new_rig(source, settings, fps, calibrated=calibrated)
        policy_class(settings.design).check(source, rig)
        return Member(
            source, turned_like(rig, known.setdefault((rig.body, rig.spec.frames), rig.spec))
        )

    first, *others = (member(each, has_wrists) for each in targets)
    for other in others:
        if other.rig.body != first.rig.body:
            raise UserError(
                f"The targets are of two bodies: {first}, but {other}. Keep one as --target, and "
                "give the other as --source."
            )
        paths = f"{first.source.dataset.path} and {other.source.dataset.path}"
        if len(other.source.cameras) != len(first.source.cameras):
            raise UserError(
                f"{paths} differ in their number of wrist cameras. List as many for each, in the "
                "same order, as `wrists` in a --mapping."
            )
        if other.rig.spec.frames != first.rig.spec.frames:
            raise UserError(f"Only one of {paths} has a calibration. Give each arm's `camera`.")
    # Retargeted episodes have waypoints, so they stay apart from recorded ones of the same body.
    domains: dict[tuple[Body, bool], Domain] = {}
    for source in sources:
        is_made = source.dataset.format == RETARGETED
        other = Member(source, first.rig) if is_made else member(source, wrists=False)
        _require_common_actions(other, first)
        wanted = set(layout(other.rig.body, first.rig.body, settings).state_names)
        if wanted and not wanted & set(other.rig.body.state_names):
            path = source.dataset.path
            console.warn(f"{path} has none of the target's state, so it teaches by sight alone.")
        domains.setdefault((other.rig.body, is_made), []).append(other)
    members = itertools.chain([first], others, *domains.values())
    require_same_meanings({each.source.dataset.path: each.rig for each in members})
    return [[first, *others], *domains.values()]


def held_out_episodes(
    datasets: Sequence[Dataset], share: float, tasks: Collection[str]
) -> set[int]:
    """By their place among all: evenly spaced, and at least the last.

    Each of `tasks` keeps an episode to be learned from.
    """
    episodes = [(each, index) for each in datasets for index in range(len(each))]
    total = len(episodes)
    count = min(max(round(share * total), share > 0), total - 1)
    chosen = {(number + 1) * total // count - 1 for number in range(count)}
    shown = [{*dataset.tasks(index)} for dataset, index in episodes] if tasks else []
    for task in tasks:
        if (showing := {n for n, each in enumerate(shown) if task in each}) <= chosen:
            chosen -= {min(showing, default=-1)}
    return chosen


def hold_out(domain: Domain, share: float, tasks: Collection[str]) -> tuple[Domain, Domain]:
    """The episodes to train on, and those to test on."""
    chosen = held_out_episodes([each.source.dataset for each in domain], share, tasks)
    numbers = itertools.count()
    parts: tuple[Domain, Domain] = [], []
    for each in domain:
        dataset = each.source.dataset
        held = [next(numbers) in chosen for _ in dataset.stored]
        for part, keep in zip(parts, ([not it for it in held], held), strict=True):
            subset = replace(dataset, stored=[*itertools.compress(dataset.stored, keep)])
            part += [replace(each, source=replace(each.source, dataset=subset))] * any(keep)
    return parts


def read_domains(
    domains: Sequence[Domain], network: ChunkSettings, tasks: Sequence[str], pictures: Pictures
) -> list[ChunkDataset]:
    members, done = [*itertools.chain(*domains)], itertools.count(1)
    _require_room(members, network, pictures.record.itemsize)
    total = sum(len(each.source.dataset) for each in members)
    with console.progress_bar("Reading episodes", total, in_logs=True) as show:

        def read(domain: Domain) -> ChunkDataset:
            body = layout(domain[0].rig.body, members[0].rig.body, network, tasks)
            samples = (
                read_samples(
                    each.source, each.rig, body, network, tasks, pictures, lambda: show(next(done))
                )
                for each in domain
            )
            return ChunkDataset(samples, body)

        datasets = [*map(read, domains)]
    trim_cache()
    return datasets


def _require_common_actions(source: Member, target: Member) -> None:
    names = source.rig.body.action_names
    if set(names) & set(target.rig.body.action_names):
        if names == unnamed(len(names)):
            console.warn(
                f"The actions of {source.source.dataset.path} have no names, and are taken to be "
                "the target's. If they are not, give both `names` in a --mapping."
            )
        return
    way_out = (
        "Hands meet a robot by the gripper's position, so describe the robot's arm in a --mapping, "
        "which `crossmimic inspect --draft` begins for you."
        if source.rig.body.name == HUMAN and not target.rig.arms
        else "Components meet by name, so name the shared ones alike, under `names` in a --mapping."
    )
    raise UserError(f"The actions have nothing in common: {source}, but {target}. {way_out}")


def _require_room(members: Sequence[Member], network: ChunkSettings, picture: int) -> None:
    chunk = 4 * network.horizon * len(members[0].rig.body.action_names)
    needed = sum(
        sum(each.source.dataset.lengths) * (picture * len(each.source.cameras) + chunk)
        for each in members
    )
    folder = tempfile.gettempdir()
    if needed > (free := shutil.disk_usage(folder).free):
        raise UserError(
            f"The decoded samples need {needed / 1e9:.1f} GB, and {folder} has {free / 1e9:.1f}. "
            "Set TMPDIR to a larger disk, or lower --size."
        )
