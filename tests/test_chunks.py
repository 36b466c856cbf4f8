"""Chunks follow the clock, and changes stay changes."""

from pathlib import Path

import numpy as np
import pytest
import synthetic
import torch
from synthetic import rigged, wander

from crossmimic.algorithms.egobridge.data.rigging import require_same_meanings
from crossmimic.core.errors import UserError

POSITION = ["right.x", "right.y", "right.z"]


def test_no_chunk_crosses_a_gap_and_a_lost_step_is_interpolated():
    times = np.delete(np.arange(50) / 10, [5, *range(20, 30)])[:, None]
    _, motion = rigged(
        synthetic.dataset(lambda _: dict.fromkeys(("action", "state", "timestamp"), times))
    )
    chunks, mask = motion.chunks(torch.arange(len(times)))
    np.testing.assert_allclose(chunks[..., 0].diff()[mask[:, 1:]], 0.1, atol=1e-6)
    assert mask[15].sum() == 4 and chunks[:19].max() == pytest.approx(1.9) and mask[19].all()


def changes(index, fps=10):
    state = 0.5 + 0.05 * wander(index, 6 * fps + 1, fps=fps)
    times = np.arange(6 * fps)[:, None] / fps
    return {"action": np.diff(state, axis=0), "state": state[:-1], "timestamp": times}


@pytest.mark.parametrize("seconds", [0.4, 0.8, 1.6])
def test_changes_named_like_a_pose_come_back_as_changes(seconds):
    rig, motion = rigged(synthetic.dataset(changes, names=POSITION), seconds=seconds)
    commands = rig.commands(
        motion.chunks(torch.tensor([5]))[0][0], motion.raw[5], motion.cameras[5]
    )
    state, steps = changes(0)["state"], len(commands) // 2 * 2
    assert not rig.arms and commands.abs().max() < 0.01
    np.testing.assert_allclose(commands[:steps].sum(0), state[5 + steps] - state[5], atol=1e-6)


def test_the_changes_of_a_quicker_episode_are_added_up():
    dataset = synthetic.dataset(lambda index: changes(index, 20 if index == 3 else 10))
    _, motion = rigged(dataset, episode=3)
    np.testing.assert_allclose(
        motion.chunks(torch.tensor([4]))[0][0], changes(3)["action"][2:10], atol=1e-6
    )


def test_changes_never_meet_poses():
    poses = synthetic.dataset(
        lambda n: dict.fromkeys(("action", "state"), changes(n)["state"]), names=POSITION
    )
    moves = synthetic.dataset(changes, names=POSITION)
    with pytest.raises(UserError, match="change in a, but position in b"):
        require_same_meanings({Path("a"): rigged(moves)[0], Path("b"): rigged(poses)[0]})
    with pytest.raises(UserError, match='kind = "change"'):
        rigged(synthetic.dataset(lambda n: {"action": changes(n)["action"]}, names=POSITION))
