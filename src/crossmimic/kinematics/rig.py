"""Between a dataset's own numbers and those that all bodies share.

A network sees an arm as a position in the head camera's frame at the chunk's start, and as yaw,
pitch and roll from its usual orientation there. All other components pass unchanged.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import torch
from pydantic import BaseModel
from torch import Tensor

from crossmimic.core import columns as named
from crossmimic.core.types import ActionMeaning, Body
from crossmimic.kinematics import rigid
from crossmimic.kinematics.arms import ArmSpec, Part, PosePart, find_part
from crossmimic.kinematics.resampling import Timeline, between, totals

_TURNS = {"degrees": 360, "ticks": 4096}


class RigSpec(BaseModel, frozen=True):
    body: Body
    """As the dataset has it."""
    fps: float
    horizon: int
    seconds: float
    """What the `horizon` samples of a chunk last."""
    meanings: tuple[ActionMeaning, ...] = ()
    """One for each of the body's actions. Runs of format 1 have none."""
    arms: tuple[ArmSpec, ...] = ()
    metres: float = 1
    radians: float = 1
    """With `metres`, the dataset's units."""
    shows_pose: bool = False
    """Add the pose that measured joints give to the state."""
    angles: dict[str, float] = {}
    """Other components that wrap, each with its usual value."""
    rest: tuple[float, ...] = ()
    """An action that the body was seen to take."""
    lens: tuple[float, ...] | None = None
    """The head camera's fx, fy, cx and cy, as shares of its picture's width and height."""

    @property
    def frames(self) -> tuple[bool, ...]:
        """Rigs that differ in this have their poses in different frames of reference."""
        return tuple(arm.calibrated for arm in self.arms)

    def meaning(self, action: str) -> ActionMeaning:
        names = self.body.action_names
        is_known = self.meanings and action in names
        return self.meanings[names.index(action)] if is_known else ActionMeaning()

    def turn(self, action: str) -> float:
        """A whole turn, in that action's unit."""
        return _TURNS.get(self.meaning(action).unit or "", 2 * math.pi / self.radians)


class Arm:
    def __init__(self, arm: ArmSpec, rig: RigSpec) -> None:
        self.side, self.has_path, body = arm.side, arm.has_path, rig.body
        self.commanded = find_part(arm, body.action_names, arm.commanded, (rig.metres, rig.radians))
        self.measured = find_part(arm, body.state_names, arm.measured, (rig.metres, rig.radians))
        self.usual_turn = torch.tensor(arm.usual_turn)
        # A hand's orientation says little about a gripper's.
        self.turns = bool(self.commanded and self.commanded.turns and body.name not in named.HANDS)
        is_shown = isinstance(self.measured, PosePart) or rig.shows_pose
        self.shown = self.measured if is_shown else None

    def names(self, turns: bool) -> tuple[str, ...]:
        return named.sided(self.side, named.POSITION + named.EULER * turns)

    def seen(self, poses: Tensor, camera: Tensor, turns: bool) -> Tensor:
        place, turn = rigid.compose(rigid.inverse(camera), poses).split([3, 4], -1)
        angles = rigid.to_euler(rigid.multiply(rigid.conjugate(self.usual_turn), turn))
        return torch.cat([place, angles], -1) if turns else place

    def poses(self, seen: Tensor, camera: Tensor) -> Tensor:
        angles = seen[:, 3:] if self.turns else torch.zeros_like(seen)
        turn = rigid.multiply(self.usual_turn, rigid.from_euler(angles))
        return rigid.compose(camera, torch.cat([seen[:, :3], turn], 1))


class _Angles:
    """Adds whole turns to those components of a vector that wrap."""

    def __init__(self, names: Sequence[str], rig: RigSpec) -> None:
        self._wraps = torch.tensor([name in rig.angles for name in names], dtype=torch.bool)
        self._usual = torch.tensor([rig.angles.get(name, 0.0) for name in names])
        self._turn = torch.tensor([float(rig.turn(name)) for name in names])

    def whole_turns(self, values: Tensor) -> Tensor:
        return (self._turn * (values / self._turn).round()).where(self._wraps, 0)

    def centred(self, values: Tensor) -> Tensor:
        return values - self.whole_turns(values - self._usual)

    def unwrapped(self, values: Tensor) -> Tensor:
        return values - self.whole_turns(values.diff(dim=0, prepend=values[:1])).cumsum(0)


class Rig:
    """`cameras` is always (..., arms, 7): the head camera's pose in each arm's base frame."""

    def __init__(self, spec: RigSpec) -> None:
        self.spec, body = spec, spec.body
        self.arms = arms = [Arm(arm, spec) for arm in spec.arms]
        self.euler_names = {name for arm in arms for name in named.sided(arm.side, named.EULER)}
        replaced = [arm.shown for arm in arms if isinstance(arm.shown, PosePart)]
        self._kept_state = _others(body.state_names, replaced)
        self._kept_actions = _others(body.action_names, [arm.commanded for arm in arms])
        if arms and body.name in named.HANDS:
            self._kept_actions = []
        self.body = replace(
            body,
            action_names=(
                *(name for arm in arms for name in arm.names(arm.turns)),
                *(body.action_names[column] for column in self._kept_actions),
            ),
            state_names=(
                *(body.state_names[column] for column in self._kept_state),
                *(name for arm in arms if arm.shown for name in arm.names(arm.shown.turns)),
            ),
        )
        kept = [body.action_names[each] for each in self._kept_actions]
        self._changes = torch.tensor([spec.meaning(name).kind == "change" for name in kept])
        self._has_changes = bool(self._changes.any())
        self._angles = _Angles(kept, spec)
        self._state_angles = _Angles([body.state_names[each] for each in self._kept_state], spec)
        # In steps of the dataset. Rounded, so that a whole number of them stays whole.
        self._stride = round(spec.seconds * spec.fps / spec.horizon, 9)
        self.steps = math.floor((spec.horizon - 1) * self._stride + 1e-6) + 1
        self._now = _measured_or_rest(body, arms)

    def state(self, state: Tensor, cameras: Tensor) -> Tensor:
        """(N, the dataset's components) -> (N, those of `body`)."""
        poses = [
            arm.seen(arm.shown.read(state), cameras[:, index], arm.shown.turns)
            for index, arm in enumerate(self.arms)
            if arm.shown
        ]
        return torch.cat([self._state_angles.centred(state[:, self._kept_state]), *poses], 1)

    def tracks(self, actions: Tensor) -> list[Tensor]:
        """An episode's actions as each arm's poses, and then as what is left."""
        poses = [
            arm.commanded.read(actions) if arm.commanded else actions[:, :0] for arm in self.arms
        ]
        return [*poses, self._angles.unwrapped(actions[:, self._kept_actions])]

    def chunks(
        self,
        tracks: Sequence[Tensor],
        rows: Tensor,
        cameras: Tensor,
        paths: Mapping[str, Tensor],
        timeline: Timeline,
    ) -> tuple[Tensor, Tensor]:
        """The chunks that start at `rows`, and a mask that is false past a gap or the end.

        A change becomes the total over its sample.
        """
        horizon = self.spec.horizon
        edges = timeline.ahead(rows, self._stride * torch.arange(horizon + 1, dtype=torch.float64))
        last = timeline.last[rows, None]
        times = edges[:, :-1].minimum(last)
        parts = []
        for index, arm in enumerate(self.arms):
            if arm.has_path:
                points = paths[arm.side][rows].unflatten(1, (-1, 3)).transpose(0, 1)
                along = torch.arange(horizon) * len(points) / horizon
                parts.append(between(points, along).transpose(0, 1))
                continue
            poses = between(tracks[index], times, turns=True)
            seen = arm.seen(poses, cameras[rows, None, index], arm.turns)
            turned = rigid.wrapped(seen[..., 3:].diff(dim=1)).cumsum(1)
            seen[:, 1:, 3:] = seen[:, :1, 3:] + turned
            parts.append(seen)
        is_stored = bool(self.arms) and all(arm.has_path for arm in self.arms)
        mask = (edges[:, :-1] <= last + 1e-6) | (is_stored and not self._kept_actions)
        kept = between(tracks[-1], times)
        if self._has_changes:
            kept = totals(tracks[-1], edges, last).where(self._changes, kept)
        kept += self._angles.centred(kept[:, :1]) - kept[:, :1]
        return torch.cat([*parts, kept], -1), mask

    def commands(self, chunk: Tensor, state: Tensor, cameras: Tensor) -> Tensor:
        """One chunk -> (steps, components): the dataset's own actions, at its own rate."""
        edges = torch.arange(self.steps + 1, dtype=torch.float64) / self._stride
        samples, chunk = chunk, between(chunk, edges[:-1])
        body, widths = self.spec.body, [len(arm.names(arm.turns)) for arm in self.arms]
        *seen, kept = chunk.split([*widths, len(self._kept_actions)], 1)
        if self._has_changes:
            changes = totals(samples[:, sum(widths) :], edges, torch.tensor(len(samples) - 1))
            kept = changes.where(self._changes, kept)
        sources, gains, offsets = self._now
        now = torch.cat([state, torch.tensor(self.spec.rest)])[sources] * gains + offsets
        kept = kept - self._angles.whole_turns(kept[:1] - now[self._kept_actions])
        columns, values = [*self._kept_actions], [kept]
        for index, arm in enumerate(self.arms):
            if part := arm.commanded:
                written = part.write(arm.poses(seen[index], cameras[index]), now[part.columns])
                count = len(part.columns) if arm.turns else 3
                columns += part.columns[:count]
                values.append(written[:, :count])
        order = [*range(len(body.action_names))]
        places = [len(order) + columns.index(each) if each in columns else each for each in order]
        return torch.cat([now.expand(len(chunk), -1), *values], 1)[:, places]


def _measured_or_rest(body: Body, arms: Sequence[Arm]) -> tuple[list[int], Tensor, Tensor]:
    """The best guess at each action: its place in the state and the rest, a gain and an offset.

    It is what was measured under the action's name, in the action's unit.
    """
    state, actions = body.state_names, body.action_names
    sources = [
        state.index(name) if name in state else len(state) + column
        for column, name in enumerate(actions)
    ]
    gains, offsets = torch.ones(len(actions)), torch.zeros(len(actions))
    for wanted, given in ((arm.commanded, arm.measured) for arm in arms):
        if wanted and given:
            for name in set(wanted.names) & set(given.names):
                to, of = wanted.names.index(name), given.names.index(name)
                gains[wanted.columns[to]] = given.gains[of] / wanted.gains[to]
                offsets[wanted.columns[to]] = (
                    given.offsets[of] - wanted.offsets[to]
                ) / wanted.gains[to]
    return sources, gains, offsets


def _others(names: Sequence[str], parts: Sequence[Part | None]) -> list[int]:
    taken = {column for part in parts if part for column in part.columns}
    return [column for column in range(len(names)) if column not in taken]
