import mujoco
import numpy as np
import pytest

import crossmimic
from crossmimic.algorithms.egobridge.data.demonstrations import Demonstrations
from crossmimic.envs.scene import make_env
from crossmimic.tasks.so101 import arm
from crossmimic.tools.record import shipped_expert
from crossmimic.training import rollout


def test_the_script_puts_the_cube_in_the_tray():
    with make_env("so101-pick") as env:
        assert rollout.score(shipped_expert("so101-pick"), env, 10, 0).success == 1


def test_the_inverse_kinematics_agree_with_mujocos_forward_ones():
    with make_env("so101-pick") as env:
        model, data = env.unwrapped._model, env.unwrapped._data
    for place in np.random.default_rng(0).uniform((0.16, -0.1, 0), (0.25, 0.1, 0.06), (9, 3)):
        data.qpos[:6] = arm.to_radians(arm.reaching(place, 0))
        mujoco.mj_kinematics(model, data)
        tip = data.site("tip")
        between_the_jaws = tip.xpos + tip.xmat.reshape(3, 3) @ (-0.0072, 0, 0.0269)
        np.testing.assert_allclose(between_the_jaws, place, atol=1e-4)


def test_its_dataset_is_named_as_lerobot_names_the_real_arms(tmp_path):
    crossmimic.record("so101-pick", tmp_path, 2)
    source = Demonstrations.open(tmp_path, {})
    dataset = source.dataset
    assert [*dataset.cameras] == ["observation.images.front"] and dataset.fps == pytest.approx(30)
    assert dataset.body.action_names[::5] == ("shoulder_pan.pos", "gripper.pos")
    # The gripper too, although the cube keeps it from ever reaching its goal.
    assert [(it.kind, it.measured) for it in source.meanings] == [("position", n) for n in range(6)]
