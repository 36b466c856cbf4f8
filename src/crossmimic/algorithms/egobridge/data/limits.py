"""Measure a policy's limits on its robot's demonstrations."""

from collections.abc import Iterator, Sequence

import numpy as np

from crossmimic.core.types import Vector
from crossmimic.data.dataset import Dataset
from crossmimic.kinematics.rig import RigSpec
from crossmimic.kinematics.rotations import Rotations
from crossmimic.models.limits import ActionLimit, Limits, size_of

_RATES = "change", "velocity"


def measure_limits(
    datasets: Sequence[Dataset], rig: RigSpec, blanks: list[set[str]], made: Sequence[Dataset] = ()
) -> Limits:
    """Episodes that are `made` for the robot widen where it may be, but never how fast it moves."""
    states, actions = zip(*_stretches(datasets), strict=True)
    state = np.concatenate([*states, *(each for each, _ in _stretches(made))])
    sizes = size_of(state[np.isfinite(state).all(1)]) if state.size else np.zeros(1)
    return Limits(
        actions=[*_action_limits(states, actions, rig)],
        state=_state_ranges(state, rig),
        least_size=sizes.min() if sizes.size and sizes.min() > np.median(sizes) / 10 else 0,
        blanks=blanks,
    )


def _stretches(datasets: Sequence[Dataset]) -> Iterator[tuple[Vector, Vector]]:
    for dataset in datasets:
        for index in range(len(dataset)):
            state, actions = (
                each.astype("f") for each in dataset.vectors(index, dataset.numbers(index))
            )
            yield from ((state[rows], actions[rows]) for rows in dataset.stretches(index))


def _state_ranges(state: Vector, rig: RigSpec) -> list[tuple[float, float]]:
    low, high = np.nan_to_num([np.fmin.reduce(state), np.fmax.reduce(state)])
    rotations = Rotations(rig.body.state_names, rig)
    half_turn = rotations.turn / 2 * rotations.wraps
    low, high = low - half_turn, high + half_turn
    for columns in rotations.quaternions:
        low[columns], high[columns] = -1, 1
    return [*zip(low.tolist(), high.tolist(), strict=True)]


def _action_limits(
    states: Sequence[Vector], actions: Sequence[Vector], rig: RigSpec
) -> Iterator[ActionLimit]:
    names = rig.body.action_names
    rotations, everything = Rotations(names, rig), np.concatenate(actions)
    low, high = np.nan_to_num([np.fmin.reduce(everything), np.fmax.reduce(everything)])
    measured = [each.measured if each.kind == "position" else None for each in rig.meanings]
    columns = [-1 if each is None else each for each in measured]
    followers = (np.pad(each, ((0, 0), (0, 1)))[:, columns] for each in states)
    pairs = zip(actions, followers, strict=True)
    leads = _supported([action - rotations.near(state, action) for action, state in pairs])
    steps = _supported([each[1:] - rotations.near(each[:-1], each[1:]) for each in actions])
    for arm in rig.arms:
        # A person's episodes may call on a joint that the robot's own have left at rest.
        if joints := [*map(names.index, arm.joints)]:
            steps[joints] = steps[joints].clip(np.median(steps[joints]) / 2)
    for column, meaning in enumerate(rig.meanings):
        step, least, most = steps[column], low[column], high[column]
        if meaning.kind in _RATES:
            # Recordings may begin in full motion, and a robot must still get going.
            step = max(step, max(-least, most) / 10)
            yield ActionLimit(step=step, bounds=(min(least, 0), max(most, 0)))
        else:
            lead = 0 if measured[column] is None else leads[column]
            yield ActionLimit(
                step=max(step, lead / 10),
                measured=measured[column],
                lead=max(lead, step),
                is_switch=step >= most - least > 0,
            )


def _supported(stretches: Sequence[Vector]) -> Vector:
    """For each component, the most that is kept up for two steps, or reached in many stretches.

    So a gripper that snaps shut in every episode may, and one glitch counts for nothing.
    """
    peaks, kept_up = [], []
    for values in map(np.nan_to_num, stretches):
        peaks.append(np.abs(values).max(0, initial=0))
        both = np.minimum(np.abs(values[1:]), np.abs(values[:-1])) * (values[1:] * values[:-1] > 0)
        kept_up.append(both.max(0, initial=0))
    often = np.quantile(peaks, 0.75, axis=0, method="lower")
    return np.asarray(np.maximum(often, np.max(kept_up, 0)), np.float32)
