import csv
import signal
import subprocess
import sys
import time
from functools import partial

import pytest

from crossmimic.experiments import demo
from crossmimic.experiments.pool import free_cores
from crossmimic.experiments.results import read_curve
from crossmimic.experiments.tables import TABLES
from crossmimic.training import console
from crossmimic.training.folder import Run
from crossmimic.training.workers import Here


@pytest.fixture
def imitate(cli, toy_videos, tmp_path):
    def run(*flags, code):
        usual = "--videos", toy_videos, "--env", "toy:Slide-v0", "--out", tmp_path / "run"
        return cli("imitate", *usual, "--preset", "smoke", *flags, code=code)

    return run


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--method eb-lafio", "Did you mean 'eb-laifo'"),
        ("--preset fats", "Did you mean 'fast'"),
        ("--env walker_walk", "Did you mean 'walker-walk'"),
        ("--steps 0", "steps is '0'"),
        ("--learning-rate nan", "finite"),
        ("--device tpu", "'tpu' is unusable"),
        ("--reward-model nowhere:Model", "nowhere:Model"),
        ("--env toy:SlideFloat-v0", "renders float64"),
        ("--look othr", "in the look 'othr'"),
        ("--videos nowhere", "does not exist"),
        ("--config nowhere.toml", "nowhere.toml"),
    ],
)
def test_a_mistake_exits_2_and_writes_nothing(imitate, tmp_path, flags, message):
    assert message in imitate(*flags.split(), code=2).err
    assert not any(tmp_path.iterdir())


def test_an_empty_folder_exits_2(imitate, tmp_path):
    assert "holds no videos" in imitate("--videos", tmp_path, code=2).err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_flags_override_the_file_which_overrides_the_preset(imitate, tmp_path, encoding):
    (tmp_path / "a.toml").write_text("steps = 8\r\nseed = 4\r\nstate-weight = 2\r\n", encoding)
    imitate("--config", tmp_path / "a.toml", "--seed", 5, "--no-layer-norm", code=0)
    expected = {"steps": 8, "seed": 5, "state_weight": 2, "layer_norm": False}
    assert Run.open(tmp_path / "run").config.settings.items() >= expected.items()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"stpes = 8", "Did you mean 'steps'"),
        (b"steps: 8", "not valid TOML"),
        (b"look = 3", "Unknown setting 'look'"),
        ("steps = 8".encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_a_bad_settings_file_says_why(imitate, tmp_path, text, message):
    (tmp_path / "a.toml").write_bytes(text)
    assert message in imitate("--config", tmp_path / "a.toml", code=2).err


def shrink_demo(monkeypatch, **changes):
    read = demo.read_toml
    monkeypatch.setattr(demo, "read_toml", lambda file: read(file) | changes)


@pytest.mark.slow
@pytest.mark.report
def test_the_demo_ends_with_the_return_and_the_report(cli, tmp_path, monkeypatch):
    shrink_demo(monkeypatch, videos=1, overrides={"preset": "smoke", "eval_every": 200})
    score, report = cli("demo", "--out", tmp_path).out.splitlines()
    assert score.startswith("Return: ") and report == f"Report: {tmp_path}/run/report.html"
    assert "data:video/mp4" in (tmp_path / "run" / "report.html").read_text()


@pytest.mark.slow
def test_the_cotraining_demo_compares_two_runs_in_every_setting(cli, tmp_path, monkeypatch):
    one = [each.model_copy(update={"episodes": 1}) for each in TABLES["pusht"].recordings("base")]
    small = TABLES["pusht"].model_copy(update={"target": one[0], "sources": (one[2],)})
    monkeypatch.setitem(TABLES, "pusht", small)
    shrink_demo(monkeypatch, episodes=1, overrides={"preset": "smoke", "steps": 2})
    monkeypatch.setattr("crossmimic.experiments.pool.processes", lambda *_, trains: Here())
    monkeypatch.setattr("crossmimic.training.console.share", lambda label: None)
    lines = cli("demo", "cotrain", "--out", tmp_path).out.splitlines()
    rates = "0% on base, 0% on purple, 0% on purple-mirrored"
    assert lines[::2] == [f"target-only succeeds: {rates}", f"egobridge succeeds: {rates}"]
    assert [len(Run.open(tmp_path / m).config.source) for m in ("target-only", "egobridge")] == [
        0,
        1,
    ]


def test_the_doctor_tries_things_and_names_the_cure(cli, monkeypatch, capsys):
    found = [line.split()[:2] for line in cli("doctor").out.splitlines()]
    assert ["ok", "renderer"] in found and ["ok", "codecs"] in found

    monkeypatch.setitem(sys.modules, "onnxscript", None)
    monkeypatch.setattr("av.codecs_available", {"h264", "hevc", "vp9"})
    with pytest.raises(SystemExit, match="1"):
        cli("doctor")
    printed = capsys.readouterr().out
    assert "cannot read AV1" in printed and "pip install onnx onnxscript" in printed


@pytest.mark.slow
def test_a_sweep_writes_its_table_and_skips_what_is_finished(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("crossmimic.experiments.pool.processes", lambda *_, trains: Here())

    def sweep(*seeds):
        flags = "--preset smoke --settings light --methods eb-laifo-short --workers 2".split()  # noqa: SIM905
        cli("sweep", "walker", "--out", tmp_path, "--results", tmp_path, *flags, "--seeds", *seeds)
        return (tmp_path / "walker.csv").read_text().splitlines()

    first = sweep(0)
    run = Run.open(tmp_path / "eb-laifo-short_light_smoke_0")
    written = run.policy_path.stat().st_mtime_ns
    second = sweep(0, 1)

    assert run.policy_path.stat().st_mtime_ns == written and run.config.look == "dim"
    assert set(first) < set(second)
    assert first[0] == (
        "method,setting,preset,seed,steps,episodes,score,success,wall_s,cores,device,commit"
    )
    rows = list(csv.DictReader(second))
    assert [(row["method"], row["seed"], row["steps"]) for row in rows] == [
        ("eb-laifo-short", "0", "80"),
        ("eb-laifo-short", "1", "80"),
        ("expert", "0", ""),
    ]
    curve = {row["step"]: float(console.figure(row["return"])) for row in run.metrics()}
    assert read_curve(tmp_path / "walker.csv", rows[0]) == curve
    assert (tmp_path / "walker.png").read_bytes().startswith(b"\x89PNG")
    assert f"Return: {rows[0]['score']} " in cli("eval", run.path, "--episodes", 1).out


@pytest.mark.slow
def test_a_sweep_can_start_from_a_clone_and_scores_that_too(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("crossmimic.experiments.pool.processes", lambda *_, trains: Here())
    monkeypatch.setattr("crossmimic.algorithms.eb_laifo.warm_start.KEPT", 1)
    flags = "--preset", "smoke", "--settings", "hammer-color", "--methods", "eb-laifo-init"
    cli("sweep", "adroit", "--out", tmp_path, "--results", tmp_path, *flags)
    rows = csv.DictReader((tmp_path / "adroit.csv").read_text().splitlines())
    assert [row["method"] for row in rows] == ["clone", "eb-laifo-init", "expert"]
    started = Run.open(tmp_path / "eb-laifo-init_hammer-color_smoke_0").config
    assert Run.open(started.init).config.kind == "cotrain"


def test_the_paper_preset_sweeps_the_papers_table():
    table = TABLES["walker"]
    seeds = table.seeds_in("paper")
    assert set(seeds) == {"eb-laifo", "laifo-aug", "c-laifo", "patchail", "disentangail"}
    assert all(len(each) == 5 for each in seeds.values())
    for name in ("light", "body", "floor", "background", "full"):
        assert all(map(table.settings[name].takes, seeds))


@pytest.mark.slow
def test_ctrl_c_stops_a_sweep_before_its_next_run(tmp_path):
    command = [sys.executable, "-m", "crossmimic", "sweep", "walker", "--out", tmp_path]
    command += ["--results", tmp_path, "--preset", "smoke", "--settings", "body", "--workers", "1"]
    command += ["--methods", "eb-laifo", "--seeds", "0", "1", "2"]
    # A shell's background job would hand down its deafness to Ctrl-C.
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, preexec_fn=listen) as process:
        while not (tmp_path / "eb-laifo_body_smoke_0").exists() and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    assert not (tmp_path / "eb-laifo_body_smoke_1").exists()


@pytest.mark.parametrize(
    ("busy_percent", "allowed", "free"), [(1, 8, 8), (50, 8, 4), (50, 2, 2), (100, 8, 1)]
)
def test_recipes_take_only_idle_cores(monkeypatch, busy_percent, allowed, free):
    monkeypatch.setattr("os.cpu_count", lambda: 8)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(allowed)), raising=False)
    monkeypatch.setattr("psutil.cpu_percent", lambda interval: busy_percent)
    assert free_cores() == free
