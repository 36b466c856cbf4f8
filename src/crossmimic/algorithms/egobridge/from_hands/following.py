"""One of the robot's episodes, played again along a shifted path."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize

from crossmimic.algorithms.egobridge.from_hands.arm import Arm, Array, displaced
from crossmimic.algorithms.egobridge.from_hands.pictures import interpolated
from crossmimic.algorithms.egobridge.from_hands.teleoperation import Teleoperation

_LONGEST_LAG = 0.3
# On the state, as shares of its range.
_JOINT_NOISE, _GRIP_NOISE = 0.03, 0.1


@dataclass(frozen=True)
class _Straying:
    """An episode is cut into `stretches`. In each, the gripper starts off its path and returns."""

    stretches: int
    recovery: float
    """Its time constant, as a share of the episode."""
    halting: float
    """This many metres off, it goes on at half its pace."""

    def decay(self, steps: int) -> float:
        return float(np.exp(-1 / (self.recovery * steps)))


# A rate is also how hard the arm pushes, so one that is driven by rates is seldom held back.
_OF_POSITIONS, _OF_RATES = _Straying(5, 0.06, 0.012), _Straying(3, 0.1, 0.03)


@dataclass(frozen=True)
class Replay:
    rows: Array
    """Where each step is in the episode, between that one's own."""
    path: Array
    places: Array
    """The gripper's, which stray from the path."""
    state: Array
    actions: Array
    stretch: Array

    @property
    def steps(self) -> Array:
        return self.rows.round().astype(int)


class Follower:
    """Measures how the arm follows its commands, and how fast it was ever told to go."""

    def __init__(self, arm: Arm, episodes: Sequence[Teleoperation], fps: float) -> None:
        self._arm = arm
        told = [arm.commanded_moves(each.actions) for each in episodes]
        moved = [np.diff(each.places, axis=0, append=each.places[-1:]) for each in episodes]
        lags = range(int(_LONGEST_LAG * fps) + 1)
        past = np.concatenate(
            [
                np.stack([np.pad(it, ((lag, 0), (0, 0)))[: len(it)] for lag in lags], -1)
                for it in told
            ]
        )
        response, _ = optimize.nnls(past.reshape(-1, len(lags)), np.concatenate(moved).ravel())
        self._lag = float(np.average(lags, weights=response + 1e-12))
        self._gain = response.sum() if arm.is_rate else 1
        self._fastest = self._gain * np.quantile(abs(np.concatenate(told)).max(1), 0.99)

    def replay(
        self, episode: Teleoperation, shifts: Array, straying: Array, random: np.random.Generator
    ) -> Replay:
        """`shifts` and `straying`, the spread of the starts off the path, are in metres by step."""
        arm, own = self._arm, np.arange(len(shifts))
        manner = _OF_RATES if arm.is_rate else _OF_POSITIONS
        moves = self._gain * arm.commanded_moves(episode.actions)
        commands = moves.cumsum(0) - moves * arm.is_rate
        led = commands + interpolated(shifts, own + self._lag)
        # Where the new way is longer, it takes longer.
        durations = (abs(np.gradient(led, axis=0)).max(1) / self._fastest).clip(1)
        rows, strayed, stretch = _schedule(durations, straying, manner, random)
        steps, decay = rows.round().astype(int), manner.decay(len(own))
        path, wanted = interpolated(episode.places + shifts, rows), interpolated(led, rows)
        if arm.is_rate:
            change = np.diff(wanted, axis=0)
            change = np.vstack([change, change[-1]]) + strayed * (decay - 1)
            changes = (change.clip(-self._fastest, self._fastest) - moves[steps]) / self._gain
        else:
            changes = wanted + strayed * decay ** (1 + self._lag) - commands[steps]
        state = displaced(
            arm.measured, episode.state[steps], path + strayed - episode.places[steps]
        )
        places = arm.poses(state)[0]
        # Or a policy would take a joint's least give, or a gripper's creep, for a sign to go on.
        noise = _JOINT_NOISE * np.ptp(episode.state, axis=0) * (not arm.is_rate)
        if arm.grip is not None:
            noise[arm.grip] = _GRIP_NOISE * np.ptp(episode.grip)
        state += noise * random.standard_normal(state.shape)
        actions = displaced(arm.commanded, episode.actions[steps], changes)
        return Replay(rows, path, places, state, actions, stretch)


def _schedule(
    durations: Array, straying: Array, manner: _Straying, random: np.random.Generator
) -> tuple[Array, Array, Array]:
    """For each new step: the episode's own, the gripper's offset from its path, and the stretch."""
    count, row, found = len(durations), 0.0, []
    ends = np.append(np.sort(random.uniform(0, count - 1, manner.stretches - 1)), count - 1)
    for stretch, end in enumerate(ends):
        offset = straying[int(min(row, count - 1))] * random.standard_normal(3) * (1, 1, 0.5)
        while row <= end:
            found.append((row, offset, stretch))
            row += 1 / durations[int(row)] / (1 + offset @ offset / manner.halting**2)
            offset = offset * manner.decay(count)
    rows, offsets, stretches = map(np.array, zip(*found, strict=True))
    return rows, offsets, stretches
