"""The hand tracker, on real footage and against EgoDex's own poses."""

import itertools

import h5py
import numpy as np
import pytest
from PIL import Image

from crossmimic import UserError
from crossmimic.data.video import decode, write_video
from crossmimic.hands import weights
from crossmimic.hands.networks import Crop, Hand
from crossmimic.hands.track import HandTrack
from crossmimic.hands.tracking import track_hands

FINGERS = "Thumb", "IndexFinger", "MiddleFinger", "RingFinger", "LittleFinger"


@pytest.fixture(scope="module")
def frames(samples):
    decoded = itertools.islice(decode(samples / "video/human_hand_video.mp4"), 24)
    return np.stack([each.displayed()[::2, ::2] for each in decoded])


def tracked(folder, frames, fps=30):
    write_video(file := folder / "hand.mp4", map(np.ascontiguousarray, frames), fps)
    return track_hands(file)


def test_both_hands_fingertips_are_where_egodex_says(samples):
    tracks = track_hands(samples / "egodex/0.mp4")
    assert [each.side for each in tracks] == ["right", "left"]
    with h5py.File(samples / "egodex/0.hdf5") as truth:
        poses, lens = truth["transforms"], truth["camera/intrinsic"][:]
        for track in tracks:
            tips = np.stack([poses[f"{track.side}{name}Tip"][:, :, 3] for name in FINGERS], 2)
            rays = (lens @ np.linalg.solve(poses["camera"][:], tips)[:, :3]).swapaxes(1, 2)
            misses = rays[..., :2] / rays[..., 2:] - track.keypoints[:, 4::4] * (1920, 1080)
            assert np.linalg.norm(misses, axis=-1).mean() < 0.03 * 1920


def test_a_left_hand_in_portrait_at_60_fps_is_the_same_hand(frames, tmp_path):
    (plain,) = tracked(tmp_path, frames)
    (other,) = tracked(tmp_path, frames.swapaxes(1, 2).repeat(2, 0), fps=60)
    assert (plain.side, other.side) == ("right", "left")
    assert np.abs(other.keypoints[::2, :, ::-1] - plain.keypoints).mean() < 0.01
    assert other.is_seen.all()


def test_a_dropout_is_masked(frames, tmp_path):
    hidden = frames.copy()
    hidden[8:16] = 128
    (track,) = tracked(tmp_path, hidden)
    assert np.flatnonzero(~track.is_seen).tolist() == [*range(8, 16)]
    assert np.isnan(track.pinch[8:16]).all()


def test_inspect_counts_hands_and_overlay_refuses_footage_without(frames, cli, inspected, tmp_path):
    for name, shown in {"hand": frames, "none": frames[:, :130, :130]}.items():
        write_video(tmp_path / name / "a.mp4", map(np.ascontiguousarray, shown), 30)
    assert [inspected(tmp_path / name)["hand_frames"] for name in ("hand", "none")] == [24, 0]
    assert "No hand" in cli("overlay", tmp_path / "none", "--out", tmp_path / "a.png", code=2).err
    cli("overlay", tmp_path / "hand", "--out", tmp_path / "a.png")
    assert Image.open(tmp_path / "a.png").size == (4 * 640, 360)


def test_a_long_take_is_cut_at_its_pauses():
    times = np.arange(0, 10, 1 / 30)
    travelled = np.interp(times, [1, 3, 6, 8], [0, 300, 300, 0])
    hands = {
        row: Hand(5j * np.arange(21) + x, np.zeros((21, 3), "f"), 1, 1)
        for row, x in enumerate(travelled)
    }
    attempts = HandTrack.of("right", times, hands, (500, 500)).attempts()
    found = [times[each][[0, -1]] for each in attempts]
    np.testing.assert_allclose(found, [[1, 3], [6, 8]], atol=0.2)


def test_a_turned_crop_shows_what_lies_at_its_places():
    pixels = np.zeros((400, 600, 3), np.uint8)
    pixels[100:130, 400:430] = 255
    crop = Crop.around(350 + 150j, up=1 - 2j, side=250)
    rows, columns = np.nonzero(crop.cut(Image.fromarray(pixels), 100)[0, ..., 0] > 0.5)
    place = crop.place(complex(columns.mean() + 0.5, rows.mean() + 0.5) / 100)
    assert place == pytest.approx(415 + 115j, abs=1.5)


def test_weights_that_fail_their_hash_are_not_used(tmp_path, monkeypatch):
    monkeypatch.setenv("CROSSMIMIC_CACHE", str(tmp_path))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    (tmp_path / "hands").mkdir()
    (tmp_path / "hands/palm_detection_full.tflite").write_bytes(b"damaged")
    with pytest.raises(UserError, match=r"Cannot download .* Offline, copy"):
        weights.weights(weights.PALM)
