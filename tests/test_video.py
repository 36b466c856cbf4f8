import json
import shutil
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

import crossmimic
from crossmimic.core.pictures import fit
from crossmimic.data import video


def write_greys(path, milliseconds, options=None, noise=0, pixel_aspect=Fraction(1)):
    """A video whose frame i is the grey 10 * i, shown at the given time."""
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream("libx264", 25, options={"crf": "0"})
        stream.codec_context.width = stream.codec_context.height = 32
        stream.codec_context.sample_aspect_ratio = pixel_aspect
        stream.codec_context.time_base = Fraction(1, 1000)
        for index, time in enumerate(milliseconds):
            grain = np.random.default_rng(index).integers(0, noise + 1, (32, 32, 3))
            frame = av.VideoFrame.from_ndarray((10 * index + grain).astype(np.uint8), "rgb24")
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize(
    ("milliseconds", "rate", "shown"),
    [
        (range(0, 250, 25), 20, [0, 2, 4, 6, 8]),
        ([0, 100, 200], 30, [0, 0, 1, 1, 1, 2, 2]),
        ([5000, 5010, 5090, 5400, 5510], 10, [0, 2, 2, 3, 3, 4]),
    ],
)
def test_resampling_goes_by_timestamps(tmp_path, milliseconds, rate, shown):
    file = write_greys(tmp_path / "greys.mkv", milliseconds)
    assert [round(frame.mean() / 10) for frame in video.resample(file, rate, 32)] == shown


@pytest.mark.parametrize("shape", [(90, 161), (161, 90)])
def test_fitting_keeps_a_circle_round_and_central(shape):
    rows, columns = np.indices(shape)
    disc = np.hypot(rows - (shape[0] - 1) / 2, columns - (shape[1] - 1) / 2) < 30
    fitted = fit(np.repeat(255 * disc[..., None], 3, 2).astype(np.uint8), 64)[..., 0] > 127
    for axis in (0, 1):
        covered = np.flatnonzero(fitted.any(axis))
        assert len(covered) == pytest.approx(60 * 64 / 90, abs=1.5)
        assert covered.mean() == pytest.approx(31.5, abs=0.5)


@pytest.mark.parametrize(
    ("name", "frames", "shape"),
    [
        ("video_0.mov", 3, [320, 568]),
        ("video_90.mov", 3, [568, 320]),
        ("no_duration.webm", 74, [720, 1280]),
        ("pigs_in_a_polka.gif", 30, [273, 314]),
        pytest.param("human_hand_video.mp4", 621, [720, 1280], marks=pytest.mark.slow),
    ],
)
def test_inspects_real_files(cli, samples, name, frames, shape):
    found = json.loads(cli("inspect", samples / "video" / name, "--json").out)
    assert (found["episodes"], found["frames"], found["action_dim"]) == (1, frames, None)
    assert found["cameras"] == {"camera": shape}
    assert not any("cut" in warning for warning in found["warnings"])


def test_time_starts_at_the_first_frame(samples):
    (episode,) = crossmimic.open_dataset(samples / "video" / "test_non_zero_start.mp4")
    assert len(episode) == 12 and episode.timestamps[0] == 0 and episode.actions is None


def test_rotation_agrees_with_ffmpegs_own_filter(samples):
    """The file's display matrix asks for a quarter turn clockwise."""
    file = samples / "video" / "video_90.mov"
    with av.open(str(file)) as container:
        graph = av.filter.Graph()
        source = graph.add_buffer(template=container.streams.video[0])
        graph.link_nodes(source, graph.add("transpose", "clock"), graph.add("buffersink"))
        graph.configure()
        graph.push(next(container.decode(video=0)))
        expected = graph.pull().to_ndarray(format="rgb24").astype(int)
    assert np.abs(crossmimic.open_dataset(file)[0].observations["camera"][0] - expected).mean() < 2


def test_a_folder_as_people_keep_it(tmp_path, toy_videos, monkeypatch):
    (tmp_path / "day 2").mkdir()
    for name in ("take:1.MP4", "day 2/ünï [b].mp4"):
        shutil.copy(toy_videos / "100.mp4", tmp_path / name)
    for name in ("._take.mp4", ".DS_Store", "notes.txt"):
        (tmp_path / name).write_text("not a video")
    monkeypatch.chdir(tmp_path)
    assert [len(episode) for episode in crossmimic.open_dataset(".")] == [24, 24]


@pytest.mark.parametrize(
    ("name", "options"), [("a.mp4", {}), ("b.mp4", {"movflags": "faststart"}), ("c.mkv", {})]
)
def test_a_cut_file_is_noticed(tmp_path, name, options):
    file = write_greys(tmp_path / name, range(0, 2000, 100), options, noise=50)
    assert len(crossmimic.open_dataset(file)[0]) == 20
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(crossmimic.UserError, match="cut short"):
        crossmimic.open_dataset(file)[0]


def test_a_cut_gif_is_noticed(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (20, 32, 32), np.uint8)
    first, *rest = map(Image.fromarray, noise)
    first.save(file := tmp_path / "a.gif", save_all=True, append_images=rest, duration=100)
    assert len(crossmimic.open_dataset(file)[0]) == 20
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(crossmimic.UserError, match="cut short"):
        crossmimic.open_dataset(file)[0]


def test_oblong_pixels_are_shown_as_a_player_shows_them(cli, tmp_path):
    file = write_greys(tmp_path / "a.mp4", [0, 100], pixel_aspect=Fraction(3, 2))
    assert json.loads(cli("inspect", file, "--json").out)["cameras"] == {"camera": [32, 48]}


def test_an_overlong_file_is_refused(tmp_path):
    with pytest.raises(crossmimic.UserError, match="longer than"):
        next(video.resample(write_greys(tmp_path / "a.mkv", [0, 4_000_000]), 20, 32))


def test_inspect_warns_of_a_bad_file_and_counts_the_rest(cli, tmp_path, toy_videos):
    shutil.copy(toy_videos / "100.mp4", tmp_path)
    (tmp_path / "bad.mp4").touch()
    found = json.loads(cli("inspect", tmp_path, "--json").out)
    assert (found["episodes"], found["frames"], found["fps"]) == (1, 24, 10)
    assert "bad.mp4 is empty" in found["warnings"][0]


def test_the_preview_shows_frames_beside_events(cli, tmp_path):
    file, out = write_greys(tmp_path / "a.mkv", range(0, 250, 50)), tmp_path / "preview.mp4"
    cli("events", file, "--out", out)
    frames = crossmimic.open_dataset(out)[0].observations["camera"]
    assert frames.shape == (4, 256, 512, 3)
    assert frames[1, 100, 100] == pytest.approx([20, 20, 20], abs=4)
    assert frames[1, 100, 400] == pytest.approx([255, 170, 60], abs=6)
    assert "exists" in cli("events", file, "--out", out, code=2).err
