"""Tell positions, changes and velocities apart, by how the actions relate to the state.

A position is where the state is about to be. A change or a velocity is in proportion to the
state's next difference. Names only break ties, and stand in where the numbers say nothing.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crossmimic.core.types import ActionKind, ActionMeaning, Body

Array = NDArray[Any]

GRIPPER = re.compile(r"grip|finger|jaw|claw|thumb|pinky|hand_?(index|middle|ring)", re.I)
_HINTS: dict[ActionKind, re.Pattern[str]] = {
    "velocity": re.compile(r"(?<![a-z])[qj]?(vel|speed|twist)|^[vw][xyz]$", re.I),
    "change": re.compile(r"delta|^d_?[xyz]$", re.I),
    "position": re.compile(r"(?<![a-z])q?pos|^(left|right)\.", re.I),
}
# How long a servo may take to follow, in seconds.
_DELAYS = (0.1, 0.2, 0.3)
# The shares of a signal that a fit must explain to be likely, clear, and beyond doubt.
_LIKELY, _CLEAR, _CERTAIN = 0.5, 0.8, 0.95
_UNIT_RATIOS = (1, 180 / math.pi, math.pi / 180, 1000, 0.001)


@dataclass(frozen=True)
class Stretch:
    """Steps with no gap between them."""

    times: Array
    state: Array
    actions: Array


def infer_kinds(stretches: Sequence[Stretch], body: Body) -> list[ActionMeaning]:
    """Each action's kind, and the state that it moves."""
    names = body.action_names
    if not (stretches := [each for each in stretches if len(each.times) > 2]):
        return [ActionMeaning()] * len(names)
    evidence = _Evidence(stretches, body)
    shown = _one_kind_of_rate([evidence.meaning(action) for action in range(len(names))])
    return [
        each if each.kind else evidence.by_analogy(action, shown)
        for action, each in enumerate(shown)
    ]


def hovers_at_zero(values: Array) -> bool:
    """As changes and velocities do, which must cancel out for a body to stay within reach."""
    return bool((np.abs(values.mean(0)) <= values.std(0) / 2 + 1e-9).all())


def _hint(name: str) -> ActionKind | None:
    return next((kind for kind, pattern in _HINTS.items() if pattern.search(name)), None)


def _one_kind_of_rate(meanings: list[ActionMeaning]) -> list[ActionMeaning]:
    """No controller takes changes for some joints and velocities for others."""
    rates = Counter(each.kind for each in meanings if each.kind in ("change", "velocity"))
    return [
        ActionMeaning(rates.most_common()[0][0], None, each.measured)
        if each.kind in rates
        else each
        for each in meanings
    ]


@dataclass(frozen=True)
class _Fit:
    """For each pair of a cause and an effect, (causes, effects)."""

    share: Array
    """Of the effect's square that is explained."""
    gain: Array

    @classmethod
    def proportional(cls, causes: Array, effects: Array) -> "_Fit":
        products, squares = causes.T @ effects, np.square(causes).sum(0)[:, None]
        share = _ratio(products**2, squares * np.square(effects).sum(0))
        return cls(share, _ratio(products, squares))

    @classmethod
    def best(cls, fits: Sequence["_Fit"]) -> "_Fit":
        shares, gains = np.array([f.share for f in fits]), np.array([f.gain for f in fits])
        return cls(shares.max(0), np.take_along_axis(gains, shares.argmax(0)[None], 0)[0])


class _Evidence:
    def __init__(self, stretches: Sequence[Stretch], body: Body) -> None:
        self._stretches, self._body = stretches, body
        self._period = float(np.median(np.concatenate([np.diff(s.times) for s in stretches])))
        self._actions, self._state, self._moves = self._delayed(0)
        delays = {-1, 0, 1, 2, *(round(seconds / self._period) for seconds in _DELAYS)}
        longest = max(len(each.times) for each in stretches)
        delayed = [self._delayed(steps) for steps in sorted(delays) if steps < longest / 3]
        self._rate = _Fit.best([_Fit.proportional(a, moves) for a, _, moves in delayed])
        self._affine = _Fit.best([_Fit.proportional(*map(_centred, d[:2])) for d in delayed])
        self._equal = np.max([_agreement(a, state) for a, state, _ in delayed], 0)
        # Components of the state that are another's velocity, (velocities, positions).
        own = _Fit.proportional(self._state, self._moves)
        self._derives = (own.share > _CLEAR) & _near(own.gain, self._period, 1.2)
        np.fill_diagonal(self._derives, False)
        # Two joints that swing out of phase look like that too, but both are commanded.
        self._commanded = (self._equal > _CLEAR).any(0)
        self._derives[:, self._commanded] = False

    def meaning(self, action: int) -> ActionMeaning:
        """What the action's own numbers show."""
        name, states = self._body.action_names[action], self._body.state_names
        namesakes = [states.index(name)] if name in states else []
        # A gripper closes as the arm arrives, and is no joint's command for that.
        alike = [
            n for n, each in enumerate(states) if not GRIPPER.search(name) or GRIPPER.search(each)
        ]
        for candidates in filter(None, (namesakes, alike)):
            if found := next(self._readings(action, np.array(candidates)), None):
                return found
        return ActionMeaning()

    def by_analogy(self, action: int, shown: Sequence[ActionMeaning]) -> ActionMeaning:
        """For a joint that rests, a gripper, or an action that the state does not measure."""
        name, values = self._body.action_names[action], self._actions[:, action]
        others = sorted((n for n, m in enumerate(shown) if m.kind), key=lambda n: abs(n - action))
        partner = self._partner(action, others, shown)
        if partner is not None and self._rests_at(action, partner, shown):
            return ActionMeaning("position", measured=partner)
        is_switch = len(np.unique(values)) == 2 and values.any()
        if (GRIPPER.search(name) or (others and is_switch)) and _hint(name) in (None, "position"):
            return ActionMeaning("position")
        if others:
            kind = shown[others[0]].kind
            is_like = kind == "position" or hovers_at_zero(values) or self._is_idle(action, others)
            kind = kind if is_like or _hint(name) in ("change", "velocity") else None
            return ActionMeaning(kind, measured=None if kind in (None, "position") else partner)
        hint = _hint(name)
        if hint in ("change", "velocity"):
            return ActionMeaning(hint, measured=partner)
        if self._follows_moves(action) or self._is_dwarfed(action, partner):
            return ActionMeaning("change", measured=partner)
        return ActionMeaning(None if self._may_be_rates() else hint)

    def _readings(self, action: int, states: Array) -> Iterator[ActionMeaning]:
        """The most telling first."""
        equal, affine, rate = (
            int(states[scores[action, states].argmax()])
            for scores in (self._equal, self._affine.share, self._rate.share)
        )
        alike, moved = self._affine.share[action, affine], self._rate.share[action, rate]
        hint = _hint(self._body.action_names[action])
        if alike > _CLEAR and self._stalls(action, affine):
            yield _position(affine)
        if self._is_equal(action, equal):
            if self._derives[equal].any():
                yield ActionMeaning("velocity", measured=int(self._derives[equal].argmax()))
            yield ActionMeaning(hint) if hint == "velocity" else _position(equal)
        for state in (affine, rate):
            if self._chase(action, state) > max(moved + 0.01, _CLEAR):
                yield _position(state)
        # What changes a velocity is a force, and a joint has only one command.
        if moved > _LIKELY and not (self._derives[rate].any() or self._commanded[rate]):
            kind = self._kind_by_gain(self._rate.gain[action, rate])
            if moved > (min(alike, _CERTAIN) if kind else max(alike, 0.6)):
                guess: ActionKind = "velocity" if hint == "velocity" else "change"
                yield ActionMeaning(kind or guess, measured=rate)
        # In other units. A feedback law, which pushes against the state, has a negative gain.
        is_rising = self._affine.gain[action, affine] > 0
        is_named = self._body.state_names[affine] == self._body.action_names[action]
        is_rate = hint == "velocity" or (hint == "change" and not is_named)
        if alike > (_CLEAR if is_rising else _CERTAIN if is_named else 1.1) and not is_rate:
            yield ActionMeaning(None if self._derives[affine].any() else "position")

    def _is_equal(self, action: int, state: int) -> bool:
        is_tight = self._affine.share[action, state] > _CERTAIN
        is_scaled = is_tight and not _near(self._affine.gain[action, state], 1, 1.3)
        errors = self._actions[:, action] - self._state[:, state]
        is_shifted = abs(errors.mean()) > max(2 * errors.std(), self._state[:, state].std() / 4)
        return self._equal[action, state] > _LIKELY and not is_scaled and not is_shifted

    def _stalls(self, action: int, state: int) -> bool:
        """A gripper stops short on what it holds, and matches its namesake only while open."""
        name, values = self._body.action_names[action], self._actions[:, action]
        opened = np.quantile([values, self._state[:, state]], 0.95, axis=1)
        is_alike = np.ptp(opened) < 0.05 * np.ptp(values) and self._affine.gain[action, state] > 0
        return bool(GRIPPER.search(name) and name == self._body.state_names[state] and is_alike)

    def _chase(self, action: int, state: int) -> float:
        """A slow servo never gets there, but always moves by a share of what is left."""
        errors = self._actions[:, [action]] - self._state[:, [state]]
        fit = _Fit.proportional(_centred(errors), self._moves[:, [state]])
        is_unbiased = abs(errors.mean()) < errors.std()
        return float(fit.share.item()) if 0 < fit.gain.item() < 1.1 and is_unbiased else 0

    def _kind_by_gain(self, gain: float) -> ActionKind | None:
        for ratio in _UNIT_RATIOS:
            if _near(gain, ratio, 1.3):
                return "change"
            if _near(gain, ratio * self._period, 1.3):
                return "velocity"
        return None

    def _partner(
        self, action: int, others: Sequence[int], shown: Sequence[ActionMeaning]
    ) -> int | None:
        """The state of the same name, or else the one that lies as the nearest action's does."""
        name, states = self._body.action_names[action], self._body.state_names
        places = [at + action - n for n in others if (at := shown[n].measured) is not None]
        if name in states:
            places.insert(0, states.index(name))
        free = set(range(len(states))) - {each.measured for each in shown}
        return next((place for place in places[:1] if place in free), None)

    def _rests_at(self, action: int, state: int, shown: Sequence[ActionMeaning]) -> bool:
        """Whether it is about as near to that state as a servo's sag leaves it."""
        values, measured = self._actions[:, action], self._state[:, state]
        moving = [m.measured for m in shown if m.kind == "position" and m.measured is not None]
        error = np.median(np.abs(values - measured))
        if error < 0.05 * np.median(np.abs(measured)):
            return True
        is_among_rates = any(each.kind in ("change", "velocity") for each in shown)
        if is_among_rates or not moving:
            return False
        # A small range is no licence: a gripper's 0..1 is not its width in metres.
        is_scaled = values.std() > 3 * measured.std() + error / 2
        return bool(error <= 0.15 * self._state[:, moving].std(0).max() and not is_scaled)

    def _may_be_rates(self) -> bool:
        """Whatever they are called. No arm stays within a few hundredths of its zero."""
        arm = self._actions[:, [not GRIPPER.search(name) for name in self._body.action_names]]
        return hovers_at_zero(arm) or bool(np.abs(arm[:, :3]).max() < 0.05)

    def _is_idle(self, action: int, others: Sequence[int]) -> bool:
        sizes = np.abs(self._actions).max(0)
        return bool(sizes[action] < 0.1 * sizes[others].max())

    def _is_dwarfed(self, action: int, state: int | None) -> bool:
        values = self._actions[:, action]
        if state is None or self._body.state_names[state] != self._body.action_names[action]:
            return False
        is_small = np.abs(values).max() < 0.1 * np.abs(self._state[:, state]).max()
        is_named = not self._body.action_names[action][0].isdigit()
        return bool(is_named and is_small and hovers_at_zero(values))

    def _follows_moves(self, action: int) -> bool:
        """A gripper's changes are a mixture of those of its joints."""
        values, moves = self._actions[:, action], self._moves[:, ~self._derives.any(1)]
        if not 0 < 20 * moves.shape[1] < len(moves):
            return False
        residual = values - moves @ np.linalg.lstsq(moves, values)[0]
        return bool(np.square(residual).mean() < (1 - _CLEAR) * values.var())

    def _delayed(self, steps: int) -> tuple[Array, Array, Array]:
        """The actions, the state so many steps later, and its difference to the next."""
        parts = []
        for each in self._stretches:
            rows = np.arange(max(-steps, 0), len(each.times) - 1 - max(steps, 0))
            later = each.state[rows + steps]
            parts.append((each.actions[rows], later, each.state[rows + steps + 1] - later))
        actions, state, moves = map(np.concatenate, zip(*parts, strict=True))
        for turn in (2 * np.pi, 360):
            wraps = _near(np.abs(moves), turn, 1.05) & _near(np.ptp(state, axis=0), turn, 1.05)
            moves = moves - turn * np.sign(moves) * wraps
        return actions, state, moves


def _position(measured: int) -> ActionMeaning:
    return ActionMeaning("position", measured=measured)


def _agreement(actions: Array, state: Array) -> Array:
    """The share of each action's variance that each state explains as it stands."""
    a, s = _centred(actions), _centred(state)
    errors = a.var(0)[:, None] + s.var(0) - 2 * a.T @ s / len(a)
    errors += np.square(actions.mean(0)[:, None] - state.mean(0))
    return _ratio(a.var(0)[:, None] - errors, a.var(0)[:, None])


def _centred(values: Array) -> Array:
    """A constant becomes zero exactly, so that rounding is not taken for a signal."""
    centred: Array = (values - values.mean(0)) * (np.ptp(values, axis=0) > 0)
    return centred


def _ratio(above: Array, below: Array) -> Array:
    ratio: Array = np.divide(above, below, out=np.zeros_like(above), where=below > 0)
    return ratio


def _near(values: Any, wanted: float, factor: float) -> Any:
    return (wanted / factor < values) & (values < wanted * factor)
