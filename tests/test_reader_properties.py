"""What holds for any dataset: it reads as it was written, and a cut file is never misread."""

import h5py
import lab
import numpy as np
import pytest
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import crossmimic

FEW = settings(max_examples=10)


@st.composite
def episodes(draw):
    """Each one's actions."""
    width, numbers = draw(st.integers(1, 9)), st.floats(-1e6, 1e6, width=32)
    lengths = draw(st.lists(st.integers(2, 6), min_size=1, max_size=12))
    return [draw(arrays(np.float32, (length, width), elements=numbers)) for length in lengths]


def write_lerobot(folder, actions):
    def columns(index):
        return {"action": actions[index], "observation.state": -actions[index]}

    return lab.write_lerobot_v2(folder / "data", columns, cameras=(), episodes=len(actions))


def write_robomimic(folder, actions):
    with h5py.File(folder / "data.hdf5", "w") as file:
        for index, each in enumerate(actions):
            file[f"data/demo_{index}/actions"] = each
            file[f"data/demo_{index}/obs/robot0_joint_pos"] = -each
    return folder / "data.hdf5"


def write_aloha(folder, actions):
    for index, each in enumerate(actions):
        with h5py.File(folder / f"episode_{index}.hdf5", "w") as file:
            file["action"], file["observations/qpos"] = each, -each
    return folder


def write_zarr(folder, actions):
    store, joined = zarr.open_group(folder / "a.zarr", zarr_format=2), np.concatenate(actions)
    store.create_array("data/action", data=joined, chunks=(16, joined.shape[1]))
    store["meta/episode_ends"] = np.cumsum([len(each) for each in actions])
    return folder / "a.zarr"


WRITERS = pytest.mark.parametrize(
    "write", [write_lerobot, write_robomimic, write_aloha, write_zarr]
)


def actions_in(path):
    return [episode.actions.tolist() for episode in crossmimic.open_dataset(path)]


@WRITERS
@FEW
@given(actions=episodes())
def test_episodes_read_as_they_were_written(tmp_path_factory, write, actions):
    path = write(tmp_path_factory.mktemp("data"), actions)
    assert actions_in(path) == [each.tolist() for each in actions]


@WRITERS
@settings(max_examples=25)
@given(choice=st.randoms())
def test_a_cut_file_is_named_or_changes_nothing(tmp_path_factory, write, choice):
    folder = tmp_path_factory.mktemp("data")
    actions = np.arange(1, 25, dtype=np.float32).reshape(2, 4, 3)
    path = write(folder, actions)
    file = choice.choice(sorted(each for each in folder.rglob("*") if each.is_file()))
    file.write_bytes(file.read_bytes()[: choice.randrange(file.stat().st_size)])
    try:
        found, said = actions_in(path), str(crossmimic.open_dataset(path).warnings)
    except crossmimic.UserError as error:
        found, said = None, str(error)
    assert found == actions.tolist() or str(folder) in said
