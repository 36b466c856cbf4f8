"""The real-robot network, from recordings to joint commands."""

import shutil
import signal

import lab
import numpy as np
import pytest
import safetensors.torch
import torch
from huggingface_hub import hf_hub_download
from matplotlib.cbook import get_sample_data
from PIL import Image

import crossmimic
from crossmimic.algorithms.egobridge.config import resolve
from crossmimic.algorithms.egobridge.learner import CotrainLearner
from crossmimic.algorithms.egobridge.preparation import prepare
from crossmimic.algorithms.egobridge.train import open_all
from crossmimic.core.chunk_settings import ChunkSettings
from crossmimic.core.pictures import fit
from crossmimic.models.augmentation import recoloured
from crossmimic.models.resnet import ResNet
from crossmimic.models.transformer import TransformerEncoder
from crossmimic.training.folder import Run


@pytest.fixture
def train(recordings, tmp_path):
    def run(name="run", folder=recordings, **settings):
        paths = {"source": folder / "person", "mapping": folder / "mapping.toml"}
        return crossmimic.cotrain(
            folder / "robot", tmp_path / name, **paths | {"preset": "smoke"} | settings
        )

    return run


@pytest.fixture
def prepared(recordings):
    def of(preset="smoke", **overrides):
        opened = open_all(
            [recordings / "robot"], [recordings / "person"], recordings / "mapping.toml"
        )
        return prepare(
            *opened, resolve("egobridge", preset, {"policy": "transformer", **overrides})
        )

    return of


def weights(run):
    return safetensors.torch.load_file(run / "policy.safetensors")


@pytest.mark.slow
def test_the_policy_sends_both_grippers_to_balls_that_it_has_not_seen(train, tmp_path):
    lab.write_aloha(tmp_path / "robot", 100, 6)
    lab.write_egodex(tmp_path / "person", 10, 6)
    mapping = lab.write_mapping(tmp_path)
    mapping.write_text(mapping.read_text() + "wrists = []\n")
    options = {"steps": 400, "batch": 32, "width": 32, "horizon": 4, "seconds": 0.16}
    run = train(
        folder=tmp_path,
        **options,
        eval_every=400,
        learning_rate=3e-3,
        optimizer="soap",
        warmup_steps=20,
    )

    own, still = Run.open(run).metrics()[-1]["held_out"]["right position, mm"]
    assert own < still / 2 and 10 < still < 100
    policy, misses, ways = crossmimic.load_policy(run), [], []
    for done in (lab.reach(seed, 6) for seed in range(500, 520)):
        chunk = policy.plan({"cam_high": done.frames[0], "qpos": [*lab.READY, 1, *lab.READY, 1]})
        for side, joints in (("left", chunk[:, :6]), ("right", chunk[:, 7:13])):
            start, goal, reached = lab.gripper([*done.joints[side][[0, 4]], joints[4]])[:, :3, 3]
            misses.append(np.linalg.norm(reached - goal)), ways.append(np.linalg.norm(start - goal))
    assert np.mean(misses) < np.mean(ways) / 2


def test_a_person_trains_position_and_the_shared_stem_only(prepared):
    learner = prepared().learner
    learner.losses(learner.sample(), align=False)["source"].backward()
    encoder, names = learner.policy.encoder, learner.policy.bodies[0].action_names
    taught = [
        n for n, row in zip(names, learner.policy.head.exit.weight.grad, strict=True) if row.any()
    ]
    assert taught == [f"{side}.{axis}" for side in lab.SIDES for axis in "xyz"]
    assert (
        encoder.head.resnet.conv1.weight.grad.any() and encoder.states["1"].entry.weight.grad.any()
    )
    robots_own = [*encoder.wrists.parameters(), *encoder.states["0"].parameters()]
    assert all(each.grad is None or not each.grad.any() for each in robots_own)


@pytest.mark.parametrize(("knee", "l1"), [(0, 3), (1, 2.5), (4, 9 / 8)])
def test_the_loss_is_smooth_l1_and_half_the_angles_squared_error(prepared, monkeypatch, knee, l1):
    learner = prepared(smooth_below=knee).learner
    head, errors = learner.policy.head, type(learner.policy.head).errors

    def off_by_three(features, chunks):
        monkeypatch.setattr(head, "sample", lambda *_: chunks + 3)
        return errors(head, features, chunks)

    monkeypatch.setattr(head, "errors", off_by_three)
    losses = learner.losses(learner.sample(), align=False)
    assert (losses["target"].item(), losses["source"].item()) == pytest.approx((l1 + 9 / 2, l1))


def test_of_an_arm_only_the_position_is_relative(prepared):
    policy = prepared().learner.policy
    normalizer, body = policy.normalizers[0], policy.bodies[0]
    chunk, state = torch.zeros(1, 1, len(body.action_names)), torch.zeros(1, len(body.state_names))
    moves = (normalizer.actions(chunk, state) != normalizer.actions(chunk, state + 1))[0, 0]
    relative = [name for name, moved in zip(body.action_names, moves, strict=True) if moved]
    assert relative == [f"{side}.{axis}" for side in lab.SIDES for axis in "xyz"]


@pytest.mark.slow
def test_the_paper_preset_has_the_papers_sizes_and_takes_a_step(prepared):
    learner = prepared("paper", stem_weights="none", batch=2).learner
    policy = learner.policy
    assert (len(policy.encoder.trunk), len(policy.head.blocks)) == (16, 8)
    assert policy.encoder.head.stem.places.shape == (7 * 7, 256)
    assert policy.head.steps.shape == (100, 256) and policy.head.exit.out_features == 14
    assert np.isfinite([*learner.update(0).values()]).all()


def test_recolouring_keeps_each_surface_whole_and_light_above_dark():
    torch.manual_seed(0)
    pictures = torch.tensor([[40.0, 40, 200, 200]])[..., None].expand(1000, 1, 4, 3)
    changed = recoloured(pictures, 0.8)
    dark, also_dark, light, also_light = changed[:, 0].unbind(1)
    assert torch.allclose(dark, also_dark) and torch.allclose(light, also_light)
    assert changed.min() >= 0 and changed.max() <= 255
    assert (dark == 40).all(1).float().mean() == pytest.approx(0.2, abs=0.04)
    assert (dark.mean(1) < light.mean(1)).all()
    assert light.mean(1).median() == pytest.approx(200, abs=1) and light.std(1).max() > 50


@pytest.mark.parametrize("training", [True, False])
def test_only_wrists_are_recoloured_and_only_in_training(training):
    torch.manual_seed(0)
    network = ChunkSettings(policy="transformer", size=32, stages=1, recolour_wrists=1)
    encoder, seen = TransformerEncoder([1], 1, network).train(training), []
    for stem in (encoder.head, *encoder.wrists):
        stem.resnet.register_forward_pre_hook(lambda _, given: seen.append(given[0]))
    red = torch.tensor([200, 30, 30], dtype=torch.uint8).expand(50, 32, 32, 3)
    encoder(red, red[:, None], {0: torch.zeros(50, 1)})
    assert [bool((each.argmax(-1) == 0).all()) for each in seen] == [True, not training]


def test_a_persons_state_is_read_as_the_robots_own(prepared):
    ready = prepared(share_state=True)
    policy, batch = ready.learner.policy, ready.learner.sample()[1]
    assert [*policy.encoder.states] == ["0"]
    person, robot = (policy.normal_states({body: batch.state})[body] for body in (1, 0))
    assert person.equal(robot) and person.any()
    policy.features(batch.frames, batch.wrists, {1: batch.state}).square().mean().backward()
    assert policy.encoder.states["0"].entry.weight.grad.any()


def test_some_training_samples_go_without_the_wrists():
    torch.manual_seed(0)
    network = ChunkSettings(policy="transformer", size=32, stages=1, wrist_dropout=0.25)
    encoder = TransformerEncoder([1], 1, network)
    for training, share in ((True, 0.25), (False, 0)):
        wrists = (255 * torch.rand(200, 1, 32, 32, 3)).requires_grad_()
        encoder.train(training)(wrists[:, 0].detach(), wrists, {0: torch.zeros(200, 1)})[
            :, 0
        ].sum().backward()
        assert (~wrists.grad.flatten(1).any(1)).float().mean() == pytest.approx(share, abs=0.07)


def test_with_imagenet_weights_the_stem_recognises_a_uniform():
    resnet = ResNet(4, torch.nn.BatchNorm2d).eval()
    try:
        resnet.load_weights("imagenet")
    except crossmimic.UserError:
        pytest.skip("Hugging Face cannot be reached")
    file = hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    stored, portrait = safetensors.torch.load_file(file), get_sample_data("grace_hopper.jpg", False)
    features = resnet(torch.tensor(fit(np.array(Image.open(portrait)), 224))[None]).mean((2, 3))
    military_uniform = 652
    assert (
        military_uniform in (stored["fc.weight"] @ features[0] + stored["fc.bias"]).topk(3).indices
    )


def test_a_frozen_stem_stays_as_it_was_loaded(train, tmp_path):
    stem = ResNet(1, torch.nn.BatchNorm2d).state_dict()
    safetensors.torch.save_file(stem, tmp_path / "stem.safetensors")
    learned = weights(train(stem_weights=str(tmp_path / "stem.safetensors")))
    for camera in ("head", "wrists.1"):
        torch.testing.assert_close(
            {key: learned[f"encoder.{camera}.resnet.{key}"] for key in stem}, dict(stem)
        )
    with pytest.raises(crossmimic.UserError, match="does not hold"):
        train("other", stem_weights="missing.safetensors")


def test_fine_tuning_starts_from_the_earlier_policy(train, arms_run, tmp_path):
    still = {"init": arms_run, "steps": 1, "learning_rate": 1e-12, "tune_stem": False}
    before, after = weights(arms_run), weights(train(source=None, **still))
    for key in (key for key in after if "bounds" not in key):
        torch.testing.assert_close(after[key], before[key])

    other = lab.write_egoverse(tmp_path / "eva", "eva_bimanual")
    moved = weights(crossmimic.cotrain(other, tmp_path / "moved", preset="smoke", **still))
    torch.testing.assert_close(moved["encoder.context"], before["encoder.context"])
    assert not torch.equal(
        moved["stored_units.0.action_scale"], before["stored_units.0.action_scale"]
    )
    with pytest.raises(crossmimic.UserError, match="Leave out --width"):
        train("wider", init=arms_run, width=32)


def test_an_interrupted_run_resumes_to_the_same_weights(
    train, arms_run, cli, monkeypatch, tmp_path
):
    update = CotrainLearner.update

    def interrupted(self, step):
        if step == 12:
            signal.raise_signal(signal.SIGINT)
        return update(self, step)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(CotrainLearner, "update", interrupted)
        train(method="egobridge")
    assert "holding still" in cli("resume", tmp_path / "run").out
    torch.testing.assert_close(weights(tmp_path / "run"), weights(arms_run), rtol=0, atol=0)
    assert "right orientation, degrees" in (arms_run / "report.html").read_text()


def test_a_policy_needs_neither_its_data_nor_its_urdf(train, recordings, tmp_path):
    folder = shutil.copytree(recordings, tmp_path / "lab")
    run = train(folder=folder, steps=1)
    given = {
        key: each[0]
        for key, each in crossmimic.open_dataset(folder / "robot")[0].observations.items()
    }
    shutil.rmtree(folder)
    policy = crossmimic.load_policy(run)
    assert policy.act(given).shape == (14,)
    # A camera that has been moved since is told with the observation.
    pose, usual = lab.pose(lab.CAMERAS["left"]), policy.plan(given)
    for shift, is_same in ((0, True), (0.1, False)):
        told = policy.plan(given | {"observation.left.camera_pose": pose + shift * np.eye(7)[2]})
        assert np.allclose(told, usual, atol=1e-4) == is_same


def test_hands_and_joints_without_a_mapping_get_the_way_out(train):
    with pytest.raises(crossmimic.UserError, match="describe the robot's arm in a --mapping"):
        train(mapping=None)


def test_an_arm_that_starts_outside_the_demonstrations_does_not_jump(arms_run):
    policy, far = crossmimic.load_policy(arms_run), np.array([0.3, *lab.READY[1:] + 0.2])
    given = dict.fromkeys(policy.spec.inputs.cameras, lab.reach(0, 2).frames[0])
    first = policy.act(given | {"qpos": [*far, 1, *far, 1]})
    here, there = lab.gripper([far, first[:6]])[:, :3, 3]
    assert np.linalg.norm(there - here) < 0.08


def test_the_wrists_are_dropped_only_where_there_is_a_source():
    alone, taught = (
        resolve(method, "fast", {"policy": "transformer"}) for method in ("target-only", "cotrain")
    )
    assert alone.wrist_dropout == 0 < taught.wrist_dropout
    assert alone.recolour_wrists == taught.recolour_wrists > 0
