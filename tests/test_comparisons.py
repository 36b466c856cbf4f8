"""`crossmimic compare`."""

import csv
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from test_docs import write_own_data

import crossmimic
from crossmimic.experiments.summary import bootstrap
from crossmimic.models.chunk_policy import ChunkPolicy
from crossmimic.training.folder import Run
from crossmimic.training.verdict import Verdict
from crossmimic.training.workers import Here

TABLE = """
env = "toy:Slide-v0"
env_kwargs = {{ reward_sign = -1 }}
videos = '{videos}'
preset = "smoke"
seeds = {seeds}
episodes = 4
overrides = {{ size = 32, steps = {steps} }}

[methods]
eb-laifo = {{}}
narrow = {{ method = "laifo", width = {width} }}
"""


@pytest.fixture
def table(tmp_path, toy_videos):
    def write(width=8, steps=100, seeds=(3, 4)):
        (file := tmp_path / "table.toml").write_text(
            TABLE.format(
                videos=os.path.relpath(toy_videos / "100.mp4", tmp_path),
                width=width,
                steps=steps,
                seeds=[*seeds],
            )
        )
        return file

    return write


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    monkeypatch.setattr("crossmimic.experiments.pool.processes", lambda *_, trains: Here())


def test_each_method_and_seed_is_trained_once_and_scored(table, cli, tmp_path):
    out = tmp_path / "out"
    summary = crossmimic.compare(table(), out, workers=1)
    scores = {
        method: [crossmimic.evaluate(it, episodes=4).mean for it in out.glob(f"{method}_*_[34]")]
        for method in ("eb-laifo", "narrow")
    }
    first, second = summary.rows
    assert (first.method, first.seeds, first.lead) == ("eb-laifo", 2, None)
    assert first.score.mean == pytest.approx(np.mean(scores["eb-laifo"])) and first.score.mean < 0
    lead = np.mean(scores["narrow"]) - np.mean(scores["eb-laifo"])
    assert second.lead.mean == pytest.approx(lead, abs=1e-5)
    narrow = Run.open(out / "narrow_default_smoke_3")
    assert (narrow.config.method, narrow.config.settings["width"]) == ("laifo", 8)
    assert (out / "results.png").read_bytes().startswith(b"\x89PNG")

    written = narrow.policy_path.stat().st_mtime_ns
    assert cli("compare", table(), "--out", out).out == (out / "summary.txt").read_text()
    assert "other data or settings" in cli("compare", table(width=9), "--out", out, code=2).err
    assert narrow.policy_path.stat().st_mtime_ns == written


def test_without_a_simulator_runs_are_scored_on_held_out_episodes(tmp_path):
    write_own_data(data := tmp_path / "data")
    given = {"target": data, "methods": ["target-only"], "seeds": range(1), "preset": "smoke"}
    (row,) = crossmimic.compare(given, tmp_path / "out").rows
    verdict = Verdict.of(Run.open(tmp_path / "out/target-only_data_smoke_0"))
    assert row.score.mean == pytest.approx(verdict.ratio, abs=1e-5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('env = "toy:Slide-v0"', "names no method"),
        ('env = "toy:Slide-v0"\nmethods = ["laifo"]\nseed = 1', "seed is wrong"),
        ('env = "toy:Slide-v0"\nmethods = ["liafo"]', "Did you mean 'laifo'"),
        ('env = "toy:Slide-v0"\nmethods = ["=cmd()"]', "should match pattern"),
        ('env = "toy:Slide-v0"\nmethods.laifo.widht = 8', "Did you mean 'width'"),
        ('target = "a"\nmethods = ["cotrain"]\nsettings.b.overrides.steps = 1', "overrides is"),
    ],
)
def test_a_bad_file_is_refused_before_anything_runs(cli, tmp_path, text, message):
    (file := tmp_path / "table.toml").write_text(text)
    assert message in cli("compare", file, "--out", tmp_path / "out", code=2).err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("shape", [(30, 1), (1, 30)])
def test_the_interval_is_scipys_over_seeds_and_over_episodes(shape):
    scores = np.random.default_rng(1).exponential(size=shape)
    expected = stats.bootstrap([scores.ravel()], np.mean, method="percentile", rng=0)
    np.testing.assert_allclose(bootstrap(scores)[1:], expected.confidence_interval, rtol=0.02)


@pytest.mark.slow
def test_killed_and_resumed_it_gives_the_same_table(table, tmp_path):
    def start(out):
        command = [sys.executable, "-m", "crossmimic", "compare", file, "--out", tmp_path / out]
        variables = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}
        return subprocess.Popen(command, env=variables, start_new_session=True)

    def rows(out):
        lines = csv.DictReader((tmp_path / out / "results.csv").read_text().splitlines())
        return [(it["method"], it["seed"], it["score"]) for it in lines]

    file = table(steps=600, seeds=(0, 1, 2))
    with start("killed") as process:
        while not (tmp_path / "killed/eb-laifo_default_smoke_2/metrics.jsonl").exists():
            assert process.poll() is None
            time.sleep(0.02)
        os.killpg(process.pid, signal.SIGKILL)
    assert [start(out).wait() for out in ("killed", "whole")] == [0, 0]
    assert rows("killed") == rows("whole") and len(rows("whole")) == 6
    assert len({(tmp_path / out / "summary.txt").read_text() for out in ("killed", "whole")}) == 1


def test_a_pooled_method_trains_one_policy_and_is_prompted_in_each_setting(tmp_path, monkeypatch):
    tasks, prompts, plan = ["metaworld-push", "metaworld-reach"], [], ChunkPolicy._plan
    monkeypatch.setattr(
        ChunkPolicy, "_plan", lambda it, seen: prompts.append(seen["prompt"]) or plan(it, seen)
    )
    table = {
        "target": {"env": tasks[0], "episodes": 2, "size": 32},
        "settings": {"push": {"env": tasks[0]}, "reach": {"env": tasks[1], "demonstrations": 1}},
        "methods": ["target-only"],
        "pooled": ["target-only"],
        "overrides": {"steps": 1, "executed": 16},
    }
    crossmimic.compare(table | {"seeds": [0], "episodes": 1, "preset": "smoke"}, tmp_path)
    (run,) = tmp_path.glob("*/config.json")
    targets = Run.open(run.parent).config.target
    assert [len(crossmimic.open_dataset(each)) for each in targets] == [2, 1]
    assert [*dict.fromkeys(prompts)] == tasks
