"""Methods of `imitate` by name: from other packages, and with settings of earlier releases."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import crossmimic
from crossmimic.algorithms.eb_laifo.config import METHODS, resolve
from crossmimic.training.folder import Run

ROOT = Path(__file__).parents[1]


@pytest.fixture
def installed(tmp_path, monkeypatch):
    site = tmp_path / "site"
    (info := site / "mine-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: mine\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(
        "[crossmimic.imitate_methods]\n"
        "nearest = imitate_method:METHOD\n"
        "amiss = imitate_method:Slowness\n"
    )
    shutil.copy(ROOT / "examples/plugins/imitate_method.py", site)
    monkeypatch.syspath_prepend(site)
    # The registry looks for packages once in a process.
    vars(METHODS).pop("_entries", None)
    yield
    vars(METHODS).pop("_entries", None)


def test_a_method_from_another_package_trains_and_resumes(installed, smoke, cli, tmp_path):
    run = smoke(tmp_path / "run", steps=72, method="nearest", slowness_weight=2)
    cli("resume", run, "--steps", 96)
    assert Run.open(run).config.settings["slowness_weight"] == 2
    last = Run.open(run).metrics()[-1]
    assert last["step"] == 96
    assert min(last["centre_error"], last["slowness_loss"], last["effort"]) > 0
    assert "discriminator_loss" not in last


def test_a_methods_settings_are_its_own_and_are_checked(installed):
    with pytest.raises(crossmimic.UserError, match="slowness_weight is -1"):
        resolve("nearest", "fast", {"slowness_weight": -1})
    with pytest.raises(crossmimic.UserError, match="Unknown setting 'slowness_weight'"):
        resolve("eb-laifo", "fast", {"slowness_weight": 1})
    with pytest.raises(crossmimic.UserError, match=r"amiss must name a .*Method"):
        resolve("amiss", "fast", {})


def test_naming_the_methods_imports_no_torch():
    program = (
        "import sys; from crossmimic.algorithms.eb_laifo.config import METHODS, resolve;"
        "resolve('eb-laifo', 'fast', {}); print('patchail' in [*METHODS], 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "True False\n"


@pytest.mark.parametrize(
    ("chosen", "cause"),
    [
        ({"representation_loss": "torch.nn:Tanh"}, "not a subclass of RepresentationLoss"),
        (METHODS["disentangail"].defaults, "needs --prior-videos"),
    ],
)
def test_a_part_that_does_not_fit_leaves_no_run(smoke, tmp_path, chosen, cause):
    with pytest.raises(crossmimic.UserError, match=cause):
        smoke(tmp_path / "run", **chosen)
    assert not (tmp_path / "run").exists()


def test_a_released_run_keeps_its_own_settings_and_resumes(cli, tmp_path):
    run = shutil.copytree(ROOT / "tests/released/1/imitate", tmp_path / "run")
    config = json.loads((run / "config.json").read_text())
    config["settings"] |= {"teacher_share": 0.5, "horizon": 2, "noise_clip": 0.1}
    (run / "config.json").write_text(json.dumps(config))
    cli("resume", run, "--steps", 68)
    settings = Run.open(run).config.settings
    assert (settings["teacher_share"], settings["n_step"], settings["steps"]) == (0.5, 2, 68)
