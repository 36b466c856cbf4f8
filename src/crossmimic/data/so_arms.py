"""Know an SO-100 or SO-101 by its joints' names, in whichever units LeRobot recorded it."""

import re
from importlib.resources import files

import numpy as np

from crossmimic.data.action_units import angle_unit
from crossmimic.data.arm_units import of_unit
from crossmimic.data.dataset import Dataset
from crossmimic.data.mapping import Entry
from crossmimic.kinematics.arms import ArmSpec, JointPart

_JOINTS = "shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll"
# LeRobot's first calibration named the joints main_*, and had its zero with the arm held straight
# out. These are the sign and the degrees that give today's.
_FIRST_CALIBRATION = {"shoulder_lift": (-1, 90), "elbow_flex": (1, -90)}


def so_arm(dataset: Dataset, entry: Entry) -> ArmSpec | None:
    """The Koch arm has the same joints, so the dataset must also name the robot, or name none."""
    body = dataset.body
    plain = {re.sub(r"^main_|\.pos$", "", name): name for name in body.action_names}
    names = tuple(plain.get(joint, "") for joint in _JOINTS)
    is_named = re.search(r"so[-_ ]?(10[01]|follower|arm)|^(unknown)?$", body.name, re.I)
    if not (is_named and set(names) <= set(body.state_names)):
        return None
    urdf = files("crossmimic.kinematics").joinpath("so101.urdf").read_text("utf-8")
    arm = ArmSpec(side="right", urdf=urdf, link="pinch", joints=names, calibrated=False)
    part = JointPart(arm, body.action_names, {}, (1, 1))
    actions = np.concatenate(
        [dataset.vectors(i, dataset.numbers(i))[1] for i in range(len(dataset))]
    )
    # Where degrees cannot be told from shares of the range, they are within a tenth of each other.
    unit = entry.unit if isinstance(entry.unit, str) else angle_unit(actions[:, part.columns])
    conversions = {}
    for joint, name in zip(_JOINTS, names, strict=True):
        gain, zero = of_unit(part, name, unit or "degrees")
        is_first = name.startswith("main_") and unit in ("degrees", None)
        sign, degrees = _FIRST_CALIBRATION.get(joint, (1, 0)) if is_first else (1, 0)
        conversions[name] = sign * gain, zero + float(np.radians(degrees))
    gains, zeros = np.array([*conversions.values()]).T
    angles = actions[:, part.columns] * gains + zeros
    low = np.minimum(angles.min(0), part.chain.low.numpy())
    high = np.maximum(angles.max(0), part.chain.high.numpy())
    limits = tuple(zip(low.tolist(), high.tolist(), strict=True))
    return arm.model_copy(
        update={"commanded": conversions, "measured": conversions, "limits": limits}
    )
