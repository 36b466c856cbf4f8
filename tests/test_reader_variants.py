"""The same recordings as other tools store them, and what a reader must tell of its files."""

import io
import json
from dataclasses import replace

import h5py
import lab
import numpy as np
import pyarrow as pa
import pytest
import stamped
from PIL import Image
from stamped import CAMERA, shown

from crossmimic import UserError, open_dataset
from crossmimic.data.aria import mps
from crossmimic.tools.convert import convert

TIMES = np.arange(4) / 10
COLOUR, DEPTH = np.full((4, 32, 32, 3), (200, 90, 20), np.uint8), np.ones((4, 32, 32), np.uint16)


def encoded(pixels, kind):
    Image.fromarray(pixels).save(file := io.BytesIO(), kind)
    return file.getvalue()


def in_table(folder, cells, **more):
    columns = {key: pa.array([cell] * 4) for key, cell in cells.items()}
    features = {key: {"dtype": "image", "shape": [32, 32, 3]} for key in cells}
    return stamped.write_lerobot(folder, [TIMES], columns=columns, features=features | more)


def linked(folder):
    in_table(folder, {CAMERA: {"bytes": None, "path": "a.png"}})
    Image.fromarray(COLOUR[0]).save(folder / "a.png")
    return folder


@pytest.mark.parametrize(
    ("write", "pattern"),
    [
        (lambda p: stamped.write_lerobot(p, [TIMES], films=[TIMES]), "**/*.mp4"),
        (lambda p: stamped.write_lerobot(p, [TIMES], films=[TIMES]), "**/*.parquet"),
        (linked, "a.png"),
        (lambda p: stamped.write_zarr(p, 4, img=COLOUR), "data/img/0*"),
        (lambda p: lab.write_aloha(p, 1, 4), "*.hdf5"),
        (lambda p: lab.write_egodex(p, 1, 4), "*.mp4"),
        (lambda p: lab.write_egoverse(p, "eva_bimanual", 1, 4), "*/images*/c/0"),
    ],
)
def test_a_fingerprint_follows_the_pictures(tmp_path, write, pattern):
    def fingerprint(**settings):
        dataset = replace(open_dataset(path), **settings)
        return dataset.fingerprint(0, next(iter(dataset.cameras)))

    path = write(tmp_path / "d")
    before, file = fingerprint(), next(path.glob(pattern))
    assert fingerprint() == before != fingerprint(channels_reversed=True)
    file.write_bytes(file.read_bytes())
    assert fingerprint() != before


def test_episodes_in_one_file_differ_in_their_fingerprints(tmp_path):
    spans, film = [(0, 0.4), (0.4, 0.8)], np.arange(8) / 10
    for path in (
        stamped.write_lerobot(tmp_path / "d", [TIMES] * 2, films=[film], spans=spans),
        stamped.write_robomimic(tmp_path / "a.h5", 10, (0, 1), 4, **{f"obs/{CAMERA}": COLOUR}),
    ):
        dataset = open_dataset(path)
        assert dataset.fingerprint(0, CAMERA) != dataset.fingerprint(1, CAMERA)
        assert dataset[1:].fingerprint(0, CAMERA) == dataset.fingerprint(1, CAMERA)


def test_aloha_jpegs_are_read_as_opencv_reads_them_unless_reversed(tmp_path):
    cv2 = pytest.importorskip("cv2")
    rows = {"cam_high": cv2.imencode(".jpg", COLOUR[0])[1], "cam_low": [*lab.jpeg(COLOUR[0])]}
    arrays = {f"observations/images/{k}": np.array([v] * 4, np.uint8) for k, v in rows.items()}
    dataset = open_dataset(stamped.write_hdf5(tmp_path / "7.h5", arrays | {"action": TIMES}))
    np.testing.assert_allclose([*dataset.frames(0, "cam_high")], COLOUR, atol=2)
    other = replace(dataset, channels_reversed=True)
    np.testing.assert_allclose([*other.frames(0, "cam_low")], COLOUR, atol=2)
    assert dataset.stored[0].number == 7


@pytest.mark.parametrize(
    "marks",
    [
        {"info": {"is_depth_map": True}},
        {"info": {"video.is_depth_map": True}},
        {"video_info": {"video.is_depth_map": True}},
        {"shape": [32, 32, 1]},
        {"shape": [1, 32, 32]},
        {"shape": [32, 32]},
    ],
)
def test_lerobot_depth_is_left_out_with_a_note(tmp_path, marks):
    cells = {CAMERA: encoded(COLOUR[0], "tiff"), "range": encoded(DEPTH[0], "tiff")}
    cells = {key: {"bytes": each, "path": ""} for key, each in cells.items()}
    far = {"dtype": "video", "shape": [32, 32, 3]} | marks
    dataset = open_dataset(in_table(tmp_path, cells, far=far))
    assert [*dataset.cameras] == [CAMERA] and dataset.warnings[0].endswith("range, far.")
    np.testing.assert_array_equal(dataset[0].observations[CAMERA], COLOUR)


def test_a_grey_camera_is_no_depth_map(tmp_path):
    cell = {"bytes": encoded(COLOUR[0, ..., 1], "png"), "path": ""}
    assert (open_dataset(in_table(tmp_path, {CAMERA: cell}))[0].observations[CAMERA] == 90).all()


def test_depth_is_left_out_of_the_other_formats(tmp_path):
    seen = {"top": COLOUR, "far": DEPTH, "wrist_depth": COLOUR}
    png = np.array([[*encoded(DEPTH[0], "png")]] * 4, np.uint8)
    aloha = {f"observations/images/{key}": each for key, each in (seen | {"far": png}).items()}
    for path in (
        stamped.write_zarr(tmp_path, 4, **seen),
        stamped.write_robomimic(
            tmp_path / "a.h5", 10, steps=4, **{f"obs/{k}": seen[k] for k in seen}
        ),
        stamped.write_hdf5(tmp_path / "b.h5", aloha | {"action": TIMES}),
    ):
        dataset = open_dataset(path)
        assert [*dataset.cameras] == ["top"] and sorted(dataset.depth) == ["far", "wrist_depth"]
        assert "depth is left out" in dataset.warnings[-1]
    assert [*open_dataset(stamped.write_zarr(tmp_path, 4, depth_cam=COLOUR)).cameras] == [
        "depth_cam"
    ]


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize(
    "template",
    [
        "{kind}/chunk-{{part:03d}}/episode_{{take:06d}}",
        "elsewhere/{{episode_index}}",
        "{kind}/chunk-000/{camera}episode_000000",
        "{kind}/chunk-000/file-{{episode_index:03d}}",
        "{kind}/{{}}",
    ],
)
def test_lerobot_files_are_found_in_the_usual_places(tmp_path, template, shared):
    stamps = [np.arange(steps) / 10 for steps in (3, 4, 5)]
    spans = [(0, 0.3), (0.3, 0.7), (0.7, 1.2)] if shared else None
    folder = stamped.write_lerobot(
        tmp_path,
        stamps,
        films=[np.arange(12) / 10] if shared else stamps,
        spans=spans,
        data_path=template.format(kind="data", camera="") + ".parquet",
        video_path=template.format(kind="videos", camera="{video_key}/") + ".mp4",
    )
    dataset = open_dataset(folder)
    assert [len(each.actions) for each in dataset] == [3, 4, 5] and not dataset.warnings
    assert shown(dataset.frames(2, CAMERA)) == list(range(7, 12) if shared else range(5))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_each_step_has_its_task_also_in_a_copy(tmp_path, encoding):
    folder = stamped.write_lerobot(tmp_path / "d", [TIMES], columns={"task_index": [5, 5, 2, 5]})
    tasks = [{"task_index": 2, "task": "Öffne\u2028es."}, {"task_index": 5, "task": "Reach."}]
    lines = "".join(json.dumps(each, ensure_ascii=False) + "\r\n" for each in tasks)
    (folder / "meta/tasks.jsonl").write_text(lines, encoding=encoding)
    episodes = folder / "meta/episodes.jsonl"
    episodes.write_text(episodes.read_text() + "\n", encoding=encoding)
    convert(folder, tmp_path / "copy")
    for path in (folder, tmp_path / "copy"):
        assert open_dataset(path).tasks(0) == ["Reach.", "Reach.", "Öffne\u2028es.", "Reach."]


def test_convert_names_rows_with_nan(tmp_path, cli):
    values = np.array([[0], [1], [np.nan], [3]])
    path = stamped.write_zarr(tmp_path, 4, action=values)
    error = cli("convert", path, "--out", tmp_path / "a", code=2).err
    assert "episode 0" in error and "step 2" in error and not (tmp_path / "a").exists()
    path = stamped.write_zarr(tmp_path, 4, force=values)
    assert "force has NaN" in cli("convert", path, "--out", tmp_path / "a").err


def test_egodex_in_other_spellings_and_with_later_files_lacking(tmp_path):
    folder = lab.write_egodex(tmp_path / "d", 2, 4)
    (folder / "0.mp4").rename(folder / "0.MP4")
    (folder / "1.mp4").unlink()
    with h5py.File(folder / "0.hdf5", "r+") as file:
        file.attrs["description"] = file.attrs.pop("llm_description")
    dataset = open_dataset(folder)
    assert len(dataset[0].observations["camera"]) == 4 and dataset[0].task == "Reach."
    assert "no 1.mp4" in dataset.warnings[0]


def test_a_robots_state_of_five_is_not_taken_for_pusht(tmp_path):
    state = np.linspace(-1, 1, 20).reshape(4, 5)
    dataset = open_dataset(stamped.write_zarr(tmp_path, 4, action=state[:, :2], state=state))
    assert len(dataset.body.state_names) == 5 and dataset.view_width is None


HEADER = "tracking_timestamp_us," + ",".join(
    f"{side}_tracking_confidence," + ",".join(f"t{axis}_{side}_wrist_device" for axis in "xyz")
    for side in lab.SIDES
)
HANDS = f"{HEADER}\n100000,0.9,0.5,1,-2.25,-1,0,0,0\n200000,0.9,1.5,1,3,-1,0,0,0\n"


@pytest.mark.parametrize(
    "text",
    [
        HANDS.upper(),
        HANDS.replace(",", ";"),
        HANDS.replace(",", ";").replace(".", ","),
        HANDS.replace(",", "\t").replace("\n", "\r\n"),
        "\ufeff" + HANDS.replace(",", ", "),
    ],
)
def test_aria_tables_as_spreadsheets_save_them(tmp_path, text):
    (file := tmp_path / "hands.csv").write_text(text, encoding="utf-8")
    left = mps.read_wrists(file)["left"]
    assert left.times.tolist() == [0.1, 0.2]
    assert left.values.tolist() == [[0.5, 1, -2.25], [1.5, 1, 3]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (HANDS.encode("utf-16"), "UTF-8"),
        (HANDS.replace("tx_right", "x").encode(), "no column tx_right_wrist_device"),
        (HANDS.replace("1.5", "1.5 m").encode(), "tx_left_wrist_device holds more than"),
    ],
)
def test_an_aria_table_that_cannot_be_read_says_why(tmp_path, content, cause):
    (tmp_path / "hand_tracking").mkdir()
    (tmp_path / "hand_tracking/wrist_and_palm_poses.csv").write_bytes(content)
    with pytest.raises(UserError, match=cause):
        open_dataset(tmp_path)
