"""One of the robot's episodes, played again along a shifted path."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize

from crossmimic.algorithms.egobridge.from_hands.arm import Arm, Array, displaced
from crossmimic.algorithms.egobridge.from_hands.pictures import interpolated
from crossmimic.algorithms.egobridge.from_hands.teleoperation import Teleoperation

_LONGEST_LAG, _REFITS = 0.3, 8
# In top speeds: what is as good as still, and what a full change of grip in one step counts for.
_SLOW, _GRIP_STEPS = 0.05, 10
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
        response = _response(past.reshape(-1, len(lags)), np.concatenate(moved).ravel())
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
        # Commands run ahead of the gripper, but start where it does.
        led = commands + interpolated(shifts, own + np.minimum(own, self._lag))
        times = self._times(commands, led, episode.grip)
        rows, strayed, stretch = _schedule(times, straying, manner, random)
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

    def _times(self, before: Array, now: Array, grip: Array) -> Array:
        """When each of an episode's steps is reached, now that its commands go another way.

        A longer way takes longer only past the arm's top speed. A shorter one is gone at the old
        speed, or a policy would learn to dawdle there.
        """
        old, new = (abs(np.diff(each, axis=0)).max(1) / self._fastest for each in (before, now))
        gripping = _GRIP_STEPS * abs(np.diff(grip)) / (np.ptp(grip) + 1e-9)
        shortened = (new + gripping + _SLOW) / (old + gripping + _SLOW)
        return np.append(0, np.maximum(new, shortened.clip(max=1)).cumsum())


def _response(past: Array, moved: Array) -> Array:
    """What each earlier command adds to a move. Steps at which the arm is held count for little."""
    weights = np.ones(len(moved))
    for _ in range(_REFITS):
        response: Array = optimize.nnls(past * weights[:, None], moved * weights)[0]
        weights = 1 / np.hypot(past @ response - moved, 0.05 * moved.std())
    return response


def _schedule(
    times: Array, straying: Array, manner: _Straying, random: np.random.Generator
) -> tuple[Array, Array, Array]:
    """For each new step: the episode's own, the gripper's offset from its path, and the stretch."""
    count, time, found = len(times), 0.0, []
    ends = np.append(np.sort(random.uniform(0, times[-1], manner.stretches - 1)), times[-1])
    for stretch, end in enumerate(ends):
        offset = np.interp(time, times, straying) * random.standard_normal(3) * (1, 1, 0.5)
        while time <= end:
            found.append((np.interp(time, times, range(count)), offset, stretch))
            time += 1 / (1 + float(offset @ offset) / manner.halting**2)
            offset = offset * manner.decay(count)
    rows, offsets, stretches = map(np.array, zip(*found, strict=True))
    return rows, offsets, stretches
