"""Which part of a hand's attempt is which of the robot's episodes, by dynamic time warping.

A moment is one of `MOMENTS` places along a reference episode, evenly apart in motion and grip.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numba
import numpy as np
from scipy import ndimage

from crossmimic.algorithms.egobridge.from_hands.arm import Array
from crossmimic.algorithms.egobridge.from_hands.attempts import Attempt
from crossmimic.algorithms.egobridge.from_hands.contact import Contact, first_contact
from crossmimic.algorithms.egobridge.from_hands.pictures import interpolated
from crossmimic.algorithms.egobridge.from_hands.registration import Registration
from crossmimic.algorithms.egobridge.from_hands.teleoperation import Teleoperation
from crossmimic.core.errors import UserError

MOMENTS = 96
# Against a path's whole length: what a full change of grip counts for.
_GRIP = 0.08
# What each is worth against a difference of direction.
_OPENING, _PROGRESS, _STALL = 0.7, 1.5, 0.15
_MOST_COST, _CORRECTED_MOMENTS = 1.3, 20


@dataclass(frozen=True)
class Match:
    attempt: Attempt
    rows: Array
    """Its frame at each moment."""
    pinch: Array
    """At each moment, in the robot's picture."""
    cost: float


class Moments:
    """`project` takes places to the picture, and need be right only in their directions."""

    def __init__(
        self, episodes: Sequence[Teleoperation], project: Callable[[Array], Array]
    ) -> None:
        ranges, most = (
            [np.ptp(it.grip) for it in episodes],
            max(abs(it.grip).max() for it in episodes),
        )
        self._project, self._grips = project, bool(np.median(ranges) > 0.2 * most)
        usual = sorted(episodes, key=lambda each: each.way[-1])[len(episodes) // 2]
        _, self._reference = self._course(project(usual.places), usual.grip)
        self.steps = [self.steps_of(each.places, each.grip) for each in episodes]
        """Each episode's, at each moment."""
        self.places = np.array([*map(interpolated, (it.places for it in episodes), self.steps)])

    def steps_of(self, places: Array, grip: Array) -> Array:
        return self._rows(self._project(places), grip)[0]

    def warp(self, attempts: Sequence[Attempt], view: Registration) -> list[Match]:
        """Each of them, however ill it fits."""

        def match(attempt: Attempt, sign: int) -> Match:
            pinch = view.places(attempt.pinch)
            rows, cost = self._rows(pinch, sign * attempt.opening)
            return Match(attempt, rows, interpolated(pinch, rows), cost)

        # Some grippers count from open to shut.
        both = ([match(each, sign) for each in attempts] for sign in (1, -1))
        return min(both, key=lambda found: float(np.median([each.cost for each in found])))

    def match(self, attempts: Sequence[Attempt], view: Registration) -> tuple[list[Match], Contact]:
        """Those that move as the robot does, and that take hold of what the others do."""
        matches = [each for each in self.warp(attempts, view) if each.cost <= _MOST_COST]
        if 2 * len(matches) < len(attempts):
            raise UserError(
                f"In {len(attempts) - len(matches)} of the {len(attempts)} attempts in "
                f"{attempts[0].file.parent}, the hand does not move as the robot does. Film the "
                "same task, start and end as its episodes do, and hold still for a second between "
                "attempts."
            )
        scenes = np.concatenate([view.scenes(each.attempt, 1) for each in matches])
        contact = first_contact(scenes, np.stack([each.pinch for each in matches]))
        fading = np.exp(-np.square((np.arange(MOMENTS) - contact.moment) / _CORRECTED_MOMENTS))
        corrected = (
            replace(each, pinch=each.pinch + np.outer(fading, place - each.pinch[contact.moment]))
            for each, place in zip(matches, contact.places, strict=True)
        )
        return [*itertools.compress(corrected, contact.is_found)], contact

    def _rows(self, path: Array, grip: Array) -> tuple[Array, float]:
        """The row of `path` at each moment, and the mean cost of a pair."""
        rows, own = self._course(path, grip)
        costs = np.square(self._reference[:, None] - own).sum(-1)
        ours, theirs = warping_path(costs, _STALL).T
        middles = np.bincount(ours, theirs) / np.bincount(ours)
        middles[[0, -1]] = 0, MOMENTS - 1
        return interpolated(rows, middles), float(costs[ours, theirs].mean())

    def _course(self, path: Array, grip: Array) -> tuple[Array, Array]:
        """Rows of `path` that are evenly apart, and what describes the motion at each."""
        grip = self._grips * ((grip - grip.min()) / (np.ptp(grip) + 1e-9))
        length = np.linalg.norm(np.diff(path, axis=0), axis=1).sum() + 1e-9
        curve = np.column_stack([path / length, _GRIP * grip])
        way = np.append(0, (np.linalg.norm(np.diff(curve, axis=0), axis=1) + 1e-9).cumsum())
        rows = np.interp(np.linspace(0, way[-1], MOMENTS), way, np.arange(len(path)))
        even = interpolated(curve, rows)
        heading = ndimage.gaussian_filter1d(even, 1.5, 0, order=1, mode="nearest")
        heading /= np.linalg.norm(heading, axis=1, keepdims=True) + 1e-12
        return rows, np.column_stack(
            [heading, _OPENING / _GRIP * even[:, -1], _PROGRESS * np.linspace(0, 1, MOMENTS)]
        )


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def warping_path(costs: Array, stall: float) -> Array:
    """The cheapest through square `costs`, where a step that is not diagonal costs `stall` more."""
    count = len(costs)
    totals = np.full((count + 1, count + 1), np.inf)
    totals[0, 0] = 0
    for a in range(count):
        for b in range(count):
            stalled = min(totals[a, b + 1], totals[a + 1, b]) + stall
            totals[a + 1, b + 1] = costs[a, b] + min(totals[a, b], stalled)
    a = b = count - 1
    path = [(a, b)]
    while a or b:
        if totals[a, b] <= min(totals[a, b + 1], totals[a + 1, b]) + stall:
            a, b = a - 1, b - 1
        elif totals[a, b + 1] < totals[a + 1, b]:
            a -= 1
        else:
            b -= 1
        path.append((a, b))
    return np.array(path[::-1])
