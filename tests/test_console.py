"""What a run says on stderr, and keeps off stdout."""

import json
import socket
import threading
from types import SimpleNamespace

import pytest

from crossmimic.deploy.server import open_server
from crossmimic.training import console
from crossmimic.training.rollout import Evaluation


@pytest.fixture
def time_left(monkeypatch):
    def after(total, marks):
        left = console.TimeLeft(total)
        for now, done in marks:
            monkeypatch.setattr(console, "time", SimpleNamespace(monotonic=lambda now=now: now))
            left.mark(done)
        return str(left)

    return after


def test_time_left_ignores_start_up_and_earlier_sittings(time_left):
    assert time_left(1000, [(500, 900)]) == ""
    assert time_left(1000, [(500, 900), (502, 901), (504, 902)]) == "0:03:16 left"


def test_time_left_forgets_the_quick_random_steps(time_left):
    marks = [(s, 1000 * s) for s in range(3)] + [(3 + s, 3000 + 10 * s) for s in range(11)]
    assert time_left(4000, marks) == "0:01:30 left"


def test_time_left_follows_a_machine_that_gets_busy(time_left):
    marks = [(s, 10 * s) for s in range(3600)] + [(3600 + s, 36_000 + s) for s in range(131)]
    assert time_left(36_730, marks) == "0:10:00 left"


def test_a_check_of_the_servers_port_leaves_no_traceback(finished_run, caplog):
    with open_server(finished_run, port=0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with socket.create_connection(server.socket.getsockname()) as probe:
            probe.sendall(b"hello\r\n\r\n")
            while probe.recv(4096):
                pass
    assert not caplog.records


def test_what_an_environment_prints_stays_out_of_the_json(cli, finished_run, monkeypatch):
    def evaluate(run):
        print("Welcome")
        return Evaluation([1.0, 3.0], None, refused=1)

    monkeypatch.setattr("crossmimic.training.evaluation.evaluate", evaluate)
    out, err = cli("eval", finished_run, "--json")
    assert json.loads(out).items() >= {"mean": 2, "refused": 1}.items() and err == "Welcome\n"
