"""Jobs in processes of their own: how they start, and how they end."""

import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import psutil
import pytest

from crossmimic import UserError
from crossmimic.experiments.pool import Pool
from crossmimic.training.stopping import deferred_signals

# As a user might write it, with no guard for `__main__`.
SCRIPT = """
import functools, pathlib, sys, test_pool
print("started", flush=True)
test_pool.Pool(1).run([functools.partial(test_pool.train, pathlib.Path(sys.argv[1]))], print)
"""


def train(folder):
    """Like a run, it takes a moment to save after a signal."""
    with deferred_signals(print) as stop:
        (folder / f"{os.getpid()}.pid").touch()
        while not stop.signal:
            time.sleep(0.01)
        time.sleep(0.3)
        (folder / "saved").touch()
    raise stop.exception()


def trainer(folder):
    while not (files := [*folder.glob("*.pid")]):
        time.sleep(0.01)
    return psutil.Process(int(files[0].stem))


def die_beside_a_run(folder):
    trainer(folder)
    os._exit(1)


def test_when_a_worker_dies_the_others_save_and_no_more_start(tmp_path):
    jobs = partial(train, tmp_path), partial(die_beside_a_run, tmp_path), (tmp_path / "late").touch
    with pytest.raises(UserError, match="worker process died"):
        Pool(2).run(jobs, pytest.fail)
    (pid,) = tmp_path.glob("*.pid")
    assert {*tmp_path.iterdir()} == {pid, tmp_path / "saved"}
    assert not psutil.pid_exists(int(pid.stem))


def test_a_killed_script_ran_once_and_its_worker_saves_and_ends(tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join([str(Path(__file__).parent), *sys.path])
    }
    command = [sys.executable, script, tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
        trainer(tmp_path)
        process.kill()
        # The worker shares the pipe, which therefore closes when it ends.
        assert process.communicate(timeout=60)[0] == b"started\n"
    assert (tmp_path / "saved").exists()
