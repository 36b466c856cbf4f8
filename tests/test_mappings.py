"""Which table a dataset gets, which episodes and cameras it keeps, and what `inspect` shows."""

import shutil
import tomllib
from dataclasses import replace

import lab
import numpy as np
import pytest
import synthetic
from PIL import Image
from synthetic import wander

from crossmimic.algorithms.egobridge.data.demonstrations import Demonstrations
from crossmimic.core.errors import UserError
from crossmimic.data.camera_faults import camera_fault, camera_warnings
from crossmimic.data.draft import draft_mapping
from crossmimic.data.inspection import inspect
from crossmimic.data.mapping import Entry, entry_for, read_mapping
from crossmimic.data.meaning import mapped
from crossmimic.data.selection import select_episodes
from crossmimic.tools.overlay import overlay


def moving(index):
    return dict.fromkeys(("action", "state"), wander(index, 60))


@pytest.fixture
def robot(tmp_path):
    return lab.write_aloha(tmp_path / "robot", 2, 8), lab.write_mapping(tmp_path)


def test_a_folders_table_applies_to_its_files_and_a_stray_one_is_an_error(robot, tmp_path):
    folder, mapping = robot
    assert entry_for(read_mapping(mapping), folder / "episode_0.hdf5").right.link == "link6"
    other = shutil.copytree(folder, tmp_path / "other")
    assert entry_for(read_mapping(mapping, [folder, other]), other) == Entry()
    for datasets in ([other], [shutil.copytree(folder, tmp_path / "copy/robot")]):
        with pytest.raises(UserError, match="matches no dataset"):
            read_mapping(mapping, datasets)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"link6"', '"link66"', "Did you mean 'link6'"),
        ('"arm.urdf"', '"none.urdf"', "no file"),
        ("intrinsics", 'angles = "wrist"\nintrinsics', "wrist"),
        ("intrinsics", 'kind = "velocity"\nintrinsics', "only positions"),
        ("intrinsics", 'kind = "speed"\nintrinsics', "'position', 'change' or 'velocity'"),
    ],
)
def test_inspect_and_overlay_refuse_the_same_mappings(robot, tmp_path, old, new, cause):
    folder, mapping = robot
    mapping.write_text(mapping.read_text().replace(old, new))
    with pytest.raises(UserError, match=cause):
        inspect(folder, mapping)
    with pytest.raises(UserError, match=cause):
        overlay([folder], tmp_path / "o.png", mapping)


def test_inspect_shows_the_kind_the_assumed_rate_and_every_camera(robot, tmp_path):
    (folder, mapping), out = robot, tmp_path / "cameras.png"
    found = inspect(folder, mapping, out=out)
    assert found.action_kind == "position" and "position, in radians" in str(found)
    assert "50, assumed" in str(found) and str(out) in str(found)
    assert np.asarray(Image.open(out))[-20, 10].tolist() == [120, 110, 100]
    with pytest.raises(UserError, match="exists"):
        inspect(folder, out=out)
    with pytest.raises(UserError, match="exists"):
        overlay([folder], out, mapping)
    with pytest.raises(UserError, match="never changed"):
        inspect(folder, out=folder / "cameras.png")


@pytest.mark.parametrize("names", [None, [f"{s}_{j}" for s in lab.SIDES for j in lab.JOINTS]])
def test_the_draft_of_two_arms_has_both(names):
    dataset = synthetic.dataset(
        lambda n: dict.fromkeys(("action", "state"), wander(n, 20, 12)), names=names
    )
    text = draft_mapping(dataset).replace("# left.", "left.").replace("# right.", "right.")
    table, actions = tomllib.loads(text)["robot"], [*dataset.body.action_names]
    assert (table["left"]["joints"], table["right"]["joints"]) == (actions[:6], actions[6:])


def test_episodes_are_chosen_by_their_own_numbers():
    dataset = synthetic.dataset(moving, 6)
    chosen = mapped(dataset, Entry(only=["0-3", 5], skip=1))
    assert [each.number for each in select_episodes(chosen, "", "3").stored] == [0, 2, 5]
    dataset = replace(
        dataset, stored=[replace(e, number=10 * n) for n, e in enumerate(dataset.stored)]
    )
    assert [each.name for each in select_episodes(dataset, "15-30", "").stored] == [
        "episode 2",
        "episode 3",
    ]
    for only, cause in (("7", "from 0 to 50"), ("a", "like 0-49")):
        with pytest.raises(UserError, match=cause):
            select_episodes(dataset, only, "")


@pytest.mark.parametrize(
    "cameras", [("left_wrist", "right_wrist"), ("top", "side", "wrist"), ("a", "b")]
)
def test_any_set_of_cameras_is_taken_unless_the_head_matters(cameras):
    dataset = synthetic.dataset(moving, cameras=cameras[::-1])
    assert Demonstrations.checked(dataset, Entry(), needs_head=False).cameras == cameras
    with pytest.raises(UserError, match="Set `head`"):
        Demonstrations.checked(dataset, Entry(), needs_head=True)


def test_black_and_frozen_cameras_are_named():
    def picture(camera, step):
        shown = {"good": step, "black": 0, "stuck": 0, "late": min(step, 10)}[camera]
        return synthetic.noise(camera, shown) * (camera != "black")

    dataset = synthetic.dataset(moving, cameras=("good", "black", "stuck", "late"), picture=picture)
    black, stuck = camera_warnings(dataset, [*dataset.cameras])
    assert "black is black" in black and "stuck is frozen" in stuck
    assert "late is frozen" in camera_fault(dataset, 0, "late", whole=True)
    assert camera_fault(dataset, 0, "good", whole=True) is None
