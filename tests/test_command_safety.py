"""An export replaces no file but the run's own."""

import shutil

import onnx


def test_an_export_replaces_only_the_runs_own(cli, finished_run, tmp_path):
    run, other = shutil.copytree(finished_run, tmp_path / "run"), tmp_path / "other.onnx"
    for file in (run / "policy.onnx", other):
        file.write_text("earlier")
    assert "exists" in cli("export", run, "--out", other, code=2).err
    cli("export", run)
    assert other.read_text() == "earlier"
    assert onnx.load(run / "policy.onnx").graph.output[0].name == "actions"
