"""Event cameras' files: real ones, and ones whose every event is known."""

import tracemalloc

import faery
import numpy as np
import pytest
import torch
import toy
from hypothesis import example, given
from hypothesis import strategies as st

from crossmimic import UserError, ops
from crossmimic.core.online_settings import Framing, VisionSettings
from crossmimic.data.event_files import open_events
from crossmimic.data.footage import Footage
from crossmimic.data.video import decode
from crossmimic.data.video_files import open_videos
from crossmimic.envs.scene import make_env
from crossmimic.experiments import cameras
from crossmimic.training.folder import Run
from crossmimic.training.rollout import play
from crossmimic.training.watching import watch

FORMATS = {"2.raw": "evt2", "3.raw": "evt3", "a.dat": None, "a.aedat4": None, "a.es": None}
WIDTH, HEIGHT = 48, 32


def scattered(count=20_000, seconds=1, start_us=0):
    random, events = np.random.default_rng(0), np.zeros(count, faery.EVENTS_DTYPE)
    events["t"] = start_us + np.linspace(0, seconds * 10**6, count).astype(np.int64)
    events["x"], events["y"] = random.integers(0, [[WIDTH], [HEIGHT]], (2, count))
    events["on"] = random.random(count) < 0.6
    return events


def write(file, events):
    packets = np.array_split(events, len(events) // 3000 + 1)
    faery.file_encoder.events_to_file(
        packets, file, (WIDTH, HEIGHT), FORMATS.get(file.name), zero_t0=False
    )
    return file


@pytest.mark.parametrize(
    ("name", "truth"),
    [
        ("evt2.raw", (521_252, 185_861, 913_716_224, 913_812_095, {"camera": [480, 640]})),
        ("dvs.es", (473_225, 270_001, 0, 999_000, {"camera": [240, 320]})),
    ],
)
def test_real_files_have_their_true_counts_and_times(samples, inspected, name, truth):
    found = inspected(samples / "events" / name)
    keys = "events", "positive_events", "first_us", "last_us", "cameras"
    assert tuple(found[key] for key in keys) == truth
    assert ["Assumed 640 by 480" in each for each in found["warnings"]] == [True] * ("raw" in name)


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_is_binned_as_a_histogram_bins_it(tmp_path, name):
    events = scattered(start_us=1_700_000_000 * 10**6 if "aedat" in name else 5000)
    times = (events["t"] - events["t"][0]) / 1e6
    edges = np.arange(11) * 0.1 - 1e-9, np.arange(HEIGHT + 1), np.arange(WIDTH + 1)
    net, _ = np.histogramdd((times, events["y"], events["x"]), edges, weights=events["on"] * 2 - 1)
    first, *rest = open_events(write(tmp_path / name, events)).changes(10, Framing())
    assert not first.any()
    np.testing.assert_allclose(rest, 0.2 * net, atol=1e-6)


def test_framing_crops_mirrors_trims_and_retimes_events(tmp_path):
    file = write(tmp_path / "a.es", scattered())
    whole = np.array([*open_events(file).changes(10, Framing())])
    framing = Framing(crop=(3, 0, 32, 32), mirror=True, trim=(0.2, 0.8), speed=2)
    expected = whole[3:9].reshape(3, 2, HEIGHT, WIDTH).sum(1)[:, :, 34:2:-1]
    np.testing.assert_allclose(
        [*Footage([file], 10, 32, framing).read(file)][1:], expected, atol=1e-6
    )


def test_hot_pixels_go_and_a_busy_edge_stays(tmp_path):
    events = scattered()
    events["x"][::10], events["y"][::10] = 7, 9
    events["x"][1::3] = 30
    found = open_events(write(tmp_path / "a.es", events))
    assert np.argwhere(found.hot).tolist() == [[9, 7]]
    changed = np.abs([*found.changes(10, Framing())]).sum(0)
    assert changed[9, 7] == 0 and changed[:, 30].all()


def test_a_missing_sensor_size_is_assumed_aloud_or_given(cli, inspected, tmp_path):
    file = write(tmp_path / "2.raw", scattered())
    file.write_bytes(b"% evt 2.0\n" + file.read_bytes().partition(b"48x32\n")[2])
    assumed, told = inspected(file), inspected(file, "--sensor", 64, 40)
    assert assumed["cameras"] == {"camera": [240, 304]} and "Assumed" in assumed["warnings"][0]
    assert told["cameras"] == {"camera": [40, 64]} and told["warnings"] == []
    assert "x = 47" in cli("inspect", file, "--sensor", 20, 20, code=2).err


@pytest.mark.parametrize("name", FORMATS)
def test_a_cut_file_is_refused_or_says_how_much_was_read(cli, tmp_path, name):
    file = write(tmp_path / name, scattered())
    file.write_bytes(file.read_bytes()[:-10_003])
    if "aedat" in name:
        assert "cut short" in cli("inspect", file, code=2).err
    else:
        said = cli("events", file, "--out", tmp_path / "a.mp4").err
        assert f"cut short. Read {open_events(file).count:,} events" in " ".join(said.split())


@pytest.fixture(scope="module")
def small_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("events")
    return {name: write(folder / name, scattered(300)) for name in FORMATS}


@given(st.sampled_from([*FORMATS]), st.integers(0, 1000), st.binary(max_size=8), st.booleans())
@example("a.aedat4", 635, b"\x86", False)  # This one aborts faery's process.
def test_a_damaged_file_is_read_or_refused_by_name(small_files, name, place, junk, cut):
    whole, file = small_files[name].read_bytes(), small_files[name].with_stem("damaged")
    file.write_bytes(whole[:place] + junk + (b"" if cut else whole[place + len(junk) :]))
    try:
        assert open_events(file, (WIDTH, HEIGHT)).count > 0
    except UserError as error:
        assert file.name in str(error)


def test_other_programs_dat_files_are_passed_over(cli, tmp_path):
    write(tmp_path / "a.dat", scattered())
    (tmp_path / "calibration.dat").write_text("1 2 3")
    assert open_videos(tmp_path).files == [tmp_path / "a.dat"]
    assert "no Prophesee" in cli("inspect", tmp_path / "calibration.dat", code=2).err


def test_memory_does_not_grow_with_the_file(tmp_path):
    def peak(count):
        file = write(tmp_path / "2.raw", scattered(count, seconds=count // 100_000))
        tracemalloc.start()
        for _ in Footage([file], 20, 32, Framing()).read(file):
            pass
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(200_000) * 1.5 > peak(2_000_000)


@pytest.fixture(scope="module")
def sensed(tmp_path_factory):
    """The toy's frames, and the file of an event camera that watched them."""
    with make_env("toy:Slide-v0") as env:
        frames = np.array(play(toy.ScriptedExpert(), env, 3, film_size=toy.SIZE).frames)
    folder = tmp_path_factory.mktemp("sensed")
    cameras.store_events(folder / "a", frames.repeat(4, 1).repeat(4, 2), toy.FPS, 0)
    return frames, folder / "a.raw"


def test_a_sensors_events_are_those_that_its_frames_give(sensed):
    frames, file = sensed
    (found,) = watch(Footage([file], toy.FPS, toy.SIZE, Framing()).read(file), VisionSettings())
    expected = ops.events(torch.from_numpy(frames)).numpy()[: len(found) - 1]
    assert expected.any() and (found[1:, 0] != expected).sum() < 0.05 * np.abs(expected).sum()


@pytest.mark.report
def test_every_command_takes_an_event_file(cli, smoke, sensed, tmp_path):
    _, file = sensed
    assert "events" in cli("inspect", file.parent, "--env", "toy:Slide-v0", "--size", 32).out
    cli("events", file, "--out", tmp_path / "a.mp4", "--fps", toy.FPS)
    assert len([*decode(tmp_path / "a.mp4")]) == toy.STEPS - 2
    run = smoke(tmp_path / "run", videos=file.parent)
    assert Run.open(run).metrics()[-1]["step"] == 200 and (run / "report.html").exists()
    with pytest.raises(UserError, match="has no frames"):
        smoke(tmp_path / "other", videos=file, method="laifo")
