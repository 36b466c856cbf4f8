"""The co-training learner, from files to a policy that acts."""

import csv
import dataclasses
import json
import shutil
import signal

import numpy as np
import pytest
import safetensors.torch
import torch
import zarr

import crossmimic
from crossmimic.algorithms.egobridge.config import METHODS, resolve
from crossmimic.algorithms.egobridge.learner import CotrainLearner
from crossmimic.algorithms.egobridge.preparation import prepare
from crossmimic.algorithms.egobridge.train import open_all
from crossmimic.core.types import Body, Episode
from crossmimic.data.chunks import ChunkBatch, ChunkDataset
from crossmimic.data.lerobot.writer import write_lerobot
from crossmimic.report.domains import compare_domains, distances
from crossmimic.training.folder import Run

ARM = Body("arm", ("x", "y", "grip"), ("x", "y"))
HAND = Body("hand", ("y", "x"), ("y", "x"))
WHITE, PURPLE = (255, 255, 255), (128, 0, 128)


def scene(goal, floor):
    frame = np.full((32, 32, 3), floor, np.uint8)
    x, y = np.round(goal).astype(int)
    frame[y - 2 : y + 2, x - 2 : x + 2] = 40, 220, 40
    return frame


def write_reaching(path, body, floor=WHITE, episodes=3, steps=6, unit=1.0, spoil=None):
    """Scripted: every action is the place of a green square, in `unit`s a pixel."""

    def episode(seed):
        random = np.random.default_rng(seed)
        goal = random.integers(8, 25, 2)
        named = {"x": goal[0] * unit, "y": goal[1] * unit}
        actions = np.tile([named.get(name, 0.5) for name in body.action_names], (steps, 1))
        if spoil is not None and seed == 1:
            actions[4, 0] = spoil
        observations = {
            "observation.image": np.stack([scene(goal, floor)] * steps),
            "observation.state": random.uniform(8, 24, (steps, len(body.state_names))) * unit,
        }
        return Episode(np.arange(steps) / 10, observations, actions)

    write_lerobot(path, map(episode, range(episodes)), fps=10, body=body, task="Reach.")
    return path


@pytest.fixture(scope="module")
def reaching(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reaching")
    return write_reaching(folder / "arm", ARM), write_reaching(folder / "hand", HAND, PURPLE)


@pytest.fixture
def train(reaching, tmp_path):
    def run(name="run", target=reaching[0], source=reaching[1], **settings):
        settings = {"preset": "smoke", "size": 32, "horizon": 4, "held_out": 0, **settings}
        return crossmimic.cotrain(target, tmp_path / name, source=source, **settings)

    return run


def weights(run):
    return safetensors.torch.load_file(run / "policy.safetensors")


def test_the_source_teaches_a_floor_that_the_target_never_saw(train, tmp_path):
    target = write_reaching(tmp_path / "arm", ARM, episodes=100, steps=4)
    # The hand has other units, another order of columns and no gripper.
    source = write_reaching(tmp_path / "hand", HAND, PURPLE, episodes=100, steps=4, unit=1000)
    options = {"steps": 500, "batch": 32, "width": 32, "warmup_steps": 20, "eval_every": 500}
    goals = np.random.default_rng(0).integers(8, 25, (30, 2))

    def error(run, floor):
        policy, misses = crossmimic.load_policy(run), []
        for goal in goals:
            policy.reset()
            action = policy.act({"pixels": scene(goal, floor), "agent_pos": [16, 16]})
            misses.append(np.abs(action - [*goal, 0.5]).max())
        return np.mean(misses)

    both = train("both", target, source, **options)
    alone = train("alone", target, source, method="target-only", **options)
    assert max(error(both, WHITE), error(both, PURPLE), error(alone, WHITE)) < 2
    assert error(alone, PURPLE) > 2 * error(both, PURPLE)


def test_every_method_learns_other_weights_and_one_seed_the_same(train):
    options = {"alignment_start": 0, "batch": 16}
    # Those with a design of their own have other weights by construction.
    alike = [name for name in METHODS if not METHODS[name].policy and name != "egobridge-video"]
    learned = [weights(train(name, method=name, **options))["head.exit.weight"] for name in alike]
    assert len(torch.stack(learned).unique(dim=0)) == len(alike)
    assert torch.equal(weights(train("again", **options))["head.exit.weight"], learned[0])


@pytest.fixture
def learner(train, monkeypatch):
    def of(**options):
        caught = []
        monkeypatch.setattr(
            CotrainLearner, "update", lambda self, _: caught.append(self) or {"l": torch.zeros(())}
        )
        monkeypatch.setattr(CotrainLearner, "diagnose", lambda *_: [])
        train(steps=1, **{"method": "egobridge", **options})
        return caught[0]

    return of


def test_the_waypoints_head_does_not_average_another_bodys_way_with_the_robots(learner):
    policy = learner(policy="waypoints").policy
    features, states = torch.ones(4, policy.encoder.feature_dim), torch.zeros(4, 2)
    chunks = torch.tensor([1.0, -1, -1, -1])[:, None, None].expand(-1, 4, 3)
    adam = torch.optim.Adam(policy.head.parameters(), 1e-2)
    for _ in range(150):
        adam.zero_grad()
        policy.errors(features, chunks, {0: states[:1], 1: states[1:]}).mean().backward()
        adam.step()
    assert (policy.head.sample(features, 0) - 1).abs().max() < 0.2


def test_alignment_trains_the_encoder_only(learner):
    caught = learner()
    caught.losses(caught.sample(), align=True)["alignment"].backward()
    assert all(each.grad is not None for each in caught.policy.encoder.parameters())
    assert all(each.grad is None for each in caught.policy.head.parameters())


def test_alignment_draws_the_domains_features_together(train):
    def distance(method):
        options = {"steps": 60, "warmup_steps": 5, "alpha": 1, "alignment_start": 0}
        run = Run.open(train(method, method=method, eval_every=60, **options))
        samples = [ChunkBatch(**each) for each in run.tensors("samples").values()]
        return compare_domains(crossmimic.load_policy(run.path), samples)[0].distance

    assert distance("egobridge") < 0.85 * distance("cotrain")


def test_padding_and_absent_components_count_for_nothing(learner, monkeypatch):
    caught, batches, sample = learner(), [], ChunkDataset.sample
    monkeypatch.setattr(
        ChunkDataset, "sample", lambda *a, **k: batches.append(sample(*a, **k)) or batches[-1]
    )

    def errors(_, chunks):
        real = torch.cat([batch.mask for batch in batches])[..., None].repeat(1, 1, 3)
        real[len(chunks) // 2 :, :, 2] = False
        return torch.where(real, 1.0, 1000.0)

    monkeypatch.setattr(caught.policy.head, "errors", errors)
    assert caught.losses(caught.sample(), align=False)["cloning"] == 1
    assert [len(batch.mask) for batch in batches] == [4, 4]
    assert not all(batch.mask.all() for batch in batches)


def test_each_body_is_a_domain_with_its_own_units(train, reaching, tmp_path):
    glove = write_reaching(tmp_path / "glove", dataclasses.replace(HAND, name="glove"), unit=10)
    policy = crossmimic.load_policy(train(source=[reaching[1], glove, reaching[1]]))
    assert [body.name for body in policy.bodies] == ["arm", "hand", "glove"]
    arm, hand, glove = (units.action_scale[0, :2] for units in policy.normalizers)
    torch.testing.assert_close(glove, 10 * hand)
    assert arm.min() > 1


class Constant(torch.nn.Module):
    def forward(self, source, target, *_):
        return 7 + 0 * source.sum()


def test_a_users_own_alignment_loss_is_called(train):
    run = train(alignment="test_cotraining:Constant", alignment_start=0)
    assert Run.open(run).metrics()[-1]["alignment_loss"] == 7


@pytest.mark.parametrize(
    "network",
    [{}, {"optimizer": "adamw"}, {"preset": "paper", "width": 8, "batch": 4, "executed": 4}],
)
def test_an_interrupted_run_resumes_to_the_same_weights(train, cli, monkeypatch, tmp_path, network):
    options = {**network, "steps": 6 if "preset" in network else 50}
    unbroken, update = train("unbroken", **options), CotrainLearner.update

    def interrupted(self, step):
        if step == options["steps"] - 4:
            signal.raise_signal(signal.SIGINT)
        return update(self, step)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(CotrainLearner, "update", interrupted)
        train("broken", **options)
    cli("resume", tmp_path / "broken")

    torch.testing.assert_close(weights(tmp_path / "broken"), weights(unbroken), rtol=0, atol=0)
    observation = {"observation.image": scene((9, 9), WHITE), "observation.state": [9, 9]}
    assert np.isfinite(crossmimic.load_policy(unbroken).act(observation)).all()


def test_a_run_is_not_resumed_on_other_data(train, cli, tmp_path):
    run = train(target=write_reaching(tmp_path / "arm", ARM))
    shutil.rmtree(tmp_path / "arm")
    write_reaching(tmp_path / "arm", ARM, episodes=4)
    assert "have changed" in cli("resume", run, "--steps", 30, code=2).err


@pytest.mark.report
def test_a_moved_run_acts_and_reports_without_its_data(cli, pusht_data, tmp_path, stock_pusht):
    target, source = (
        shutil.copytree(pusht_data[k], tmp_path / f"<{k}>") for k in sorted(pusht_data)
    )
    flags = "--env", "pusht", "--preset", "smoke", "--steps", 2
    cli("cotrain", "--target", target, "--source", source, "--out", tmp_path / "run", *flags)
    run = (tmp_path / "run").rename(tmp_path / "moved")
    shutil.rmtree(target), shutil.rmtree(source), (run / "report.html").unlink()

    cli("report", run)
    page = (run / "report.html").read_text()
    assert page.count("data:image/png") == 5 and "data:video/mp4" in page
    assert "&lt;pusht&gt;" in page and "<pusht>" not in page
    found = json.loads(cli("eval", run, "--look", "purple", "--episodes", 1, "--json").out)
    assert found["success"] == 0 and 0 <= found["mean"] < 0.9
    observation, _ = stock_pusht.reset(seed=0)
    assert crossmimic.load_policy(run).act(observation) in stock_pusht.action_space
    assert "has 6 and 24" in cli("eval", run, "--env", "walker-walk", code=2).err


def write_replay(path, block=0.0, ends=(5, 10)):
    random, store = np.random.default_rng(0), zarr.open_group(path, mode="w", zarr_format=2)
    store["data/img"] = random.integers(256, size=(10, 32, 32, 3)).astype(np.float32)
    store["data/state"] = np.hstack([random.uniform(0, 512, (10, 2)), np.full((10, 3), block)])
    store["data/action"] = random.uniform(0, 512, (10, 2))
    store.create_array("meta/episode_ends", data=np.array(ends, np.int64), chunks=(2,))
    return path


def test_the_blocks_pose_never_reaches_a_policy(train, tmp_path):
    runs = [
        train(str(block), write_replay(tmp_path / f"{block}.zarr", block), [])
        for block in (10, np.nan)
    ]
    torch.testing.assert_close(*map(weights, runs), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("make", "flags", "cause"),
    [
        (lambda p: write_reaching(p, Body("leg", ("knee",), ("knee",))), "", "nothing in common"),
        (lambda p: write_reaching(p, HAND, spoil=np.nan), "", "episode 1, has NaN"),
        (lambda p: write_replay(p, ends=()), "", "no episodes"),
        (lambda p: write_replay(p, ends=(5, 11)), "", "does not fit"),
        (lambda p: p, "", "does not exist"),
        (lambda p: write_reaching(p, HAND) / "videos", "--target", "has no actions"),
        (lambda p: write_reaching(p, HAND), "--target", "two bodies"),
    ],
)
def test_a_bad_dataset_is_named_before_training(cli, reaching, tmp_path, make, flags, cause):
    bad, out = make(tmp_path / "bad"), tmp_path / "run"
    error = cli("cotrain", "--target", reaching[0], flags or "--source", bad, "--out", out, code=2)
    assert cause in error.err and str(bad) in error.err and not out.exists()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--env pusht", "arm has 3 actions"),
        ("--method egobridge", "needs a second body"),
        ("--method egobrige", "Did you mean 'egobridge'"),
        ("--look purple", "need an --env"),
        ("--alignment dtw", "ot, mmd, none"),
        ("--alignment torch.nn:Linear", "arguments defaults"),
        ("--executed 32", "more than --horizon"),
        ("--alignment missing:Loss", "Cannot load the alignment"),
    ],
)
def test_bad_flags_are_named_before_training(cli, reaching, tmp_path, flags, cause):
    out = tmp_path / "run"
    error = cli("cotrain", "--target", reaching[0], "--out", out, *flags.split(), code=2).err
    assert cause in error and not out.exists()


@pytest.mark.parametrize(
    ("names", "unit", "cause"),
    [(("y", "x"), 10, "environment's order"), (("x", "y"), 0.01, "its units")],
)
def test_actions_that_the_environment_would_misread_are_refused(
    train, tmp_path, names, unit, cause
):
    target = write_reaching(tmp_path / "arm", Body("arm", names, names), unit=unit)
    with pytest.raises(crossmimic.UserError, match=cause):
        train(target=target, source=None, env="pusht")


def test_the_policy_may_go_where_only_the_source_went(train, tmp_path):
    far = write_reaching(tmp_path / "far", HAND, unit=2)
    policy = crossmimic.load_policy(train(source=far, temperature=10))
    frames = torch.from_numpy(scene((9, 9), WHITE)).expand(50, -1, -1, -1)
    furthest = policy.sample(frames, None, torch.full((50, 2), 16.0))[..., 0].max()
    assert furthest == max(each.actions[0, 1] for each in crossmimic.open_dataset(far)) > 25


def test_the_reports_distance_tells_apart_from_mixed():
    target, source = torch.randn(2, 200, 4, generator=torch.Generator().manual_seed(0))
    between, within = distances(target, source)
    assert between == pytest.approx(within, rel=0.1)
    between, within = distances(target, source + 100)
    # Two points are twice their own spread apart.
    assert between == pytest.approx(2, rel=0.01) and within < 0.05


@pytest.mark.slow
def test_a_sweep_scores_one_run_in_every_setting(cli, tmp_path):
    flags = "--preset", "smoke", "--workers", 2, "--out", tmp_path, "--results", tmp_path
    assert "--data" in cli("sweep", "pusht-human", *flags, code=2).err
    cli("sweep", "pusht", "--methods", "cotrain", "--seeds", 5, *flags)
    rows = list(csv.DictReader((tmp_path / "pusht.csv").read_text().splitlines()))
    assert [(row["setting"], row["method"], row["steps"]) for row in rows] == [
        (setting, *run)
        for setting in ("base", "purple", "purple-mirrored")
        for run in (("cotrain", "20"), ("expert", ""))
    ]
    (score,) = json.loads((tmp_path / "pusht" / "base_cotrain_smoke_5.json").read_text())
    assert float(rows[0]["score"]) == pytest.approx(score, abs=1e-3)


def test_a_mirrored_sample_keeps_its_pusher_where_its_state_says(pusht_data):
    opened = open_all([pusht_data["pusht-circle"]], [], None)
    (windows,) = prepare(*opened, resolve("target-only", "smoke", {"horizon": 4})).datasets
    plain = windows.take(torch.tensor([5, 5]))
    batch = windows.reflect(plain)
    for frame, (x, y) in zip(batch.frames, (batch.state * 96 / 512).long(), strict=True):
        assert frame[y, x, 2] > 200 > 100 > frame[y, x, 0]
    torch.testing.assert_close(batch.actions[:, :, 0].sum(0), torch.full((4,), 512.0))
    assert torch.equal(batch.actions[..., 1], plain.actions[..., 1])
