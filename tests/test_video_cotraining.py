"""Co-training from sources without actions, and by events."""

import shutil

import h5py
import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from test_imitation import same_weights

import crossmimic
from crossmimic.algorithms.egobridge.config import resolve
from crossmimic.algorithms.egobridge.from_video.frame_stacks import FrameStacks
from crossmimic.algorithms.egobridge.from_video.labelling import MARGIN, Labeller
from crossmimic.algorithms.egobridge.preparation import prepare
from crossmimic.algorithms.egobridge.train import open_all
from crossmimic.core.types import Body, Episode
from crossmimic.data.chunks import ChunkBatch, ChunkDataset
from crossmimic.data.lerobot.writer import write_lerobot
from crossmimic.data.video import write_video
from crossmimic.training.folder import Run

SIDE, STEPS = 32, 40
ROBOT = Body("robot", ("x", "y"), ("x", "y"), view_width=SIDE)
SMALL = {"preset": "smoke", "size": SIDE, "horizon": 4, "held_out": 0}


def wander(seed, steps=STEPS):
    """Scripted: the places of a point, and the commands, each of which it follows halfway."""
    random = np.random.default_rng(seed)
    phases = np.arange(steps)[:, None] * random.uniform(0.15, 0.4, 2) + random.uniform(0, 7, 2)
    commands = SIDE / 2 + 11 * np.sin(phases)
    places = [commands[0]]
    for command in commands[:-1]:
        places.append((places[-1] + command) / 2)
    return np.array(places), commands


def film(places, floor, colour, corners):
    frames = []
    for place in places:
        picture = Image.new("RGB", (4 * SIDE, 4 * SIDE), floor)
        ImageDraw.Draw(picture).regular_polygon((*(4 * place), 11), corners, fill=colour)
        frames.append(np.array(picture.reduce(4)))
    return np.stack(frames)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """A red square on white with its commands, and videos of a green disc on purple."""
    folder = tmp_path_factory.mktemp("wandering")

    def episode(seed):
        places, commands = wander(seed)
        seen = {"observation.image": film(places, "white", "red", 4), "observation.state": places}
        return Episode(np.arange(STEPS) / 10, seen, commands)

    write_lerobot(folder / "robot", map(episode, range(12)), fps=10, body=ROBOT, task="Wander.")
    for seed in (100, 101):
        places = wander(seed)[0]
        places[-6:] = places[-7]
        write_video(folder / "videos" / f"{seed}.mp4", film(places, "purple", "lime", 20), 10)
    return folder


@pytest.mark.report
def test_commands_are_inferred_for_another_body_on_another_floor(data, tmp_path):
    options = {"source": data / "videos", "labeller_steps": 400, **SMALL}
    run = Run.open(crossmimic.cotrain(data / "robot", tmp_path, **options))
    assert run.config.method == "egobridge-video"
    assert "Inferred motion" in run.report_path.read_text()

    inferred = run.tensors("inferred")
    labels, confidence = (
        inferred[key].unflatten(0, (2, STEPS)) for key in ("labels", "confidence")
    )
    truth = np.stack([np.hstack(wander(seed)) for seed in (100, 101)])
    moving = slice(3, -9)
    assert np.abs(labels.numpy() - truth)[:, moving].mean() < 0.6
    # The commands lead the places, by more than that.
    assert np.abs(truth[..., 2:] - truth[..., :2]).mean() > 2
    # A still body fires no events. It is doubted, and stays where it was last seen.
    assert confidence[:, -3:].max() < 0.2 < confidence[:, moving].median()
    assert np.abs(labels[:, -1, :2].numpy() - truth[:, -7, :2]).max() < 3


@pytest.mark.slow
def test_a_labeller_that_expects_sway_is_not_misled_by_the_background():
    def scene(seed, sway):
        places, commands = wander(seed)
        frames = film(places, "white", "red", 4)
        for frame, shift in zip(frames, sway * (np.arange(STEPS) // 2), strict=True):
            posts = np.roll(np.arange(SIDE) % 11 < 2, shift)
            frame[(frame > 250).all(-1) & posts] = 0
        return frames, torch.tensor(places).float(), torch.tensor(commands).float()

    def samples(seed):
        frames, places, commands = scene(seed, sway=0)
        mask = torch.arange(STEPS)[:, None] + torch.arange(2) < STEPS
        nothing = torch.zeros(STEPS, 0)
        return ChunkBatch(torch.tensor(frames), nothing, places, commands[:, None], mask, nothing)

    robot, (video, truth, _) = ChunkDataset([map(samples, range(12))], ROBOT), scene(100, sway=1)
    errors = []
    for sways in (False, True):
        torch.manual_seed(0)
        labels, _ = Labeller(robot, FrameStacks(robot, 1, MARGIN, sways=sways), 400, "cpu")(video)
        errors.append(float((labels[:, :2] - truth).abs().mean()))
    assert errors[1] < min(errors[0] / 2, 1.5), errors


def test_a_run_resumes_with_its_labels_unless_the_videos_have_changed(cli, data, tmp_path):
    videos = shutil.copytree(data / "videos", tmp_path / "videos")
    first = crossmimic.cotrain(data / "robot", tmp_path / "first", source=videos, **SMALL)
    again = shutil.copytree(first, tmp_path / "again")
    for run in (first, again):
        cli("resume", run, "--steps", 24)
    assert same_weights(first, again)
    (videos / "101.mp4").unlink()
    assert "has changed" in cli("resume", first, "--steps", 30, code=2).err


@pytest.mark.parametrize(
    ("frames", "flags", "cause"),
    [(9, ("--method", "egobridge"), "Give --method egobridge-video"), (1, (), "too short")],
)
def test_videos_that_cannot_be_used_are_refused(cli, data, tmp_path, frames, flags, cause):
    write_video(tmp_path / "a.mp4", np.zeros((frames, SIDE, SIDE, 3), np.uint8), 10)
    paths = "--target", data / "robot", "--source", tmp_path / "a.mp4", "--out", tmp_path / "run"
    assert cause in " ".join(cli("cotrain", *paths, *flags, code=2).err.split())
    assert not (tmp_path / "run").exists()


@pytest.fixture
def filmed_arms(recordings, tmp_path):
    recordings = shutil.copytree(recordings, tmp_path / "lab")
    frames = film(wander(0, 20)[0], "white", "red", 4)
    write_video(recordings / "0.mp4", frames, 50)
    for episode in (recordings / "robot").glob("*.hdf5"):
        with h5py.File(episode, "r+") as file:
            del file["observations/images/cam_high"]
            file["observations/images/cam_high"] = frames
    return recordings


@pytest.mark.parametrize("apart", [True, False])
def test_guessed_actions_train_the_encoder_but_not_the_decoder_that_acts(filmed_arms, apart):
    opened = open_all(
        [filmed_arms / "robot"], [filmed_arms / "0.mp4"], filmed_arms / "mapping.toml"
    )
    chosen = {"policy": "transformer", "horizon": 4, "seconds": 0.08, "video_decoder": apart}
    learner = prepare(*opened, resolve("egobridge-video", "smoke", chosen)).learner
    learner.find_gradients(learner.losses(learner.sample(), align=False)["source"])
    assert learner.policy.encoder.head.stem.entry.weight.grad.any()
    assert learner.policy.head.exit.weight.grad.any() != apart


@pytest.mark.report
@pytest.mark.slow
def test_videos_beside_two_arms_teach_their_positions(filmed_arms, tmp_path):
    recordings, tmp_path = filmed_arms, tmp_path / "run"
    options = {"source": recordings / "0.mp4", "mapping": recordings / "mapping.toml"}
    with pytest.raises(crossmimic.UserError, match="episodes are too short"):
        crossmimic.cotrain(recordings / "robot", tmp_path, **options, preset="smoke")
    options |= {"horizon": 4, "seconds": 0.08}
    run = crossmimic.cotrain(recordings / "robot", tmp_path, **options, preset="smoke")
    robot, video = crossmimic.load_policy(run).bodies
    taught = Run.open(run).tensors("samples")["1"]["actions"].isfinite().any(0).any(0)
    positions = [f"{side}.{axis}" for side in ("left", "right") for axis in "xyz"]
    assert [*np.array(robot.action_names)[taught]] == [*video.action_names] == positions
    assert np.isfinite(Run.open(run).metrics()[-1]["source_loss"])
    assert "video_decoder" in Run.open(run).tensors("checkpoint")["learner"]
    crossmimic.resume(run, steps=22)
    assert Run.open(run).metrics()[-1]["step"] == 22


@pytest.mark.parametrize(
    ("balanced", "shares"), [(False, [1, 3, 0, 4, 8]), (True, [2, 6, 0, 8 / 3, 16 / 3])]
)
def test_samples_are_drawn_by_their_weights(balanced, shares):
    def batch(rows):
        frames = torch.zeros(len(rows), 1, 2, 2, 3, dtype=torch.uint8)
        return ChunkBatch(frames[:, 0], frames[:, :0], *[torch.tensor(rows)[:, None]] * 4)

    datasets = [[batch([0, 1, 2])], [batch([3, 4])]]
    windows = ChunkDataset(datasets, ROBOT, torch.tensor([1.0, 3, 0, 4, 8]))
    torch.manual_seed(0)
    drawn = windows.sample(4000, balanced=balanced).state[:, 0].bincount() / 4000
    assert (16 * drawn).tolist() == pytest.approx(shares, abs=0.4) and drawn[2] == 0


@pytest.mark.parametrize("perception", ["rgb", "events"])
def test_by_events_a_policy_plans_the_same_on_any_floor(data, tmp_path, perception):
    run = crossmimic.cotrain(data / "robot", tmp_path, perception=perception, **SMALL)
    policy, plans = crossmimic.load_policy(run), []
    for floor, corner in ((255, 8), (40, 8), (255, 20)):
        frame = np.full((SIDE, SIDE, 3), floor, np.uint8)
        frame[corner : corner + 4, 8:12] = 128
        torch.manual_seed(0)
        plans.append(policy.plan({"pixels": frame, "agent_pos": [16, 16]}))
    assert np.array_equal(plans[0], plans[1]) == (perception == "events")
    assert not np.array_equal(plans[0], plans[2])
