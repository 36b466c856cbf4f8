"""Every command has its help, and an export replaces no file but the run's own."""

import inspect
import shutil

import onnx
import pytest

from crossmimic.cli import commands
from crossmimic.cli.main import main

COMMANDS = [
    name.replace("_", "-")
    for name, each in inspect.getmembers(commands, inspect.isfunction)
    if each.__module__ == commands.__name__ and not name.startswith("_")
]


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_is_printed(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([*command.split(), "--help"])
    printed = capsys.readouterr().out
    assert printed.startswith(f"usage: crossmimic {command}") and "%%" not in printed


def test_an_export_replaces_only_the_runs_own(cli, finished_run, tmp_path):
    run, other = shutil.copytree(finished_run, tmp_path / "run"), tmp_path / "other.onnx"
    for file in (run / "policy.onnx", other):
        file.write_text("earlier")
    assert "exists" in cli("export", run, "--out", other, code=2).err
    cli("export", run)
    assert other.read_text() == "earlier"
    assert onnx.load(run / "policy.onnx").graph.output[0].name == "actions"
