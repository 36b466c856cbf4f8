"""From the units in which an arm was recorded to the metres and radians of its kinematics."""

import math

import torch
from torch import Tensor

from crossmimic.core import columns as named
from crossmimic.core.errors import UserError
from crossmimic.core.types import Body
from crossmimic.data.action_units import angle_unit, length_unit, role
from crossmimic.data.actions import per_action
from crossmimic.data.mapping import Entry
from crossmimic.kinematics.arms import ArmSpec, JointPart, Part, find_part

Conversion = tuple[float, float]
"""A gain and an offset."""

_TICK = 2 * math.pi / 4096
_FIXED: dict[str, Conversion] = {
    "radians": (1, 0),
    "degrees": (math.pi / 180, 0),
    "ticks": (_TICK, -2048 * _TICK),
    "metres": (1, 0),
    "millimetres": (0.001, 0),
}
_SHARES = {"-100..100": (-100, 100), "0..100": (0, 100)}
# In radians or metres: by how much a joint may pass its limits, or be from its command as a rule.
_BEYOND, _APART = math.radians(15), 0.35
_MOST_TURNS = 2


def with_units(arm: ArmSpec, body: Body, entry: Entry, state: Tensor, actions: Tensor) -> ArmSpec:
    """`arm` with its conversions and its limits, from all the recorded steps."""
    commanded = find_part(arm, body.action_names, {})
    measured = find_part(arm, body.state_names, {})
    if commanded is None:
        return arm
    stated = _stated(entry, "unit", commanded, body.action_names)
    units = _units(commanded, actions, stated, "unit")
    conversions = _conversions(commanded, units, entry, body)
    update: dict[str, object] = {"commanded": conversions}
    recorded = [_converted(commanded, actions, conversions)]
    if measured:
        of_state = _state_conversions(measured, state, entry, body, conversions, recorded[0])
        update["measured"] = of_state
        recorded += [_converted(measured, state, of_state)] * (measured.names == commanded.names)
    if isinstance(commanded, JointPart):
        update["limits"] = _limits(commanded, torch.cat(recorded), units)
    return arm.model_copy(update=update)


def _is_angle(part: Part) -> dict[str, bool]:
    """Of the components that have a unit, which a quaternion's do not."""
    if isinstance(part, JointPart):
        return dict(zip(part.names, part.chain.turns.tolist(), strict=True))
    return {name: role(name) == "angle" for name in part.names if role(name) != "quaternion"}


def _stated(entry: Entry, key: str, part: Part, names: tuple[str, ...]) -> dict[str, str]:
    """One unit for all applies to what it can measure."""
    given, stated = getattr(entry, key), {}
    by_name = per_action(entry, key, names) if isinstance(given, dict) else {}
    for name, is_angle in _is_angle(part).items():
        fits = isinstance(given, str) and given.endswith("metres") != is_angle
        flag = "degrees" if is_angle else "millimetres"
        unit = by_name.get(name, given if fits else None)
        if unit := unit or (flag if key == "unit" and getattr(entry, flag) else None):
            stated[name] = unit
    return stated


def _units(part: Part, vectors: Tensor, stated: dict[str, str], key: str) -> dict[str, str]:
    units = dict(stated)
    for wanted, infer in ((True, _angle_unit), (False, _length_unit)):
        names = [n for n, angle in _is_angle(part).items() if angle == wanted and n not in stated]
        if names:
            values = part.values(vectors)[:, [*map(part.names.index, names)]].nan_to_num()
            units |= dict.fromkeys(names, infer(part, names, values, key))
    return units


def _length_unit(part: Part, names: list[str], values: Tensor, key: str) -> str:
    if unit := length_unit(values.numpy()):
        return unit
    raise UserError(
        f"{', '.join(names)} reach {values.abs().max():.0f}, which is too far for metres. If they "
        f'are millimetres, add `{key} = "millimetres"` to the mapping; if not, give their `scale`.'
    )


def _angle_unit(part: Part, names: list[str], values: Tensor, key: str) -> str:
    unit, sizes = angle_unit(values.numpy()), values.abs().amax(0)
    if not isinstance(part, JointPart):
        return "radians" if sizes.max() < 2 * math.pi * _MOST_TURNS else "degrees"
    name, size = names[sizes.argmax()], float(sizes.max())
    if unit is None:
        raise UserError(
            f"The joints stay within 100 ({name} reaches {size:.0f}), so they may be degrees, or "
            f"shares of each one's range, as LeRobot stored them before 0.4.4. Add `{key} = "
            f'"degrees"` or `{key} = "-100..100"` to the mapping.'
        )
    if unit == "ticks":
        raise UserError(
            f"{name} reaches {size:.0f}, as a servo's ticks do. If a turn has 4096 and the URDF's "
            f'zero is at 2048, add `{key} = "ticks"` to the mapping; if not, also `scale` and '
            "`offset`."
        )
    if unit == "radians" and size > 2 * math.pi * _MOST_TURNS:
        raise UserError(
            f"{name} reaches {size:.0f}, while the other joints seem to be in radians. Add "
            f'`{key}."{name}" = "degrees"` to the mapping, or "radians" if it turns that often.'
        )
    return unit


def _conversions(
    part: Part, units: dict[str, str], entry: Entry, body: Body
) -> dict[str, Conversion]:
    signs, scales, offsets = (
        per_action(entry, key, body.action_names) for key in ("sign", "scale", "offset")
    )
    conversions = {}
    for name, unit in units.items():
        (gain, zero), factor = of_unit(part, name, unit), signs.get(name, 1) * scales.get(name, 1)
        conversions[name] = factor * gain, factor * zero + gain * offsets.get(name, 0)
    return conversions


def of_unit(part: Part, name: str, unit: str) -> Conversion:
    if unit in _FIXED:
        return _FIXED[unit]
    low = high = math.inf
    if isinstance(part, JointPart):
        place = part.names.index(name)
        low, high = float(part.chain.low[place]), float(part.chain.high[place])
    if math.isinf(high):
        raise UserError(
            f"{name} is in {unit}, but no URDF gives it a range. Give it one there or, in the "
            f'mapping, `unit."{name}" = "degrees"` and the degrees in one unit as its `scale`.'
        )
    least, most = _SHARES[unit]
    gain = (high - low) / (most - least)
    return gain, low - gain * least


def _converted(part: Part, vectors: Tensor, conversions: dict[str, Conversion]) -> Tensor:
    pairs = torch.tensor([conversions.get(name, (1.0, 0.0)) for name in part.names])
    return part.values(vectors) * pairs[:, 0] + pairs[:, 1]


def _state_conversions(
    part: Part,
    state: Tensor,
    entry: Entry,
    body: Body,
    commanded: dict[str, Conversion],
    commands: Tensor,
) -> dict[str, Conversion]:
    """Unless the mapping says, each joint has the unit in which it lies nearest to its command."""
    stated = _stated(entry, "state_unit", part, body.state_names)
    if not isinstance(part, JointPart):
        return _conversions(part, _pose_units(part, state, entry, body, stated), entry, body)
    conversions = _conversions(part, stated, entry, body)
    for place, (name, is_angle) in enumerate(_is_angle(part).items()):
        if name in stated:
            continue
        units = ("radians", "degrees") if is_angle else ("metres", "millimetres")
        choices = [commanded[name], *(_FIXED[unit] for unit in units)]
        choices += [_conversions(part, {name: unit}, entry, body)[name] for unit in units]
        values = state[:, part.columns[place]]
        errors = [_distance(g * values + o, commands[:, place]) for g, o in choices]
        best = 0 if errors[0] <= 2 * min(errors) + 1e-6 else errors.index(min(errors))
        if errors[best] > _APART:
            raise UserError(
                f"The measured {name} is far from the commanded one, in any usual unit. Say what "
                "each is in, as `unit` and `state_unit` in the mapping, or choose another `state`."
            )
        conversions[name] = choices[best]
    return conversions


def _pose_units(
    part: Part, state: Tensor, entry: Entry, body: Body, stated: dict[str, str]
) -> dict[str, str]:
    """Those of the actions hold, but numbers that are too small for them are metres or radians."""
    of_actions, sizes = _stated(entry, "unit", part, body.action_names), part.values(state).abs()
    position, turn = sizes.nan_to_num().tensor_split([len(named.POSITION)], 1)
    shared = {
        name: unit
        for name, unit in of_actions.items()
        if (turn if role(name) == "angle" else position).max() > 2 * math.pi
    }
    return _units(part, state, shared | stated, "state_unit")


def _distance(measured: Tensor, commanded: Tensor) -> float:
    """As a rule. One whole turn makes no difference, since either may wrap."""
    errors = (measured - commanded).abs()
    return float(errors.minimum((errors - 2 * math.pi).abs()).nanmedian())


def _limits(
    part: JointPart,
    joints: Tensor,
    units: dict[str, str],
) -> tuple[tuple[float, float], ...]:
    limits, (least, most) = [], joints.nan_to_num().aminmax(dim=0)
    for place, name in enumerate(part.names):
        low, high = float(part.chain.low[place]), float(part.chain.high[place])
        wide = min(low, float(least[place])), max(high, float(most[place]))
        if wide[0] < low - _BEYOND or wide[1] > high + _BEYOND:
            size = of_unit(part, name, units[name])[0]
            raise UserError(
                f"{name} is recorded from {least[place] / size:.3g} to {most[place] / size:.3g} "
                f"{units[name]}, and the URDF allows {low / size:.3g} to {high / size:.3g}. If its "
                f'zero is not the URDF\'s, give in the mapping `offset."{name}"`, what to add in '
                f'that unit, and `sign."{name}" = -1` if it turns the other way. If the arm does '
                "go that far, widen the URDF's limits."
            )
        # JSON has no infinity.
        limits.append((max(wide[0], -1e9), min(wide[1], 1e9)))
    return tuple(limits)
