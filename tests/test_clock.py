"""Rows and pictures meet by time, in every reader and in what `convert` writes."""

import json
import shutil
from dataclasses import replace

import av
import lab
import numpy as np
import pyarrow.parquet as pq
import pytest
import stamped
import zarr
from stamped import CAMERA, shown

from crossmimic import UserError, open_dataset
from crossmimic.tools.convert import convert

STEPS = np.arange(40)
EVEN = STEPS / 10
HOLED = EVEN + (STEPS >= 20)
JITTER = np.random.default_rng(0).uniform(-0.01, 0.01, 40)
# A recorder that loses a step now and then.
DRIFTING = 0.03 + EVEN + JITTER + STEPS // 9 / 10
EPOCH = 1.7e9


def lerobot(folder, stamps):
    return stamped.write_lerobot(folder / "d", [stamps])


def replay(folder, stamps):
    return stamped.write_zarr(folder, len(stamps), timestamp=stamps)


def robomimic(folder, stamps):
    return stamped.write_robomimic(folder / "a.h5", 10, steps=40, **{"obs/timestamp": stamps})


def aloha(folder, stamps):
    arrays = {"action": EVEN[:, None], "observations/qpos": EVEN[:, None], "time": stamps}
    return stamped.write_hdf5(folder / "episode_0.hdf5", arrays)


@pytest.mark.parametrize("write", [lerobot, replay, robomimic, aloha])
def test_a_hole_ends_a_stretch(tmp_path, write):
    dataset = open_dataset(write(tmp_path, EPOCH + HOLED))
    assert (dataset.fps, dataset.fps_assumed, dataset.warnings) == (10, False, [])
    assert dataset.stretches(0) == [slice(0, 20), slice(20, 40)]
    np.testing.assert_allclose(dataset[0].timestamps, HOLED, atol=1e-12)


@pytest.mark.parametrize(
    "stamps",
    [
        EVEN.astype(np.float32),
        EVEN + JITTER,
        STEPS * 100,
        STEPS * 10**5,
        STEPS * 10**8 + 17 * 10**17,
        STEPS,
        np.where(STEPS % 13 == 0, np.nan, EVEN),
        np.where(STEPS == 7, EVEN[6], EVEN),
    ],
    ids=["float32", "jitter", "ms", "us", "ns", "counter", "some missing", "one repeated"],
)
def test_even_timestamps_come_out_exactly_even(tmp_path, stamps):
    dataset = open_dataset(lerobot(tmp_path, stamps))
    assert dataset.times(0).tolist() == EVEN.tolist() and not dataset.warnings
    assert dataset.stretches(0) == [slice(0, 40)]


@pytest.mark.parametrize(
    "stamps", [0 * EVEN, EVEN * np.nan, (EPOCH + 62 + EVEN).astype(np.float32), EVEN // 1]
)
def test_timestamps_that_say_nothing_give_way_to_the_rate(tmp_path, stamps):
    dataset = open_dataset(stamped.write_lerobot(tmp_path, [stamps], films=[EVEN]))
    assert dataset.times(0).tolist() == EVEN.tolist() and "evenly" in dataset.warnings[0]
    assert shown(dataset.frames(0, CAMERA)) == STEPS.tolist()


def test_timestamps_that_run_backwards_are_refused(tmp_path):
    dataset = open_dataset(stamped.write_lerobot(tmp_path, [EVEN, STEPS % 30 / 10]))
    assert len(dataset[0]) == 40
    with pytest.raises(UserError, match=r"episode 1.*backwards at step 30"):
        dataset.times(1)


def test_a_lost_step_keeps_its_time_and_is_no_gap(tmp_path):
    dataset = open_dataset(lerobot(tmp_path, DRIFTING))
    assert dataset.fps == 10 and dataset.stretches(0) == [slice(0, 40)]
    np.testing.assert_allclose(dataset.times(0), DRIFTING - DRIFTING[0], atol=1e-3)


@pytest.mark.parametrize("write", [lerobot, replay, robomimic, aloha])
@pytest.mark.parametrize("rate", [30, 7.5])
def test_the_rate_is_that_of_the_timestamps(tmp_path, write, rate):
    dataset = open_dataset(write(tmp_path, STEPS / rate))
    assert (dataset.fps, dataset.fps_assumed) == (rate, False)
    assert dataset.times(0).tolist() == (STEPS / rate).tolist()


def test_a_slower_episode_keeps_its_rate(tmp_path):
    dataset = open_dataset(stamped.write_lerobot(tmp_path, [STEPS / 30, EVEN, STEPS / 30], 30))
    assert dataset.fps == 30 and dataset.stretches(1) == [slice(0, 40)]
    np.testing.assert_allclose(dataset.times(1), EVEN)


def test_egoverse_has_its_timestamps_and_annotations(tmp_path):
    folder = lab.write_egoverse(tmp_path, "eva_bimanual", 1, 40)
    group = zarr.open_group(next(folder.iterdir()))
    group["obs_rgb_timestamps_ns"] = np.pad((HOLED * 1e9).astype(int) + 17 * 10**17, (0, 60))
    stamps = {"obs_rgb_timestamps_ns": {"dtype": "int64", "shape": []}}
    group.attrs["features"] = group.attrs["features"] | stamps
    note = json.dumps({"text": "Grasp.", "start_idx": 1, "end_idx": 3}).encode()
    notes = group.create_array("annotations", shape=(1,), dtype=lab.VariableLengthBytes())
    notes[:] = np.array([note], object)
    dataset = open_dataset(folder)
    assert dataset.fps == 10 and dataset.tasks(0)[:4] == ["Reach.", "Grasp.", "Grasp.", "Reach."]
    np.testing.assert_allclose(dataset.times(0), HOLED)


def test_each_robomimic_file_has_its_own_rate(tmp_path):
    stamped.write_robomimic(tmp_path / "a.hdf5", 10, demos=(2, 10))
    stamped.write_robomimic(tmp_path / "b.hdf5", 20)
    stamped.write_robomimic(tmp_path / "c.hdf5", None)
    dataset = open_dataset(tmp_path)
    assert [episode.timestamps[1] for episode in dataset] == [0.1, 0.1, 0.05, 0.05]
    assert [each.number for each in dataset.stored] == [2, 10, 0, 0]
    assert not dataset.fps_assumed and "c.hdf5 states no rate" in dataset.warnings[0]


def test_a_rate_that_no_file_states_is_called_assumed_and_can_be_set(tmp_path):
    paths = lab.write_aloha(tmp_path / "a", 1), stamped.write_zarr(tmp_path, 4), tmp_path / "copy"
    convert(paths[1], paths[2])
    for path, rate in zip(paths, (50, 10, 10), strict=True):
        dataset = open_dataset(path)
        assert (dataset.fps, dataset.fps_assumed) == (rate, True)
        assert replace(dataset, fps=25).times(0)[:3].tolist() == [0, 0.04, 0.08]


@pytest.mark.parametrize(
    ("stamps", "film", "expected"),
    [
        (EVEN, np.arange(120) / 30, 3 * STEPS),
        (EPOCH + EVEN, np.arange(120) / 30, 3 * STEPS),
        (STEPS * 100, 8 + np.arange(120) / 30, 3 * STEPS),
        (EVEN + 0.5, np.arange(45) / 10, STEPS + 5),
        (EVEN, np.arange(20) / 5, STEPS // 2),
        (HOLED, np.arange(50) / 10, HOLED * 10),
        (HOLED, HOLED, STEPS),
        (HOLED, EVEN, STEPS),
        (EVEN + (STEPS >= 20) / 10, np.arange(41) / 10, STEPS + (STEPS >= 20)),
        (DRIFTING, EVEN, STEPS),
        (DRIFTING, np.arange(41) / 10, STEPS),
        (EVEN + 0.07, np.arange(41) / 10, STEPS + 1),
        (EVEN, STEPS / 30, STEPS),
        (
            EVEN,
            np.r_[np.arange(180) / 60, 3.03 + EVEN[:10]],
            np.minimum(6 * STEPS, STEPS + 150) - (STEPS == 30),
        ),
    ],
)
def test_each_row_gets_the_picture_of_its_time(tmp_path, stamps, film, expected):
    dataset = open_dataset(stamped.write_lerobot(tmp_path, [stamps], films=[film]))
    assert shown(dataset.frames(0, CAMERA)) == expected.round().tolist()


@pytest.mark.parametrize("film", [EVEN[:39], np.arange(90) / 30, np.delete(EVEN, range(10, 20))])
def test_a_row_without_a_picture_is_refused(tmp_path, film):
    dataset = open_dataset(stamped.write_lerobot(tmp_path, [EVEN], films=[film]))
    with pytest.raises(UserError, match=r"episode 0.*no picture for step"):
        dataset[0]


@pytest.mark.parametrize(
    ("film", "spans", "stride"),
    [
        (np.arange(90) / 30, [(0, 1), (1, 2), (2, 3)], 3),
        (8 + np.arange(90) / 30, [(0, 1), (1, 2), (2, 3)], 3),
        (8 + np.arange(90) / 30, [(8, 9), (9, 10), (10, 11)], 3),
        (np.arange(30) / 8, [(0, 1.25), (1.25, 2.5), (2.5, 3.75)], 1),
        (np.arange(30) / 8, [(0, 1), (1, 2), (2, 3)], 1),
        (np.arange(30) / 10, [(0, 0.9), (1, 1.9), (2, 2.9)], 1),
        (np.arange(30) / 10, [(0, None), (1, None), (2, None)], 1),
    ],
)
def test_episodes_that_share_a_video_get_their_own_pictures(tmp_path, film, spans, stride):
    folder = stamped.write_lerobot(tmp_path, [EVEN[:10]] * 3, films=[film], spans=spans)
    found = [shown(each.observations[CAMERA]) for each in open_dataset(folder)]
    assert found == (stride * np.arange(30).reshape(3, 10)).tolist()


def test_a_span_that_is_too_short_borrows_no_pictures(tmp_path):
    spans = [(0, 0.7), (0.7, 1.7)]
    folder = stamped.write_lerobot(tmp_path, [EVEN[:10]] * 2, films=[EVEN[:17]], spans=spans)
    assert shown(open_dataset(folder).frames(1, CAMERA)) == [*range(7, 17)]
    with pytest.raises(UserError, match=r"episode 0.*no picture for step 7"):
        open_dataset(folder)[0]


def test_egodex_videos_may_have_other_rates(tmp_path):
    folder = lab.write_egodex(tmp_path / "d", 5)
    for index, (rate, count) in enumerate([(60, 40), (15, 10), (15, 20), (30, 20), (30, 40)]):
        stamped.write_film(folder / f"{index}.mp4", np.arange(count) / rate)
    dataset, steps = open_dataset(folder), np.arange(20)
    for index, (rate, frames) in enumerate([(30, 2 * steps), (30, steps // 2), (15, steps)]):
        assert shown(dataset.frames(index, "camera")) == frames.tolist()
        np.testing.assert_allclose(dataset.times(index), steps / rate)
    with pytest.raises(UserError, match=r"4\.mp4 lasts 1\.33 s"):
        dataset[4]


def test_an_episodes_video_is_shown_upright(tmp_path):
    folder = lab.write_egodex(tmp_path / "d", 1)
    stamped.write_film(folder / "0.mp4", np.arange(20) / 30, rotation=90)
    dataset = open_dataset(folder)
    assert dataset.cameras == {"camera": (48, 16)}
    assert shown(np.rot90(each, -1) for each in dataset.frames(0, "camera")) == [*range(20)]


def as_lerobot_reads(folder):
    """The picture at each row's timestamp, within LeRobot's tolerance."""
    with av.open(str(next(folder.rglob("*.mp4")))) as container:
        frames = {
            round(each.time, 4): each.to_ndarray(format="rgb24") for each in container.decode()
        }
    stamps = pq.read_table(folder / "data/chunk-000/file-000.parquet")["timestamp"].to_pylist()
    return shown(frames[round(each, 4)] for each in stamps)


@pytest.mark.parametrize("stamps", [HOLED, DRIFTING, STEPS / 25, EVEN + 3600 * (STEPS > 4)])
def test_a_copy_keeps_times_and_pictures(tmp_path, stamps):
    convert(stamped.write_lerobot(tmp_path / "d", [stamps], films=[EVEN]), tmp_path / "copy")
    copy = open_dataset(tmp_path / "copy")
    np.testing.assert_allclose(copy.times(0), stamps - stamps[0], atol=1e-3)
    assert shown(copy.frames(0, CAMERA)) == as_lerobot_reads(copy.path) == STEPS.tolist()


def test_a_copy_keeps_each_files_rate(tmp_path):
    (tmp_path / "d").mkdir()
    for rate in (10, 15, 20):
        stamped.write_robomimic(tmp_path / f"d/{rate}.hdf5", rate)
    convert(tmp_path / "d", tmp_path / "copy")
    found = [episode.timestamps for episode in open_dataset(tmp_path / "copy")]
    np.testing.assert_allclose(found, np.arange(12) / np.array([[10], [15], [20]]))


def test_copies_can_be_joined_without_decoding_as_lerobot_merges_them(tmp_path):
    for name, stamps in (("a", EVEN[:25]), ("b", HOLED)):
        source = stamped.write_lerobot(tmp_path / f"{name}0", [stamps], films=[stamps])
        convert(source, tmp_path / name)
    a, b = (json.loads((tmp_path / name / "meta/info.json").read_text()) for name in "ab")
    assert a["features"] == b["features"]
    video = f"videos/{CAMERA}/chunk-000/file-000.mp4"
    (tmp_path / "list").write_text(f"file 'a/{video}'\nfile 'b/{video}'\n")
    spans = [(0, 2.5), (2.5, 7.5)]
    merged = stamped.write_lerobot(tmp_path / "m", [EVEN[:25], HOLED], films=[EVEN], spans=spans)
    with (
        av.open(str(tmp_path / "list"), format="concat", options={"safe": "0"}) as parts,
        av.open(str(tmp_path / "joined.mp4"), "w") as joined,
    ):
        stream = joined.add_stream_from_template(parts.streams.video[0], opaque=True)
        for packet in (each for each in parts.demux() if each.dts is not None):
            packet.stream = stream
            joined.mux(packet)
    shutil.move(tmp_path / "joined.mp4", merged / video)
    found = [shown(each.observations[CAMERA]) for each in open_dataset(merged)]
    assert found == [[*range(25)], [*range(40)]]
