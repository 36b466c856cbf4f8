"""Try a run's server on the beginning of a recording, before a robot depends on it."""

import itertools
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from crossmimic.algorithms.egobridge.data.demonstrations import Demonstrations
from crossmimic.algorithms.egobridge.scoring.guesses import holding_still, meanings_of
from crossmimic.algorithms.egobridge.scoring.matching import observed, open_for
from crossmimic.algorithms.egobridge.scoring.recorded import RecordedChunks
from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath
from crossmimic.data import meaning, video
from crossmimic.data.conversion import complete
from crossmimic.data.dataset import Dataset
from crossmimic.data.formats import open_dataset
from crossmimic.data.hub import local_dataset
from crossmimic.data.mapping import entry_for, read_mapping
from crossmimic.data.observations import observations
from crossmimic.deploy.description import describe, load_deployable
from crossmimic.deploy.replay import DryRun, Request, replay
from crossmimic.models.chunk_policy import ChunkPolicy
from crossmimic.models.clients import PIXELS
from crossmimic.training.folder import Run

_SECONDS = 60


def dry_run(run: StrPath, recording: StrPath, mapping: StrPath | None = None) -> DryRun:
    """`recording` is a dataset or, for an imitation policy, a video. A minute of it is replayed."""
    policy, recording = load_deployable(run), local_dataset(recording)
    if isinstance(policy, ChunkPolicy):
        source = open_for(Run.open(run), policy, recording, mapping)
        requests, fps = _chunk_requests(policy, source), policy.rig.spec.fps
        return replay(run, requests, fps, _scope(source.dataset))
    opened = open_dataset(recording)
    if isinstance(opened, Dataset):
        entry = entry_for(read_mapping(mapping, [recording]), recording)
        dataset = meaning.mapped(opened, entry)
        if len(heads := meaning.head_choices(dataset)) != 1:
            raise UserError(f"{recording} has no single head camera. Set `head` in a --mapping.")
        dataset = complete(dataset, heads)
        return replay(run, _frame_requests(dataset, heads[0]), dataset.fps, _scope(dataset))
    file = opened.files[0]
    times = [each.time for each in _first_frames(file)]
    if not times[-1]:
        raise UserError(f"{file} has a single picture. Give --dry-run a video.")
    requests = (
        Request({PIXELS: each.displayed(), "reset": not step})
        for step, each in enumerate(_first_frames(file))
    )
    fps = (len(times) - 1) / times[-1]
    return replay(run, requests, fps, f"the first {len(times) / fps:.1f} s of {file}")


def _first_frames(file: Path) -> Iterator[video.Decoded]:
    return itertools.takewhile(lambda each: each.time < _SECONDS, video.decode(file))


def _first_steps(dataset: Dataset, stride: int = 1) -> Iterator[tuple[int, dict[int, bool]]]:
    """Episodes up to the limit, with their steps, and whether each is the first or after a gap."""
    left = math.ceil(_SECONDS * dataset.fps)
    for index, length in enumerate(dataset.lengths):
        if left <= 0:
            return
        stretches = [range(min(length, left))[each] for each in dataset.stretches(index)]
        yield index, {step: step == each.start for each in stretches for step in each[::stride]}
        left -= length


def _scope(dataset: Dataset) -> str:
    lengths = [len(resets) for _, resets in _first_steps(dataset)]
    seconds = sum(lengths) / dataset.fps
    return (
        f"the first {seconds:.1f} s of {dataset.path} ({len(lengths)} of {len(dataset)} episodes)"
    )


def _chunk_requests(policy: ChunkPolicy, source: Demonstrations) -> Iterator[Request]:
    """One whenever a robot would have carried out its share of the last chunk."""
    dataset, rig, horizon = source.dataset, policy.rig.spec, describe(policy)["action_horizon"]
    stride, meanings = max(round(horizon * dataset.fps / rig.fps), 1), meanings_of(rig)
    is_position = [each.kind == "position" for each in meanings]
    for index, resets in _first_steps(dataset, stride):
        starts = np.array([*resets])
        recorded = RecordedChunks.read([(dataset, index, starts)], horizon, rig.fps)
        measured = np.where(is_position, holding_still(recorded.state, meanings), np.nan)
        for n, observation in enumerate(observed(policy, source, index, starts.tolist())):
            observation |= {"reset": resets[starts[n]]}
            yield Request(observation, measured[n], recorded.following(n))


def _frame_requests(dataset: Dataset, camera: str) -> Iterator[Request]:
    for index, resets in _first_steps(dataset):
        shown = observations(dataset, index, [*resets], {PIXELS: camera}, {})
        for observation, reset in zip(shown, resets.values(), strict=True):
            yield Request(observation | {"reset": reset})
