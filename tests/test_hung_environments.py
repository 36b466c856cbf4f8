"""A signal ends a run whose environment hangs, and the run resumes as if nothing had happened."""

import os
import signal

import hanging  # noqa: F401 (registers the bare id)
import kills
import psutil
import pytest
import torch

from crossmimic.algorithms.ddpg.train import train_expert
from crossmimic.cli.main import main
from crossmimic.training import stopping
from crossmimic.training.folder import Run

TINY = {"steps": 120, "width": 8, "update_from": 40, "eval_every": 40, "eval_episodes": 1}


def train_until_hung(env, run, hang):
    os.environ["HANG"], stopping._PATIENCE = hang, 0.2
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in TINY.items()]
    raise SystemExit(main(["train-expert", "--env", env, "--out", str(run), *flags]))


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return train_expert("Hanging-v0", tmp_path_factory.mktemp("runs") / "run", **TINY)


@pytest.mark.parametrize(
    ("env", "hang", "number"),
    [
        ("Hanging-v0", "step,training,also in close", signal.SIGINT),
        ("Hanging-v0", "reset,scoring,plain", signal.SIGTERM),
        ("Hanging-v0", "step,training,native", signal.SIGTERM),
        ("hanging:Hanging-v0", "step,scoring,plain", signal.SIGINT),
        pytest.param(
            "hanging:Hanging-v0", "step,training,native", signal.SIGTERM, marks=pytest.mark.slow
        ),
    ],
)
def test_a_signal_ends_the_wait(cli, unbroken, tmp_path, env, hang, number):
    run, hung = tmp_path / "run", tmp_path / "hung"
    process = kills.fresh_processes().Process(
        target=train_until_hung, args=[env, run, f"{hang},{hung}"]
    )
    process.start()
    try:
        kills.wait_until(hung.exists, process)
        children = psutil.Process(process.pid).children()
        workers = [each for each in children if "popen_loky" in " ".join(each.cmdline())]
        os.kill(process.pid, number)
        process.join(60)
    finally:
        process.kill()
    assert process.exitcode == 128 + number
    assert bool(workers) == (":" in env) and not psutil.wait_procs(workers, 10)[1]

    stopped = Run.open(run)
    assert stopped.tensors("checkpoint")["steps"] >= 40
    stopped.config.settings["background"] = False
    stopped.save_config()
    cli("resume", run)
    torch.testing.assert_close(kills.weights(run), kills.weights(unbroken), rtol=0, atol=0)
    assert [row["step"] for row in stopped.metrics()] == [40, 80, 120]


def test_a_signal_waits_for_work_that_is_not_interruptible():
    before = signal.getsignal(signal.SIGINT)
    with stopping.deferred_signals(pytest.fail) as stop:
        signal.raise_signal(signal.SIGINT)
        assert stopping.interruptible(lambda: "an episode") == "an episode"
    assert isinstance(stop.exception(), KeyboardInterrupt)
    assert signal.getsignal(signal.SIGINT) is before
