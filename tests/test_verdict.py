"""`eval --data`, and the verdict at the end of `cotrain`."""

import json
import shutil
from pathlib import Path

import lab
import numpy as np
import pytest

import crossmimic
from crossmimic.algorithms.egobridge.scoring.judging import evaluate_on_data
from crossmimic.models.chunk_policy import ChunkPolicy
from crossmimic.report.page import write_report
from crossmimic.training.folder import Run

RELEASED = Path(__file__).parent / "released/1"
CAMERA, STATE = "observation.images.top", "observation.state"
SMALL = {"preset": "smoke", "steps": 2, "size": 32, "horizon": 4, "executed": 2, "held_out": 0.25}
SMALL |= {"policy": "keypoints"}


def ramp(index):
    """The command leads the joint by a step of 0.01, and the wheel's is a velocity."""
    steps = np.arange(24)
    joint, speed = 1 + index / 7 + 0.01 * steps, 0.3 * np.cos(steps / 3 + index)
    wheel = 5 + np.cumsum([0, *speed[:-1]]) / 30
    return {STATE: np.c_[joint, wheel], "action": np.c_[joint + 0.01, speed]}


def write(folder, columns=ramp, episodes=4):
    names = dict.fromkeys((STATE, "action"), ("joint", "wheel"))
    return lab.write_lerobot_v2(folder, columns, episodes=episodes, names=names)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write(tmp_path_factory.mktemp("verdict") / "data")


@pytest.fixture(scope="module")
def run(data):
    return crossmimic.cotrain(data, data.parent / "run", **SMALL)


@pytest.fixture
def planning(monkeypatch):
    """Puts a function of the observation in the network's place."""
    return lambda plan: monkeypatch.setattr(ChunkPolicy, "plan", lambda _, given: plan(given))


def test_holding_still_is_the_state_for_a_position_and_zero_for_a_velocity(cli, run, data):
    found = json.loads(cli("eval", run, "--data", data, "--json").out)
    joint, wheel = found["errors"].values()
    speeds = np.lib.stride_tricks.sliding_window_view(ramp(3)["action"][:, 1], 4)[:20]
    assert (len(found["episodes"]), found["trained_on"], found["windows"]) == (1, 3, 20)
    assert joint["holding_still"] == pytest.approx(np.mean([0.01, 0.02, 0.03, 0.04]), abs=1e-5)
    assert wheel["holding_still"] == pytest.approx(abs(speeds).mean(), abs=1e-5)
    assert joint["nearest_change"] == pytest.approx(0, abs=1e-5)


def test_the_curve_does_not_give_holding_still_the_first_action(run):
    leads = [0.01 * (ahead + 1) for step in range(24) for ahead in range(min(4, 24 - step))]
    _, still = Run.open(run).metrics()[-1]["held_out"]["joint"]
    assert still == pytest.approx(np.mean(leads), abs=1e-5)


def test_a_blind_policy_is_told_so(cli, run, data, planning):
    planning(lambda _: np.full((4, 2), 9, np.float32))
    printed = cli("eval", run, "--data", data).out
    assert "beats no blind guess" in printed and "ignores its pictures" in printed


def test_a_policy_that_reads_the_answer_from_its_picture_wins(run, tmp_path, planning):
    new = write(tmp_path / "new", lambda index: ramp(index + 10), 2)
    answers = {
        each.observations[CAMERA][0].tobytes(): each for each in crossmimic.open_dataset(new)
    }
    firsts = np.array([each.observations[CAMERA][0] for each in answers.values()], int)

    def plan(given):
        assert given["prompt"] == "Reach." and "action" not in given
        episode = [*answers.values()][abs(firsts - given[CAMERA]).sum((1, 2, 3)).argmin()]
        step = abs(episode.observations[STATE] - given[STATE]).sum(1).argmin()
        return episode.actions[np.minimum(step + np.arange(4), 23)]

    planning(plan)
    verdict = evaluate_on_data(run, new)
    assert verdict.ratio == 0 and verdict.beats_blind_guesses and verdict.uses_pictures


def test_refused_observations_are_counted_and_named(run, data, planning):
    def plan(given):
        if given[STATE][0] < ramp(3)[STATE][3, 0] - 1e-4:
            raise crossmimic.UserError("The joint is too low.")
        return np.zeros((4, 2), np.float32)

    planning(plan)
    verdict = evaluate_on_data(run, data)
    assert verdict.refusals == {"The joint is too low.": 3} and verdict.windows == 17
    assert "The joint is too low." in str(verdict)


@pytest.mark.parametrize("kept_a_list", [True, False])
def test_trained_episodes_are_known_wherever_they_go(cli, run, data, tmp_path, kept_a_list):
    run = Run.open(shutil.copytree(run, tmp_path / "run"))
    run.config.target = [str(tmp_path / "gone")]
    run.save_config()
    if not kept_a_list:
        (run.path / "history.safetensors").unlink()
    cli("convert", data, "--out", tmp_path / "converted")
    assert evaluate_on_data(run.path, tmp_path / "converted").trained_on == 3
    part = write(tmp_path / "part", episodes=2)
    assert "trained on" in cli("eval", run.path, "--data", part, code=2).err
    verdict = evaluate_on_data(run.path, write(tmp_path / "one", lambda _: ramp(1.5), 1))
    assert (verdict.trained_on, verdict.windows) == (0, 20)
    assert ("no proof" in str(verdict)) != kept_a_list


def test_a_fine_tuned_run_knows_the_episodes_of_its_start(run, data, tmp_path):
    other = write(tmp_path / "other", lambda index: ramp(index + 0.5), 2)
    tuned = crossmimic.cotrain(other, tmp_path / "run", init=run, **SMALL)
    assert evaluate_on_data(tuned, data).trained_on == 3


def test_episodes_with_the_same_motion_are_told_apart_by_their_pictures(cli, tmp_path):
    same = write(tmp_path / "data", lambda _: ramp(0), 2)
    flags = "--preset", "smoke", "--steps", 2, "--size", 32, "--out", tmp_path / "run"
    assert "blind guess" in cli("cotrain", "--target", same, *flags).out
    assert evaluate_on_data(tmp_path / "run", same).trained_on == 1


def test_arms_are_scored_in_millimetres_under_the_runs_own_mapping(arms_run, recordings, tmp_path):
    verdict = evaluate_on_data(arms_run, shutil.copytree(recordings / "robot", tmp_path / "copy"))
    places = lab.gripper(lab.reach(2, 20).joints["right"])[:, :3, 3]
    # The episode is shorter than a window, which therefore starts with it.
    way = np.linalg.norm(places[: round(50 * verdict.seconds)] - places[0], axis=1).mean()
    assert (verdict.trained_on, verdict.windows) == (2, 1)
    assert verdict.errors["right position, mm"]["holding_still"] == pytest.approx(1000 * way, 1e-3)


def test_what_does_not_fit_is_refused(cli, run, data, finished_run, recordings, tmp_path):
    (taken := tmp_path / "taken.png").write_text("mine")
    for arguments, cause in (
        ((finished_run, "--data", data), "run of cotrain"),
        ((run, "--data", recordings / "robot"), "same robot"),
        ((run, "--data", data, "--env", "pusht"), "--env is for"),
        ((run, "--data", data, "--out", taken), "exists"),
        ((run,), "--data"),
    ):
        assert cause in cli("eval", *arguments, code=2).err


def test_the_report_opens_with_the_verdict_and_an_older_run_still_has_one(run, tmp_path):
    page = write_report(Run.open(shutil.copytree(run, tmp_path / "new"))).read_text()
    assert page.index("blind guess") < page.index("Planned against recorded") < page.index("Curves")
    old = shutil.copytree(RELEASED / "transformer", tmp_path / "old")
    assert "<td>7.012</td>" in write_report(Run.open(old)).read_text()


def test_a_released_run_is_scored_on_the_episodes_that_it_held_out(monkeypatch, planning):
    rig = crossmimic.load_policy(RELEASED / "transformer").rig
    planning(lambda _: np.tile(np.float32(rig.spec.rest), (rig.steps, 1)))
    monkeypatch.chdir(RELEASED)
    verdict = evaluate_on_data("transformer", "arm")
    last = crossmimic.open_dataset("arm").stored[-1]
    assert verdict.episodes == [last.name] and "nearest_state" in verdict.overall
