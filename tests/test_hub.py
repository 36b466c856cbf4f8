"""Datasets and runs by their ids, through the real client and a Hub of our own."""

import hashlib
import json
import re
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import huggingface_hub
import lab
import numpy as np
import pytest
import torch
from huggingface_hub import constants

import crossmimic
from crossmimic.training.folder import Run

REVISIONS = {"main": "a" * 40, "old": "b" * 40}
API = re.compile(r"/api/(\w+/[^/]+/[^/]+)/(revision|tree)/([^/]+)")
FILE = re.compile(r"(?:/(datasets))?/([^/]+/[^/]+)/resolve/([^/]+)/(.+)")


class Hub(BaseHTTPRequestHandler):
    """Serves the folders kind/owner/name/commit of its server's `root`."""

    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        self.server.asked.append((self.command, path))
        if found := API.fullmatch(path):
            commit = REVISIONS.get(found[3], found[3])
            folder = self.server.root / found[1] / commit
            tree = [
                {"type": "file", "path": str(it.relative_to(folder)), "size": it.stat().st_size}
                | {"oid": hashlib.sha1(it.read_bytes()).hexdigest()}
                for it in folder.rglob("*.*")
                if it.is_file()
            ]
            answer = tree if found[2] == "tree" else {"id": found[1], "sha": commit}
            content = json.dumps(answer).encode() if tree else None
        elif found := FILE.fullmatch(path):
            commit = found[3]
            file = self.server.root / (found[1] or "models") / found[2] / commit / found[4]
            content = file.read_bytes()
        else:
            content = None
        if content is None:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("X-Repo-Commit", commit)
        self.send_header("ETag", hashlib.sha1(content).hexdigest())
        self.send_header("Content-Length", len(content))
        self.end_headers()
        return self.wfile.write(content * (self.command == "GET"))

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.root, server.asked = tmp_path / "hub", []
        address = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", constants.DEFAULT_ETAG_TIMEOUT)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.chdir(tmp_path)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def publish(hub, episodes, revision="main", inside=""):
    def columns(index):
        joints = lab.reach(index, 30).joints["right"]
        return {"observation.state": joints[:-1], "action": joints[1:]}

    folder = hub.root / "datasets/lab/reach" / REVISIONS[revision]
    lab.write_lerobot_v2(folder / inside, columns, episodes=episodes)
    (folder / "weights.bin").write_text("large")


def downloaded(hub):
    return {path.rpartition("/")[2] for how, path in hub.asked if how == "GET" and FILE.match(path)}


def test_a_dataset_is_opened_at_its_revision_and_then_offline(hub, inspected, monkeypatch):
    publish(hub, 3)
    publish(hub, 2, "old", "day one")
    assert len(crossmimic.open_dataset("hf://datasets/lab/reach@old/day one")) == 2
    assert inspected("lab/reach")["episodes"] == 3
    assert "weights.bin" not in downloaded(hub)

    hub.asked.clear()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert len(crossmimic.open_dataset("lab/reach")) == 3 and not hub.asked


def test_training_fetches_only_its_episodes_and_follows_the_mapping(hub, cli, tmp_path):
    publish(hub, 5)
    (tmp_path / "mapping.toml").write_text('["lab/reach"]\nseconds = 0.3')
    flags = "--only", "1-3", "--mapping", "mapping.toml", "--preset", "smoke", "--steps", 2
    cli("cotrain", "--target", "lab/reach", *flags, "--out", "run")
    videos = {name for name in downloaded(hub) if name.endswith(".mp4")}
    assert videos == {f"episode_00000{index}.mp4" for index in (1, 2, 3)}
    assert crossmimic.load_policy("run").rig.spec.seconds == 0.3
    assert REVISIONS["main"] in Run.open("run").config.target[0]
    assert {how for how, _ in hub.asked} == {"GET", "HEAD"}


def test_a_mistyped_path_is_not_sent_to_the_hub(hub, cli, tmp_path):
    (tmp_path / "data").mkdir()
    assert "does not exist" in cli("inspect", "data/mine", code=2).err
    assert "is not a run" in cli("serve", "runs/mine", code=2).err
    assert not hub.asked
    assert "the Hub does not give it" in cli("inspect", "lab/nothing", code=2).err


def test_an_exported_run_loads_by_its_id_and_holds_no_path(hub, cli, arms_run, recordings):
    cli("export", arms_run, "--to", "hub", "--out", "model")
    assert not hub.asked
    folder = shutil.copytree("model", hub.root / "models/lab/arms" / REVISIONS["main"])
    assert not [it for it in folder.iterdir() if str(recordings).encode() in it.read_bytes()]
    card = huggingface_hub.ModelCard((folder / "README.md").read_text())
    assert card.data.pipeline_tag == "robotics" and "blind guess" in card.text

    fetched, own = map(crossmimic.load_policy, ("hf://lab/arms", arms_run))
    assert fetched.spec == own.spec
    torch.testing.assert_close(fetched.state_dict(), own.state_dict(), equal_nan=True)
    assert np.isfinite(fetched.spec.limits.actions[0].step)
