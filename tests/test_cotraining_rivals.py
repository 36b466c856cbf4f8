"""EgoMimic, MimicPlay and ATM."""

import shutil

import h5py
import lab
import numpy as np
import pytest
import scipy.ndimage
import scipy.special
import scipy.stats
import torch

import crossmimic
from crossmimic.algorithms.egobridge.baselines.mimicplay import Planner
from crossmimic.algorithms.egobridge.config import resolve
from crossmimic.algorithms.egobridge.preparation import prepare
from crossmimic.algorithms.egobridge.train import open_all
from crossmimic.core.errors import UserError
from crossmimic.data.tracks import GRID, follow_grid

RIVALS = "egomimic", "mimicplay", "atm"
RED = torch.tensor([255, 0, 0], dtype=torch.uint8)


def prepared(folder, method, sources=("person",), **overrides):
    opened = open_all([folder / "robot"], [folder / s for s in sources], folder / "mapping.toml")
    return prepare(*opened, resolve(method, "smoke", {"held_out": 0, **overrides}))


def first_sample(windows):
    return windows.take(torch.tensor([0]))


def changed_by(learner, step):
    """The names of the policy's parts that an update moves."""
    before = {name: each.clone() for name, each in learner.policy.named_parameters()}
    learner.update(step)
    after = learner.policy.named_parameters()
    return {name.split(".")[0] for name, each in after if not each.equal(before[name])}


@pytest.mark.parametrize(
    ("method", "first", "second"),
    [
        ("egomimic", {"encoder", "head", "joint_head"}, {"encoder", "head", "joint_head"}),
        ("mimicplay", {"planner"}, {"encoder", "head"}),
        ("atm", {"encoder", "track_head"}, {"head"}),
    ],
)
def test_each_stage_trains_its_own_parts(recordings, method, first, second):
    learner = prepared(recordings, method).learner
    assert (changed_by(learner, 9), changed_by(learner, 10)) == (first, second)


@pytest.mark.parametrize("method", ["mimicplay", "atm"])
def test_a_second_stage_draws_the_robot_alone_and_warms_up_anew(recordings, method):
    ready = prepared(recordings, method)
    assert "source_loss" not in ready.learner.update(10)
    assert ready.settings.learning_rate_at(10) == ready.settings.learning_rate_at(0)


@pytest.mark.parametrize("method", RIVALS)
def test_a_rival_trains_on_a_labs_files_and_its_stored_policy_acts(recordings, tmp_path, method):
    paths = {"source": recordings / "person", "mapping": recordings / "mapping.toml"}
    run = crossmimic.cotrain(
        recordings / "robot", tmp_path / "run", **paths, method=method, preset="smoke", steps=4
    )
    policy, ready = crossmimic.load_policy(run), [*lab.READY, 1] * 2
    frames = dict.fromkeys(policy.spec.inputs.cameras, lab.reach(0, 2).frames[0])
    assert policy.act({**frames, "qpos": ready})[:6] == pytest.approx(lab.READY, abs=0.3)
    with pytest.raises(UserError, match=f"--method {method}"):
        crossmimic.cotrain(recordings / "robot", tmp_path / "next", **paths, init=run)


def test_egomimic_hides_the_simulated_arm_and_hand(drawer_data):
    arm, hand = drawer_data["drawer"], drawer_data["drawer-hand"]
    opened = open_all([arm], [hand], arm / "mapping.toml")
    plain, masked = (
        prepare(*opened, resolve(method, "smoke", {"policy": "transformer", "size": 96})).datasets
        for method in ("cotrain", "egomimic")
    )
    for body, shown, hidden in zip(("arm", "hand"), plain, masked, strict=True):
        before, masks = (each.take(each.spread(10)) for each in (shown, hidden))
        tracked = before.state.isfinite().all(1)
        frames, after = before.frames[tracked], masks.frames[tracked]
        red, green, blue = frames.int().unbind(-1)
        on_body = (
            blue > 2 * red + 20 if body == "arm" else (red > 190) & (green > 100) & (blue < 150)
        )
        line, black = (after == RED).all(-1), (after == 0).all(-1)
        assert on_body.sum() > 100 and (line | black)[on_body].float().mean() > 0.7
        assert 0 < line.float().mean() < black.float().mean() < 0.2
        assert after[~line & ~black].equal(frames[~line & ~black])


@pytest.mark.slow
def test_egomimic_is_deployed_on_the_pictures_that_it_learned_from(recordings, tmp_path):
    folder = shutil.copytree(recordings, tmp_path / "lab")
    for file in (folder / "robot").iterdir():
        with h5py.File(file, "a") as episode:
            masks = episode["observations/images/cam_low"]
            masks[:], masks[:, : lab.HEIGHT // 4] = 0, 255
    with (folder / "mapping.toml").open("a") as mapping:
        mapping.write('head = "cam_high"\nmask = "cam_low"\n')
    ready = prepared(folder, "egomimic")
    policy, sample = ready.learner.policy, first_sample(ready.datasets[0])
    black = (sample.frames[0] == 0).all(-1)
    assert black[:8].float().mean() > 0.9 and not black[8:].any()
    joints = lab.reach(0, 20).joints["right"]
    assert sample.labels[0, 0, 7:13] == pytest.approx(joints[0], abs=1e-6)

    episode, shown = crossmimic.open_dataset(folder / "robot")[0], []
    policy.encoder.register_forward_pre_hook(lambda _, given: shown.append(given[0]))
    observation = {key: each[0] for key, each in episode.observations.items()}
    policy.plan(observation)
    assert shown[0].equal(sample.frames)
    del observation["cam_low"]
    with pytest.raises(UserError, match="lacks cam_low"):
        policy.plan(observation)


def test_egomimic_names_what_a_dataset_lacks(recordings, pusht_data, tmp_path):
    folder = shutil.copytree(recordings, tmp_path / "lab")
    mapping = folder / "mapping.toml"
    mapping.write_text(mapping.read_text().replace("intrinsics", "# intrinsics"))
    with pytest.raises(UserError, match=r"robot does not say .* Set `intrinsics`"):
        prepared(folder, "egomimic")
    target, source = pusht_data["pusht"], pusht_data["pusht-circle"]
    with pytest.raises(UserError, match="hands or grippers"):
        crossmimic.cotrain(target, tmp_path / "run", source=source, method="egomimic")
    with pytest.raises(UserError, match="Leave out --policy"):
        resolve("atm", "fast", {"policy": "unet"})


def test_the_planners_loss_is_a_mixtures_over_the_known_numbers():
    torch.manual_seed(0)
    network = resolve("mimicplay", "smoke", {"horizon": 4})
    planner, plan, path = Planner(3, network), torch.randn(1, 2, 16), torch.randn(1, 4, 3)
    known = torch.arange(12).view(1, 4, 3) < 9
    with torch.no_grad():
        hidden = planner.mixture(plan.flatten())
        fits = [
            scipy.stats.multivariate_normal(
                out[:9], (np.logaddexp(0, out[12:21]) + 1e-4) ** 2
            ).logpdf(path.flatten()[:9].numpy())
            for out in (mode(hidden).numpy() for mode in planner.modes)
        ]
        expected = -scipy.special.logsumexp(fits, b=planner.weights(hidden).softmax(0).numpy())
        assert planner.negative_log_likelihood(plan, path, known).item() == pytest.approx(
            expected, rel=1e-4
        )


def test_flow_follows_a_picture_that_slides():
    noise = scipy.ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(96, 130)), 2)
    picture = np.repeat((128 + 300 * noise).clip(0, 255).astype(np.uint8)[..., None], 3, 2)
    tracks = np.array([*follow_grid((picture[:, 30 - t : 126 - t] for t in range(24)), 20)])
    assert tracks.shape == (24, 10, 36, 2)
    moves = 96 * (tracks - GRID)[:, :, GRID[:, 0] < 0.7]
    assert np.abs(moves[:4, ..., 0] - np.arange(2, 21, 2)[:, None]).max() < 1
    assert np.abs(moves[:4, ..., 1]).max() < 1
    assert np.isfinite(tracks[:, :, 0, 0]).sum(1).tolist() == [
        min(t // 2, 10) for t in range(23, -1, -1)
    ]


def test_stored_tracks_are_read_in_pixels(tmp_path):
    moved = np.tile(GRID * [lab.WIDTH, lab.HEIGHT] + [lab.WIDTH / 10, 0], (8, 10, 1, 1))
    columns = {"action": np.zeros((8, 2)), "tracks": moved.reshape(8, -1)}
    lab.write_lerobot_v2(tmp_path / "robot", lambda _: columns)
    (tmp_path / "mapping.toml").write_text('["robot"]\ntracks = "tracks"')
    labels = first_sample(prepared(tmp_path, "atm", ()).datasets[0]).labels
    assert torch.allclose(labels, torch.tensor([1.0, 0]).expand(1, 10, 36, 2), atol=1e-5)
    (tmp_path / "mapping.toml").write_text('["robot"]\ntracks = "action"')
    with pytest.raises(UserError, match="action has 2 numbers a step"):
        prepared(tmp_path, "atm", ())
