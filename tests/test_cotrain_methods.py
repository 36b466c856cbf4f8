"""How `cotrain` comes by its method, its network and its settings."""

import shutil
import subprocess
import sys
from pathlib import Path

import lab
import pytest
import safetensors.torch

import crossmimic
from crossmimic.algorithms.egobridge.config import (
    METHODS,
    CotrainSettings,
    Target,
    choose_network,
    resolve,
)
from crossmimic.algorithms.egobridge.preparation import prepare
from crossmimic.algorithms.egobridge.presets import ENSEMBLE
from crossmimic.algorithms.egobridge.train import open_all
from crossmimic.training.folder import Run
from crossmimic.training.migration.config import upgraded_config

EXAMPLE = Path(__file__).parents[1] / "examples" / "plugins" / "cotrain_method.py"
SMALL, WIDE = Target((96, 96), 1, False, 10), Target((90, 120), 1, False, 30)
WITHOUT_SIMULATORS = """
import sys
sys.modules.update(dict.fromkeys(["mujoco", "dm_control", "pymunk", "gymnasium_robotics", "cv2"]))
sys.path.append(sys.argv[1])

from crossmimic.algorithms.egobridge.config import METHODS
print([*METHODS][-1], "torch" in sys.modules)

import crossmimic
print(*(type(crossmimic.load_policy(run)).__name__ for run in sys.argv[2:]))
"""


def install_example(site):
    (info := site / "lookahead-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: lookahead\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(
        "[crossmimic.cotrain_methods]\nlookahead = cotrain_method:METHOD\n"
    )
    shutil.copy(EXAMPLE, site)


def test_a_packages_method_trains_and_loads_like_a_rival(pusht_data, tmp_path, monkeypatch):
    install_example(site := tmp_path / "site")
    options = {"source": pusht_data["pusht-circle"], "preset": "smoke", "steps": 2, "held_out": 0}
    runs = [tmp_path / "lookahead", tmp_path / "mimicplay"]
    with monkeypatch.context() as patch:
        patch.syspath_prepend(site)
        patch.setitem(vars(METHODS), "_entries", type(METHODS)._entries.func(METHODS))
        for run in runs:
            crossmimic.cotrain(pusht_data["pusht"], run, method=run.name, **options)

    assert Run.open(runs[0]).config.settings["alpha"] == 0.01
    assert Run.open(runs[0]).metrics()[-1]["lookahead_loss"] > 0
    assert "lookahead.weight" in safetensors.torch.load_file(runs[0] / "policy.safetensors")
    command = [sys.executable, "-c", WITHOUT_SIMULATORS, site, *runs]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed.split() == ["lookahead", "False", "LookaheadPolicy", "MimicPlayPolicy"]
    with pytest.raises(crossmimic.UserError, match="lookahead, which is not installed"):
        crossmimic.load_policy(runs[0])


@pytest.mark.parametrize(
    ("method", "preset", "given", "target", "network", "reason"),
    [
        ("egobridge", "fast", {}, SMALL, "keypoints", "96 by 96"),
        ("egobridge", "paper", {}, SMALL, "unet", "small and square"),
        ("egobridge", "fast", {}, WIDE, "ensemble", "120 by 90"),
        ("egobridge", "fast", {}, Target((96, 96), 2, False, 10), "ensemble", "2 cameras"),
        ("egobridge", "fast", {}, Target((96, 96), 1, True, 10), "transformer", "arms"),
        ("egobridge", "paper", {}, WIDE, "transformer", "paper's"),
        ("egobridge", "fast", {"tune_stem": True}, WIDE, "transformer", "--tune-stem"),
        ("egobridge-video", "fast", {}, WIDE, "transformer", "inferred"),
        ("egobridge", "fast", {"policy": "unet"}, WIDE, "unet", ""),
        ("atm", "fast", {}, SMALL, "transformer", ""),
    ],
)
def test_the_data_choose_the_network(method, preset, given, target, network, reason):
    said = choose_network(method, preset, given, target)[1]
    assert resolve(method, preset, given, target).policy == network
    assert reason in said and bool(said) == bool(reason)


@pytest.mark.parametrize("network", ["keypoints", "ensemble", "transformer"])
def test_chunks_last_as_long_at_any_rate_and_less_in_a_quick_task(network):
    def durations(fps, episode_seconds):
        target = Target((96, 96), 1, False, fps, episode_seconds)
        settings = resolve("target-only", "fast", {"policy": network}, target)
        return settings.seconds, settings.executed / fps

    chunk, executed = durations(10, 30)
    assert durations(50, 8) == (chunk, executed)
    assert durations(80, 1) == pytest.approx((chunk / 4, executed / 4))
    assert durations(0.5, 30) == (4, 2)


def test_an_arm_draws_its_chunks_from_less_noise_than_a_pusher():
    arm = Target((96, 96), 1, False, 30, action_dim=6)
    cool, hot = (resolve("target-only", "fast", {}, each).temperature for each in (arm, SMALL))
    assert cool < hot


def test_a_horizon_that_is_given_counts_the_targets_steps():
    assert resolve("target-only", "fast", {"horizon": 32}, SMALL).seconds == 0


@pytest.mark.parametrize(("steps", "kept"), [(60, 60), (300, 100)])
def test_the_ensemble_sees_every_picture_of_a_short_episode(tmp_path, steps, kept):
    joints = lab.reach(0, steps + 1).joints["right"]
    columns = {"observation.state": joints[:-1], "action": joints[1:]}
    lab.write_lerobot_v2(tmp_path / "data", lambda _: columns, episodes=1)
    settings = resolve("target-only", "smoke", {"policy": "ensemble", "held_out": 0})
    (samples,) = prepare(*open_all([tmp_path / "data"], [], None), settings).datasets
    (maps,) = samples.columns(samples.spread(steps), "maps")
    # The video begins with a few pictures that are alike.
    assert kept - 2 <= len(maps.unique(dim=0)) <= kept


@pytest.mark.report
@pytest.mark.parametrize(("given", "method"), [({}, "cotrain"), ({"alpha": 0.1}, "egobridge")])
def test_only_a_run_that_asks_is_aligned_and_each_follows_the_domains_distance(
    pusht_data, tmp_path, given, method
):
    options = {"source": pusht_data["pusht-circle"], "preset": "smoke", "held_out": 0, **given}
    run = Run.open(crossmimic.cotrain(pusht_data["pusht"], tmp_path / "run", **options))
    first, last = run.metrics()
    assert (run.config.method, "alignment_loss" in last) == (method, bool(given))
    assert first["domain_distance"] != last["domain_distance"]
    assert f"<b>{last['domain_distance']:.2f}</b>" in run.report_path.read_text()


def test_an_arm_with_guessed_labels_ends_on_its_own_episodes(pusht_data, tmp_path):
    arms = Target((96, 96), 1, True, 10)
    assert resolve("egobridge-video", "fast", {}, arms).sources_until < 1
    assert resolve("egobridge-video", "fast", {}, SMALL).sources_until == 1
    options = {"source": pusht_data["pusht-circle"], "preset": "smoke", "sources_until": 0.5}
    run = crossmimic.cotrain(pusht_data["pusht"], tmp_path / "run", held_out=0, **options)
    assert ["source_loss" in row for row in Run.open(run).metrics()] == [True, False]


def test_a_run_says_which_network_it_took(cli, pusht_data, tmp_path):
    flags = "--out", tmp_path / "run", "--preset", "smoke", "--steps", 1, "--held-out", 0
    said = cli("cotrain", "--target", pusht_data["pusht"], *flags).err
    assert "Network: keypoints, since" in said and "--policy overrides" in said


def test_the_data_change_the_preset_and_flags_change_both():
    chosen = resolve("cotrain", "fast", {}, WIDE)
    assert (chosen.size, chosen.executed, chosen.steps) == (120, 15, ENSEMBLE["steps"])
    asked = resolve("cotrain", "fast", {"size": 64, "executed": 2, "alignment": "mmd"}, WIDE)
    assert (asked.size, asked.executed, asked.alignment) == (64, 2, "mmd")


def test_stored_settings_keep_their_meaning():
    settings = {"alignment": "mmd", "discount": 0.2, "bandwidth": 2.0}
    upgraded = upgraded_config({"format_version": 1, "kind": "cotrain", "settings": settings})
    assert CotrainSettings.parse(upgraded["settings"]).pair_discount == 0.2
