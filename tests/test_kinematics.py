"""URDFs as the format defines them, joints in any unit, and paths without jumps."""

import lab
import numpy as np
import pytest
import synthetic
import torch
from scipy.spatial.transform import Rotation
from synthetic import wander

from crossmimic.core.errors import UserError
from crossmimic.data.mapping import Entry
from crossmimic.kinematics.chain import Chain
from crossmimic.kinematics.reach import Reach

LIMIT = '<limit lower="-3" upper="3" effort="1" velocity="1"/>'


def urdf(*joints):
    """Each joint is its type and its tags, and lies 0.2 m along z from the one before."""
    parts = [
        f'<link name="l{n + 1}"/><joint name="j{n}" type="{kind}"><origin xyz="0 0 .2"/>{tags}'
        f'<parent link="l{n}"/><child link="l{n + 1}"/></joint>'
        for n, (kind, tags) in enumerate([*joints, ("fixed", "")])
    ]
    return f'<robot name="r"><link name="l0"/>{"".join(parts)}</robot>'


def tip(*angles):
    """Of such an arm whose joints all turn about x."""
    rods = [Rotation.from_euler("x", turn).apply([0, 0, 0.2]) for turn in np.cumsum([0, *angles])]
    return np.sum(rods, 0)


def test_a_joint_without_an_axis_turns_about_x_and_a_continuous_one_for_ever():
    chain = Chain(urdf(("continuous", '<limit lower="-1" upper="1"/>')), "l2")
    goals = chain.pose(torch.linspace(0, 4, 40)[:, None])
    np.testing.assert_allclose(goals[-1, :3], tip(4), atol=1e-6)
    assert Reach(chain).follow(goals, torch.zeros(1))[-1] == pytest.approx(4, abs=1e-3)


def test_a_joint_that_mimics_another_follows_it():
    mimic = '<mimic joint="j0" multiplier="-0.5" offset="0.1"/>'
    chain = Chain(urdf(("revolute", LIMIT), ("revolute", LIMIT + mimic)), "l3")
    goal = chain.pose(torch.tensor([[0.8]]))
    np.testing.assert_allclose(goal[0, :3], tip(0.8, -0.3), atol=1e-6)
    assert chain.joint_names == ("j0",)
    assert Reach(chain)(goal, torch.zeros(1)).item() == pytest.approx(0.8, abs=1e-3)


@pytest.mark.parametrize("seed", range(6))
def test_an_arm_with_seven_joints_follows_a_path_without_a_jump(seed):
    axes = ["0 0 1", "0 1 0"] * 3 + ["0 0 1"]
    chain = Chain(urdf(*(("revolute", f'{LIMIT}<axis xyz="{each}"/>') for each in axes)), "l8")
    start = np.array([0, 0.7, 0, 1.3, 0, 0.9, 0])
    moves = np.random.default_rng(seed).uniform(-1, 1, 7) * [2, 0.4, 1.5, 0.5, 1.5, 0.4, 2]
    joints = torch.tensor(np.linspace(start, start + moves, 100), dtype=torch.float32)
    found = Reach(chain).follow(path := chain.pose(joints), joints[0])
    assert found.diff(dim=0).abs().max() < np.radians(6)
    assert (chain.pose(found) - path)[:, :3].norm(dim=1).max() < 0.002


def joints(index):
    return lab.READY + wander(index, 40, 6) * [2.9, 0.3, 0.3, 0.4, 0.3, 0.4]


def rigged(folder, record, measure=None, text=lab.URDF, **entry):
    (folder / "arm.urdf").write_text(text)
    dataset = synthetic.dataset(
        lambda n: {"action": record(joints(n)), "state": (measure or record)(joints(n))},
        names=lab.JOINTS,
    )
    return synthetic.rigged(
        dataset, Entry(right={"urdf": folder / "arm.urdf", "link": "link6"}, **entry)
    )


def shares(radians):
    return radians / 3 * 100


CONTINUOUS = lab.URDF.replace("revolute", "continuous")
SHIFTED = {"unit": "degrees", "sign": {"waist": -1}, "offset": {"elbow": -170}}


@pytest.mark.parametrize(
    ("record", "measure", "entry"),
    [
        (np.degrees, None, {}),
        (np.degrees, None, {"degrees": True}),
        (np.degrees, None, {"text": CONTINUOUS}),
        (np.copy, np.degrees, {}),
        (np.degrees, np.copy, {"degrees": True}),
        (shares, None, {"unit": "-100..100"}),
        (lambda it: 2048 + it * 2048 / np.pi, None, {"unit": "ticks"}),
        (lambda it: it * 2, None, {"scale": 0.5}),
        (lambda it: np.degrees(it) * [-1, 1, 1, 1, 1, 1] + [0, 0, 170, 0, 0, 0], None, SHIFTED),
    ],
)
def test_joints_in_any_unit_give_the_true_hand_and_come_back(tmp_path, record, measure, entry):
    rig, motion = rigged(tmp_path, record, measure, **entry)
    true = lab.gripper(joints(0))[:, :3, 3]
    np.testing.assert_allclose(motion.tracks[0][:, :3], true, atol=1e-5)
    np.testing.assert_allclose(rig.arms[0].measured.read(motion.raw)[:, :3], true, atol=1e-5)
    chunks, _ = motion.chunks(torch.tensor([3]))
    commands = rig.commands(chunks[0], motion.raw[3], motion.cameras[3])
    recorded = record(joints(0))
    np.testing.assert_allclose(commands, recorded[3:11], atol=np.ptp(recorded, axis=0).max() / 500)


@pytest.mark.parametrize(
    ("record", "measure", "entry", "line"),
    [
        (shares, None, {}, 'unit = "-100..100"'),
        (lambda it: 2048 + it * 2048 / np.pi, None, {}, 'unit = "ticks"'),
        (lambda it: it * [1, 1, 57.3, 1, 1, 1], None, {"text": CONTINUOUS}, 'unit."elbow"'),
        (
            lambda it: np.degrees(it) + 170 * np.eye(6)[2],
            None,
            {"degrees": True},
            'offset."elbow"',
        ),
        (lambda it: np.gradient(it, axis=0) * 10, np.copy, {}, "velocity"),
    ],
)
def test_what_the_data_leave_open_is_asked(tmp_path, record, measure, entry, line):
    with pytest.raises(UserError) as error:
        rigged(tmp_path, record, measure, **entry)
    assert line in str(error.value) and "degrees = true" not in str(error.value)


def test_a_joint_a_little_past_its_limit_is_commanded_as_recorded(tmp_path):
    elbows = np.concatenate([joints(index)[:, 2] for index in range(4)])
    text = lab.URDF.replace('upper="3"', f'upper="{elbows.max() - 0.2}"', 3).replace(
        f'upper="{elbows.max() - 0.2}"', 'upper="3"', 2
    )
    rig, motion = rigged(tmp_path, np.copy, text=text)
    row = joints(0)[:32, 2].argmax()
    commands = rig.commands(
        motion.chunks(torch.tensor([row]))[0][0], motion.raw[row], motion.cameras[row]
    )
    assert (
        commands[0, 2] == pytest.approx(joints(0)[row, 2], abs=0.01)
        and commands[0, 2] > elbows.max() - 0.19
    )
