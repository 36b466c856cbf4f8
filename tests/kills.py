"""Kill runs at random moments, and resume them. The tests take a few kills; scripts/ takes 50."""

import multiprocessing
import time

import safetensors.torch

from crossmimic.cli.main import main


def fresh_processes():
    """Each is forked from one that has only imported, which saves seconds."""
    context = multiprocessing.get_context("forkserver")
    scipy = "scipy.linalg", "scipy.ndimage", "scipy.spatial"
    context.set_forkserver_preload(["torch._dynamo", "matplotlib.figure", "numba", *scipy])
    return context


def _command(arguments):
    raise SystemExit(main(arguments))


def start(*arguments):
    process = fresh_processes().Process(target=_command, args=[[*map(str, arguments)]])
    process.start()
    return process


def wait_until(condition, process):
    while process.is_alive() and not condition():
        time.sleep(0.001)


def _drafts(run, process):
    return [*run.glob(f".{process.pid}.draft.*.safetensors")]


def train_with_kills(command, run, random, kills, longest):
    """Each life lasts up to `longest` seconds past its first write. Every other ends in a save.

    Returns, for each kill, whether it left a half-written file.
    """

    def go_on():
        began = (run / "config.json").exists()
        return start("resume", run) if began else start(*command, "--out", run)

    in_a_save = []
    for kill in range(kills):
        process = go_on()
        wait_until(lambda it=process: _drafts(run, it), process)
        time.sleep(random.uniform(0, longest))
        if kill % 2:
            wait_until(lambda it=process: _drafts(run, it), process)
        process.kill()
        process.join()
        assert process.exitcode == -9, "The run ended before it was killed."
        in_a_save.append(bool(_drafts(run, process)))
    process = go_on()
    process.join()
    assert process.exitcode == 0
    return in_a_save


def weights(run):
    return safetensors.torch.load_file(run / "policy.safetensors")
