"""Serving and exporting policies of both routes."""

import json
import subprocess
import sys
import threading
from contextlib import contextmanager

import hypothesis
import lab
import msgpack
import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import strategies
from openpi_client.action_chunk_broker import ActionChunkBroker
from openpi_client.websocket_client_policy import WebsocketClientPolicy
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

import crossmimic
from crossmimic.core.pictures import fit
from crossmimic.deploy import graphs, server

CAMERAS = "cam_high", "cam_left_wrist", "cam_right_wrist"


@contextmanager
def serving(run):
    with server.open_server(run, port=0) as listening:
        threading.Thread(target=listening.serve_forever, daemon=True).start()
        yield listening.socket.getsockname()


def pictures(*shape):
    return np.random.default_rng(sum(shape)).integers(256, size=(*shape, 3), dtype=np.uint8)


@pytest.fixture
def observation():
    state = np.float32([*lab.READY, 1, *lab.READY, 1])
    return {key: pictures(90 + n, 120) for n, key in enumerate(CAMERAS)} | {"qpos": state}


def test_openpis_client_gets_the_robots_own_commands(arms_run, observation):
    policy = crossmimic.load_policy(arms_run)
    with serving(arms_run) as (host, port):
        client = WebsocketClientPolicy(host, port)
        told = client.get_server_metadata()
        chunk = client.infer(observation | {"prompt": "reach", "step": np.int64(3)})["actions"]
        broker = ActionChunkBroker(WebsocketClientPolicy(host, port), told["action_horizon"])
        steps = [broker.infer(observation)["actions"] for _ in range(6)]
    assert host == "127.0.0.1" and told["fps"] == 50
    assert (told["cameras"], told["vectors"]) == ([*CAMERAS], {"qpos": 14})
    np.testing.assert_allclose(chunk, policy.controller().chunk(observation).actions, atol=1e-4)
    np.testing.assert_allclose(steps, [policy.act(observation) for _ in range(6)], atol=1e-4)


def test_real_hands_and_a_real_urdf_end_in_a_served_policy(samples, cli, tmp_path):
    joints = np.linspace([*lab.READY, 1], [*lab.READY + 0.2, 0], 20)
    columns = dict.fromkeys(("action", "observation.state"), joints)
    names = dict.fromkeys(columns, (*lab.JOINTS, "gripper"))
    robot = lab.write_lerobot_v2(tmp_path / "robot", lambda _: columns, names=names)
    (mapping := tmp_path / "mapping.toml").write_text(
        f"[robot.right]\nurdf = '{samples / 'robots/vx300s.urdf'}'\nlink = 'ee_gripper_link'\n"
        f"camera = {lab.CAMERAS['right'].tolist()}"
    )
    datasets = "--target", robot, "--source", samples / "egodex", "--mapping", mapping
    printed = cli("cotrain", *datasets, "--preset", "smoke", "--out", tmp_path / "run").out
    assert "right position, mm" in printed and "left" not in printed.partition("Report")[0]
    given = {"observation.images.top": pictures(480, 640), "observation.state": joints[0]}
    with serving(tmp_path / "run") as address:
        actions = WebsocketClientPolicy(*address).infer(given)["actions"]
    assert actions.shape[1] == 7 and np.abs(actions[0] - joints[0])[:6].max() < 0.5


def test_each_connection_has_its_own_memory(finished_run):
    films = pictures(2, 6, 40, 40)
    with serving(finished_run) as address:
        clients = [WebsocketClientPolicy(*address) for _ in films]
        found = [
            [
                client.infer({"pixels": film[step]})["actions"][0]
                for client, film in zip(clients, films, strict=True)
            ]
            for step in range(6)
        ]
        again = clients[0].infer({"pixels": films[1][0], "reset": True})["actions"][0]
    for film, actions in zip(films, np.swapaxes(found, 0, 1), strict=True):
        policy = crossmimic.load_policy(finished_run)
        np.testing.assert_allclose(actions, [policy.act(frame) for frame in film], atol=1e-6)
    assert (again == found[0][1]).all()


def test_a_bad_message_is_answered_and_the_server_goes_on(arms_run, observation, monkeypatch):
    monkeypatch.setattr(server, "MAX_MESSAGE_BYTES", 2**18)
    pointers = {b"__ndarray__": True, b"dtype": "|O", b"shape": [1], b"data": bytes(8)}
    short = {**pointers, b"dtype": "<f4", b"shape": [2**40]}
    with serving(arms_run) as (host, port):
        client = WebsocketClientPolicy(host, port)
        for change, cause in (
            ({"qpos": np.zeros(3)}, "14 finite numbers"),
            ({"qpos": np.full(14, np.nan)}, "14 finite numbers"),
            ({"qpos": pointers}, "14 finite numbers"),
            ({"qpos": short}, "cannot be read"),
            ({"qpos": "high"}, "not an array"),
            ({"cam_high": np.zeros((4, 8, 8), np.uint8)}, "cam_high is uint8"),
            ({"cam_high": np.zeros((0, 8, 3), np.uint8)}, "cam_high is uint8"),
        ):
            with pytest.raises(RuntimeError, match=cause):
                client.infer(observation | change)
        with connect(f"ws://{host}:{port}") as raw:
            raw.recv()
            for content in ("text", b"\xc1", msgpack.packb([1]), msgpack.packb({})):
                raw.send(content)
                assert isinstance(raw.recv(), str)
            with pytest.raises(ConnectionClosed, match="too big"):
                raw.send(bytes(2**18 + 1)), raw.recv()
        with pytest.raises(InvalidStatus), connect(f"ws://{host}:{port}", origin="http://a.test"):
            pass
        assert np.isfinite(client.infer(observation)["actions"]).all()
        with pytest.raises(crossmimic.UserError, match="another --port"):
            server.open_server(arms_run, port=port)


def test_serving_and_exporting_import_no_simulator(arms_run, finished_run):
    program = (
        "import sys\n"
        "sys.modules.update(dict.fromkeys(['mujoco', 'dm_control', 'pymunk', 'gymnasium']))\n"
        "from crossmimic.deploy import export, server\n"
        "for run in sys.argv[1:]: server.open_server(run, port=0).socket.close()"
    )
    assert subprocess.run([sys.executable, "-c", program, arms_run, finished_run]).returncode == 0


@hypothesis.given(strategies.integers(1, 200), strategies.integers(1, 200), strategies.booleans())
def test_the_graph_scales_pictures_as_pillow_does(height, width, whole):
    frame = pictures(height, width)
    found = graphs.fit(torch.from_numpy(frame), 32, whole).int().numpy()
    assert np.abs(found - fit(frame, 32, whole=whole)).max() <= 1


def exported(cli, run, tmp_path):
    cli("export", run, "--out", tmp_path / "policy.onnx")
    return onnxruntime.InferenceSession(tmp_path / "policy.onnx")


@pytest.mark.slow
def test_an_exported_transformer_plans_the_same_joints(
    cli, arms_run, observation, tmp_path, monkeypatch
):
    # The exporter takes seconds for each round of the inverse kinematics.
    monkeypatch.setattr("crossmimic.kinematics.reach._ITERATIONS", 2)
    session = exported(cli, arms_run, tmp_path)
    expected = crossmimic.load_policy(arms_run).plan(observation)
    np.testing.assert_allclose(session.run(None, observation)[0], expected, atol=1e-3)
    assert json.loads(session.get_modelmeta().custom_metadata_map["crossmimic"])["fps"] == 50


@pytest.mark.parametrize("perception", ["rgb", "events"])
@pytest.mark.slow
def test_an_exported_pusht_policy_plans_the_same(cli, pusht_data, tmp_path, perception):
    options = {"preset": "smoke", "temperature": 0, "perception": perception}
    run = crossmimic.cotrain(pusht_data["pusht"], tmp_path / "run", **options)
    given = {"observation.image": pictures(200, 300), "observation.state": np.float32([90, 200])}
    found = exported(cli, run, tmp_path).run(None, given)[0]
    np.testing.assert_allclose(found, crossmimic.load_policy(run).plan(given), atol=0.1)


@pytest.mark.parametrize("method", ["eb-laifo", "eb-laifo-invariant"])
def test_an_exported_imitation_policy_acts_the_same(cli, smoke, tmp_path, method):
    run = smoke(tmp_path / "run", method=method, steps=2)
    policy, session = crossmimic.load_policy(run), exported(cli, run, tmp_path)
    film = pictures(session.get_inputs()[0].shape[0], 50, 70)
    for frame in film.repeat(policy.action_repeat, 0):
        expected = policy.act(frame)
    np.testing.assert_allclose(session.run(None, {"pixels": film})[0][0], expected, atol=1e-4)


def test_a_policy_with_sensors_is_served_and_exported_with_them(cli, smoke, tmp_path):
    run = smoke(tmp_path / "run", sensors="observation", action_repeat=1, steps=80)
    policy, session = crossmimic.load_policy(run), exported(cli, run, tmp_path)
    film, sensed = pictures(4, 50, 70), {"observation": np.float32([0.5, -0.2])}
    with serving(run) as address:
        client = WebsocketClientPolicy(*address)
        assert client.get_server_metadata()["vectors"] == {"observation": 2}
        for given in ({"pixels": frame, **sensed} for frame in film):
            expected = policy.act(given)
            np.testing.assert_allclose(client.infer(given)["actions"][0], expected, atol=1e-5)
        with pytest.raises(RuntimeError, match="lacks observation"):
            client.infer({"pixels": film[0]})
    actions = session.run(None, {"pixels": film, **sensed})[0][0]
    np.testing.assert_allclose(actions, expected, atol=1e-4)
