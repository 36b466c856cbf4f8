"""The verdict on a co-trained run: when its training ends, and on any dataset."""

import math
from collections.abc import Sequence

import numpy as np

from crossmimic.algorithms.egobridge.data.demonstrations import Demonstrations
from crossmimic.algorithms.egobridge.scoring import errors
from crossmimic.algorithms.egobridge.scoring.guesses import blind_guesses, median, spread
from crossmimic.algorithms.egobridge.scoring.history import History, split
from crossmimic.algorithms.egobridge.scoring.matching import open_for
from crossmimic.algorithms.egobridge.scoring.plans import ChunkStarts, plan_all
from crossmimic.algorithms.egobridge.scoring.recorded import (
    RecordedChunks,
    chunk_starts,
    scored_steps,
)
from crossmimic.algorithms.egobridge.scoring.recovery import history_of, with_init
from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath
from crossmimic.core.types import Vector
from crossmimic.data.hub import local_dataset
from crossmimic.kinematics.rig import Rig
from crossmimic.models.chunk_policy import ChunkPolicy
from crossmimic.training import console
from crossmimic.training.folder import Run
from crossmimic.training.policies import load_policy
from crossmimic.training.verdict import POLICY, Trace, Verdict

_CHUNKS, _FEWEST_CHUNKS = 200, 4
_UNKNOWN_HISTORY = (
    "This run kept no list of its episodes, and its datasets are gone or changed. So there is no "
    "nearest-state guess, and no proof that it never trained on these episodes."
)


def evaluate_on_data(run: StrPath, data: StrPath, mapping: StrPath | None = None) -> Verdict:
    """Score the run's latest policy on those episodes of `data` that it has not trained on."""
    opened, policy = Run.open(run), _chunk_policy(run)
    source = open_for(opened, policy, local_dataset(data), mapping)
    return _judge(policy, [source], history_of(opened, policy, source), _CHUNKS)


def keep_history(
    run: Run, policy: ChunkPolicy, targets: Sequence[Demonstrations], sources: Sequence[object]
) -> None:
    """Call before training, which also outdates any verdict."""
    Verdict.discard(run)
    if History.of(run) is None:
        labelled = [each for each in sources if isinstance(each, Demonstrations)]
        with_init(History.gather(run, policy, targets, labelled), run).save(run)


def keep_verdict(run: Run, targets: Sequence[Demonstrations]) -> None:
    """Call after training. A run that holds out no episode gets none."""
    policy = _chunk_policy(run.path)
    if held := split(run, policy, targets)[1]:
        # Scoring should not take longer than a brief run's training.
        count = min(max(run.config.settings["steps"] // 5, _FEWEST_CHUNKS), _CHUNKS)
        try:
            _judge(policy, held, History.of(run), count).save(run)
        except UserError as error:
            console.warn(f"The held-out episodes give no verdict. {error}")


def _chunk_policy(run: StrPath) -> ChunkPolicy:
    if not isinstance(policy := load_policy(run), ChunkPolicy):
        raise UserError(f"--data scores a run of cotrain, and {run} is none. Leave out --data.")
    return policy


def _judge(
    policy: ChunkPolicy, sources: Sequence[Demonstrations], history: History | None, count: int
) -> Verdict:
    rig, training = policy.rig, history.training if history else None
    moments = _unseen_moments(sources, history, rig, count)
    episodes = [(each.dataset, index, steps) for each, index, steps in moments]
    recorded = RecordedChunks.read(episodes, scored_steps(rig), rig.spec.fps)
    plans = plan_all(policy, moments)
    state, true = recorded.state[plans.answered], recorded.following(plans.answered)
    guesses = plans.chunks | blind_guesses(state, rig.spec, training)

    # Overall, every guess answers for every component: with the usual action, if it has no better.
    usual = median(training.actions, 0) if training else rig.spec.rest
    scale = spread((training or recorded).actions)
    overall = {
        name: errors.mean(errors.misses(np.where(np.isnan(it), usual, it), true, rig) / scale) or 0
        for name, it in guesses.items()
    }
    real = {name: dict(errors.real_errors(guess, true, rig)) for name, guess in guesses.items()}
    return Verdict(
        episodes=[each.dataset.stored[index].name for each, index, _ in moments],
        trained_on=sum(len(each.dataset) for each in sources) - len(moments),
        windows=len(true),
        seconds=scored_steps(rig) / rig.spec.fps,
        errors={label: {name: real[name][label] for name in real} for label in real[POLICY]},
        overall=overall,
        refusals=plans.refusals,
        notes=[] if history else [_UNKNOWN_HISTORY],
        traces=_traces(moments, dict(zip(plans.answered, guesses[POLICY], strict=True)), rig),
    )


def _unseen_moments(
    sources: Sequence[Demonstrations], history: History | None, rig: Rig, count: int
) -> ChunkStarts:
    """About `count` of them, evenly spaced, and one of each episode at least."""
    episodes = [
        (each, index)
        for each in sources
        for index in range(len(each.dataset))
        if not (history and history.includes(each, index))
    ]
    if not episodes:
        raise UserError(
            f"The run has trained on these episodes of {sources[0].dataset.path}, or on copies of "
            "them. Give `crossmimic eval --data` new recordings."
        )
    possible = sum(len(chunk_starts(each.dataset, index, rig, 1)) for each, index in episodes)
    stride = max(scored_steps(rig) // 3, math.ceil(possible / count))
    return [(each, i, chunk_starts(each.dataset, i, rig, stride)) for each, i in episodes]


def _traces(moments: ChunkStarts, planned: dict[int, Vector], rig: Rig) -> list[Trace]:
    """Of the first episode, with plans that do not overlap."""
    source, index, starts = moments[0]
    dataset, ahead = source.dataset, np.arange(scored_steps(rig)) / rig.spec.fps
    times, actions = dataset.times(index), dataset.vectors(index, dataset.numbers(index))[1]
    recorded = [(times[each], actions[each]) for each in dataset.stretches(index)]
    plans: list[tuple[np.ndarray, Vector]] = []
    for moment, start in enumerate(times[starts]):
        if moment in planned and (not plans or start > plans[-1][0][-1]):
            plans.append((start + ahead, planned[moment]))
    return [
        Trace(label=label, recorded=_line(recorded, column), planned=_line(plans, column))
        for column, label in enumerate(errors.labels(rig))
    ]


def _line(
    pieces: Sequence[tuple[np.ndarray, np.ndarray]], column: int
) -> list[tuple[float, float | None]]:
    return [
        (round(float(time), 3), float(f"{value:.5g}") if math.isfinite(value) else None)
        for times, values in pieces
        for time, value in [*zip(times, values[:, column], strict=True), (times[-1], math.nan)]
    ]
