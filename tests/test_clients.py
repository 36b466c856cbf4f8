"""Observations as LeRobot's and openpi's clients send them."""

import lab
import numpy as np
import pytest
import torch
from openpi_client import image_tools
from openpi_client.websocket_client_policy import WebsocketClientPolicy
from test_deployment import CAMERAS, serving

import crossmimic
from crossmimic.core.pictures import without_padding

STATE = np.float32([*lab.READY, 1, *lab.READY, 1])
FRAMES = {key: lab.reach(n, 2).frames[1] | 32 * n for n, key in enumerate(CAMERAS)}


def as_batch(frame):
    return torch.tensor(frame).permute(2, 0, 1)[None] / 255


SENT = {
    "openpi's ALOHA": {
        "state": STATE,
        "images": {key: each.transpose(2, 0, 1) for key, each in FRAMES.items()},
    },
    "openpi's DROID": {"observation/state": STATE}
    | {f"observation/{key}": each for key, each in FRAMES.items()},
    "LeRobot's batch": {"observation.state": torch.tensor(STATE)[None], "task": ["Reach."]}
    | {f"observation.images.{key}": as_batch(each) for key, each in FRAMES.items()},
    "LeRobot's environments": {"agent_pos": STATE, "pixels": FRAMES},
}


@pytest.fixture(scope="module")
def policy(arms_run):
    return crossmimic.load_policy(arms_run)


@pytest.mark.parametrize("client", SENT)
def test_a_clients_names_and_layout_give_the_same_plan(policy, client):
    np.testing.assert_array_equal(policy.plan(SENT[client]), policy.plan(FRAMES | {"qpos": STATE}))


def test_a_robot_may_report_each_joint_by_name_in_any_order(policy):
    joints = reversed([*zip(policy.rig.spec.body.state_names, STATE.tolist(), strict=True)])
    planned = policy.plan(FRAMES | dict(joints))
    np.testing.assert_array_equal(planned, policy.plan(FRAMES | {"qpos": STATE}))


def test_a_camera_of_another_name_is_not_guessed_at(policy):
    others = {key: FRAMES[key] for key in CAMERAS[1:]} | {"qpos": STATE}
    with pytest.raises(crossmimic.UserError, match="lacks cam_high"):
        policy.plan(others | {"images": {"cam_low": FRAMES["cam_high"]}})
    twice = {name: {"cam_high": FRAMES["cam_high"]} for name in ("images", "observation")}
    with pytest.raises(crossmimic.UserError, match=r"Both images\.cam_high and observation\."):
        policy.plan(others | twice)


def test_openpis_padded_pictures_give_the_commands_of_plain_ones(arms_run):
    scale = 224 / lab.WIDTH
    padded = {key: image_tools.resize_with_pad(each, 224, 224) for key, each in FRAMES.items()}
    plain = {
        key: image_tools.resize_with_pad(each, int(scale * lab.HEIGHT), 224)
        for key, each in FRAMES.items()
    }
    with serving(arms_run) as address:
        answers = [
            WebsocketClientPolicy(*address).infer({"state": STATE, "images": each})["actions"]
            for each in (padded, plain)
        ]
    np.testing.assert_array_equal(*answers)


def test_only_black_bars_are_cut_off():
    frame = np.full((30, 40, 3), 99, np.uint8)
    for bars in ((5, 5), (10, 0)):
        padded = np.pad(frame, (bars, (0, 0), (0, 0)))
        np.testing.assert_array_equal(without_padding(padded, (480, 640)), frame)
        assert without_padding(padded + 1, (480, 640)).shape == (40, 40, 3)


def test_an_imitation_policy_takes_them_too(finished_run):
    policy, frame = crossmimic.load_policy(finished_run), FRAMES["cam_high"]
    expected = policy.act(frame)
    policy.reset()
    np.testing.assert_array_equal(policy.act({"observation.image": as_batch(frame)}), expected)
