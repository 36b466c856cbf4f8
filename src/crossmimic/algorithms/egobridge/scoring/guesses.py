"""Guesses at the coming actions from the state and the training episodes, without a picture."""

import warnings

import numpy as np
from scipy.spatial import KDTree

from crossmimic.algorithms.egobridge.scoring.recorded import RecordedChunks
from crossmimic.core.types import ActionMeaning, Vector
from crossmimic.kinematics.rig import RigSpec
from crossmimic.training.verdict import NEAREST, NEAREST_CHANGE, STILL

_NEIGHBOURS = 20


def spread(values: Vector) -> Vector:
    """Of each column, but a tenth of the largest at least, lest a resting joint's noise decide."""
    each = np.ma.masked_invalid(values).std(0).filled(0)
    return np.asarray(np.maximum(each, each.max(initial=0) / 10 or 1), np.float32)


def holding_still(state: Vector, meanings: list[ActionMeaning]) -> Vector:
    """(chunks, components): the state for a position, and zero for a change or a velocity.

    It is NaN for a position that nothing measures.
    """
    still = np.full((len(state), len(meanings)), np.nan, np.float32)
    for column, meaning in enumerate(meanings):
        if meaning.kind in ("change", "velocity"):
            still[:, column] = 0
        elif meaning.measured is not None:
            still[:, column] = state[:, meaning.measured]
    return still


def meanings_of(rig: RigSpec, training: RecordedChunks | None = None) -> list[ActionMeaning]:
    """The rig's own. Where it has none, what the names and any training episodes suggest."""
    stored = rig.meanings or [ActionMeaning()] * len(rig.body.action_names)
    return [
        meaning if meaning.kind else _suggested(rig, column, training)
        for column, meaning in enumerate(stored)
    ]


def blind_guesses(
    state: Vector, rig: RigSpec, training: RecordedChunks | None
) -> dict[str, Vector]:
    """Each is (chunks, steps or 1, components)."""
    meanings = meanings_of(rig, training)
    still = holding_still(state, meanings)[:, None]
    if training is None:
        return {STILL: still}
    near = _nearest(state, training.state)
    followed = training.following(near)
    guesses = {STILL: still, NEAREST: median(followed, 1)}
    if any(each.kind == "position" and each.measured is not None for each in meanings):
        then = np.nan_to_num(holding_still(training.state, meanings))[near]
        guesses[NEAREST_CHANGE] = np.nan_to_num(still) + median(followed - then[:, :, None], 1)
    return guesses


def _suggested(rig: RigSpec, column: int, training: RecordedChunks | None) -> ActionMeaning:
    actions, states = rig.body.action_names, rig.body.state_names
    measured = states.index(actions[column]) if actions[column] in states else None
    if training is None:
        return ActionMeaning("position", measured=measured)
    if measured is None and len(states) == len(actions):
        measured = column
    first = training.actions[training.rows[:, 0], column]
    if measured is None:
        is_change = (first < 0).any() and (first > 0).any()
    else:
        is_change = np.nansum(abs(first)) < np.nansum(abs(first - training.state[:, measured]))
    return ActionMeaning("change" if is_change else "position", measured=measured)


def _nearest(state: Vector, known: Vector) -> np.ndarray:
    """(chunks, neighbours). Without a state, any moments are as near as others."""
    count = min(_NEIGHBOURS, len(known))
    if not known.shape[1]:
        return np.tile(np.linspace(0, len(known) - 1, count).astype(int), (len(state), 1))
    points, queries = (np.nan_to_num(each / spread(known)) for each in (known, state))
    return np.reshape(KDTree(points).query(queries, count)[1], (len(state), count))


def median(values: Vector, axis: int) -> Vector:
    """Of those that are known. Where none is, it is NaN, without NumPy's remark on that."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return np.asarray(np.nanmedian(values, axis))
