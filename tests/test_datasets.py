"""Diffusion Policy's zarr and LeRobot v3.0, on real files and on our own."""

import io
import json
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zarr
from PIL import Image

import crossmimic
from crossmimic.data.video import write_video
from crossmimic.envs.scene import make_env
from crossmimic.tools.record import shipped_expert
from crossmimic.training import rollout

CAMERA = "observation.image"


@pytest.fixture
def recorded(pusht_data, tmp_path):
    return shutil.copytree(pusht_data["pusht"], tmp_path / "copy")


def test_the_human_episodes_have_their_true_values_and_no_block_pose(samples):
    dataset = crossmimic.open_dataset(samples / "pusht" / "pusht_cchi_v7_replay.zarr")
    first = dataset[0]
    assert (len(dataset), sum(dataset.lengths), dataset.fps) == (206, 25_650, 10)
    assert first.actions[0].tolist() == [233, 71] and first.action_names == ("x", "y")
    shapes = {key: (each.shape[1:], each.dtype) for key, each in first.observations.items()}
    assert shapes == {"img": ((96, 96, 3), np.uint8), "state": ((2,), np.float32)}


def test_zarr_is_read_an_episode_at_a_time(tmp_path):
    store = zarr.open_group(tmp_path / "replay.zarr", mode="w", zarr_format=2)
    store.create_array("data/img", data=np.ones((6, 8, 8, 3), np.uint8), chunks=(3, 8, 8, 3))
    store["data/action"], store["meta/episode_ends"] = np.ones((6, 2)), np.array([3, 6])
    (tmp_path / "replay.zarr/data/img/1.0.0.0").write_bytes(b"not a chunk")

    dataset = crossmimic.open_dataset(tmp_path / "replay.zarr")
    assert len(dataset[0]) == 3
    with pytest.raises(crossmimic.UserError, match="episode 1 is damaged"):
        dataset[1]


def test_a_partial_copy_of_a_zarr_is_noticed(tmp_path, cli):
    store = zarr.open_group(tmp_path / "replay.zarr", mode="w", zarr_format=2)
    store.create_array("data/action", data=np.ones((6, 2)), chunks=(3, 2))
    store["meta/episode_ends"] = np.array([6])
    (tmp_path / "replay.zarr/data/action/1.0").unlink()
    assert "data/action lacks 1 of its 2 chunks" in cli("inspect", tmp_path / "replay.zarr").out
    assert (
        "Did you mean" in cli("cotrain", "--target", tmp_path, "--out", tmp_path / "r", code=2).err
    )


def test_a_real_lerobot_dataset_is_read_and_older_ones_are_refused(samples, cli):
    found = json.loads(cli("inspect", samples / "lerobot/v30_rebot_b601", "--json").out)
    names = "episodes", "frames", "fps", "action_dim", "cameras", "warnings"
    assert [found[name] for name in names] == [1, 871, 30, 7, {}, []]
    assert "Convert it" in cli("inspect", samples / "lerobot/v1x_pusht", code=2).err


def test_a_recording_reads_back_as_it_was_played(recorded):
    episode = crossmimic.open_dataset(recorded)[1]
    played = rollout.play(
        shipped_expert("pusht"),
        make_env("pusht"),
        rollout.RECORDING_SEEDS + 1,
        film_size=96,
        steps=len(episode),
    )
    assert set(episode.observations) == {CAMERA, "observation.state"}
    np.testing.assert_allclose(episode.actions, played.actions, atol=0.01)
    positions = [each["agent_pos"] for each in played.observations]
    np.testing.assert_allclose(episode.observations["observation.state"], positions, atol=0.01)
    assert np.abs(episode.observations[CAMERA].astype(int) - played.frames).mean() < 1


def test_a_recording_has_the_columns_of_a_real_lerobot_dataset(recorded, samples):
    real = samples / "lerobot/v30_rebot_b601"
    for table in ("data/chunk-000/file-000.parquet", "meta/episodes/chunk-000/file-000.parquet"):
        ours, theirs = (pq.read_schema(folder / table) for folder in (recorded, real))
        for name in (name for name in theirs.names if not name.startswith("stats/")):
            assert ours.field(name).type.id == theirs.field(name).type.id
    for file in ("meta/info.json", "meta/stats.json"):
        ours, theirs = (json.loads((folder / file).read_text()) for folder in (recorded, real))
        assert set(theirs) <= set(ours)


def test_episodes_are_found_inside_a_shared_video(recorded):
    expected = [episode.observations[CAMERA] for episode in crossmimic.open_dataset(recorded)]
    shutil.rmtree(recorded / "videos")
    video = recorded / f"videos/{CAMERA}/chunk-000/file-000.mp4"
    write_video(video, np.concatenate(expected), 10, fine=True)
    file = recorded / "meta/episodes/chunk-000/file-000.parquet"
    rows = pq.read_table(file).to_pylist()
    for row in rows:
        row[f"videos/{CAMERA}/file_index"] = 0
        row[f"videos/{CAMERA}/from_timestamp"] = row["dataset_from_index"] / 10
        row[f"videos/{CAMERA}/to_timestamp"] = row["dataset_to_index"] / 10
    pq.write_table(pa.Table.from_pylist(rows), file)

    found = crossmimic.open_dataset(recorded)[1].observations[CAMERA].astype(int)
    errors = np.abs(found[:, None] - expected[1]).mean((2, 3, 4))
    assert errors.argmin(1)[:10].tolist() == list(range(10))


def test_pictures_may_lie_in_the_table(recorded):
    info = json.loads((recorded / "meta/info.json").read_text())
    info["features"][CAMERA] |= {"dtype": "image", "shape": [3, 4, 6]}
    (recorded / "meta/info.json").write_text(json.dumps(info), encoding="utf-8-sig")
    Image.new("RGB", (6, 4), (1, 2, 3)).save(png := io.BytesIO(), "png")
    file = recorded / "data/chunk-000/file-000.parquet"
    table = pq.read_table(file)
    cells = pa.array([{"bytes": png.getvalue(), "path": ""}] * len(table))
    pq.write_table(table.append_column(CAMERA, cells), file)

    dataset = crossmimic.open_dataset(recorded)
    assert dataset.cameras == {CAMERA: (4, 6)}
    assert dataset[0].observations[CAMERA][0, 3, 5].tolist() == [1, 2, 3]


def test_inspect_names_an_episode_whose_video_is_missing(recorded, cli):
    (recorded / f"videos/{CAMERA}/chunk-000/file-001.mp4").unlink()
    found = json.loads(cli("inspect", recorded, "--json").out)
    assert (found["episodes"], found["cameras"]) == (2, {CAMERA: [96, 96]})
    (warning,) = found["warnings"]
    assert "episode 1" in warning and f"{CAMERA} are missing" in warning
