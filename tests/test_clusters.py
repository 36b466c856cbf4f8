"""Ray, torchrun and TensorBoard, each the real thing on this machine."""

import csv
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest
import safetensors.torch
import torch

import crossmimic
from crossmimic.algorithms.egobridge.config import resolve
from crossmimic.algorithms.egobridge.preparation import prepare
from crossmimic.algorithms.egobridge.train import open_all
from crossmimic.data.chunks import ChunkBatch
from crossmimic.training import distributed
from crossmimic.training.folder import Run


def torchrun(*arguments):
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", 2]
    launch += [
        "--rdzv-backend",
        "c10d",
        "--rdzv-endpoint",
        "127.0.0.1:0",
        "--local-addr",
        "127.0.0.1",
    ]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(
        [*map(str, [*launch, *arguments])], env=environment, capture_output=True, timeout=200
    )
    assert done.returncode == 0, done.stderr.decode()[-3000:]
    return done.stdout.decode()


def gradients(target, source):
    """Of one batch, of which this process takes its share. The network draws no noise."""
    chosen = {"policy": "transformer", "batch": 16, "device": "cpu", "bfloat16": False}
    settings = resolve("egobridge", "smoke", chosen)
    prepared = prepare(*open_all([target], [source], None), settings)
    learner, shares = prepared.learner, []
    for windows in prepared.datasets:
        whole = windows.take(windows.spread(8)).tensors
        shares.append(
            ChunkBatch(
                **{k: v.chunk(distributed.size())[distributed.rank()] for k, v in whole.items()}
            )
        )
    found = {}
    for name in ("cloning", "alignment"):
        learner.find_gradients(learner.losses(shares, align=True)[name])
        weights = learner.policy.named_parameters()
        found |= {f"{name} {key}": w.grad.contiguous() for key, w in weights if w.grad is not None}
    return found


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback device")
@pytest.mark.slow
def test_two_processes_find_the_gradients_of_one_and_train_one_run(pusht_data, tmp_path):
    target, source = pusht_data["pusht"], pusht_data["pusht-circle"]
    printed = torchrun(Path(__file__), target, source, tmp_path)

    alone = gradients(target, source)
    assert alone["alignment encoder.context"].abs().max() > 1e-3
    for rank in (0, 1):
        shared = safetensors.torch.load_file(tmp_path / f"{rank}.safetensors")
        torch.testing.assert_close(shared, alone, atol=2e-5, rtol=1e-3)
    assert printed.count("Report:") == 2
    assert [row["step"] for row in Run.open(tmp_path / "run").metrics()] == [10, 20, 30]


def test_imitate_refuses_torchrun(cli, toy_videos, tmp_path, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("MASTER_PORT", "1")
    flags = "--videos", toy_videos, "--env", "toy:Slide-v0", "--out", tmp_path
    assert "--simulators" in cli("imitate", *flags, code=2).err


@pytest.fixture
def ray_address(monkeypatch, tmp_path_factory):
    # Without this file, Ray asks the clouds' metadata addresses where it runs.
    monkeypatch.setenv("HOME", str(home := tmp_path_factory.mktemp("home")))
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    cluster_utils = pytest.importorskip("ray.cluster_utils")
    node = {"num_cpus": 1, "include_dashboard": False, "object_store_memory": 10**8}
    cluster = cluster_utils.Cluster(True, head_node_args=node | {"node_ip_address": "127.0.0.1"})
    yield cluster.address
    cluster.shutdown()


@pytest.mark.slow
def test_a_sweep_on_ray_survives_a_killed_worker(cli, ray_address, pusht_data, tmp_path):
    run, killed, done = tmp_path / "target-only_pusht-circle_smoke_0", [], threading.Event()

    def kill_the_trainer():
        while not (killed or done.is_set()):
            time.sleep(0.02)
            for each in psutil.Process().children(True) if (run / "config.json").exists() else ():
                if any(file.path == str(run / ".lock") for file in each.open_files()):
                    each.kill()
                    killed.append(each)

    threading.Thread(target=kill_the_trainer, daemon=True).start()
    flags = "--preset", "smoke", "--data", pusht_data["pusht-circle"], "--ray", ray_address
    try:
        cli("sweep", "pusht-human", "--out", tmp_path, "--results", tmp_path, *flags)
    finally:
        done.set()
    rows = csv.DictReader((tmp_path / "pusht-human.csv").read_text().splitlines())
    assert killed
    assert {row["method"]: row["steps"] for row in rows} == {"expert": "", "target-only": "20"}


def test_tensorboard_reads_the_curve(smoke, tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    run = smoke(tmp_path / "run", tensorboard=True)
    board = events.EventAccumulator(str(run / "tensorboard")).Reload()
    for name in ("return", "critic_loss"):
        assert [(point.step, point.value) for point in board.Scalars(name)] == [
            (row["step"], pytest.approx(row[name])) for row in Run.open(run).metrics()
        ]


def test_weights_and_biases_gets_one_run_with_the_curve_and_no_path(
    smoke, toy_videos, tmp_path, monkeypatch
):
    wandb = pytest.importorskip("wandb")
    from wandb.proto.wandb_internal_pb2 import Record

    for name in ("CONFIG_DIR", "CACHE_DIR", "DATA_DIR"):
        monkeypatch.setenv(f"WANDB_{name}", str(tmp_path))
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    run = crossmimic.resume(smoke(tmp_path / "run", wandb="arms", steps=100), 200)
    wandb.teardown()

    records = []
    for file in sorted(run.glob("wandb/offline-*/*.wandb")):
        # After the file's header, each record has a checksum, a length and a kind.
        content, place = file.read_bytes(), 7
        while place < len(content):
            end = place + 7 + int.from_bytes(content[place + 4 : place + 6], "little")
            records.append(Record.FromString(content[place + 7 : end]))
            place = end
        assert str(toy_videos).encode() not in content
    assert len({(it.run.run_id, it.run.project) for it in records if it.HasField("run")}) == 1
    points = [
        {each.key or each.nested_key[0]: float(each.value_json) for each in record.history.item}
        for record in records
        if record.HasField("history")
    ]
    logged, kept = (
        [(it["step"], it["return"]) for it in each] for each in (points, Run.open(run).metrics())
    )
    assert logged == kept and len(kept) == 2


if __name__ == "__main__":
    from crossmimic.cli.main import main

    target, source, folder = sys.argv[1:]
    with distributed.assembled():
        safetensors.torch.save_file(
            gradients(target, source), f"{folder}/{distributed.rank()}.safetensors"
        )
        flags = [
            "--target",
            target,
            "--source",
            source,
            "--method",
            "egobridge",
            "--preset",
            "smoke",
        ]
        assert main(["cotrain", *flags, "--out", f"{folder}/run"]) == 0
        assert main(["resume", f"{folder}/run", "--steps", "30"]) == 0
