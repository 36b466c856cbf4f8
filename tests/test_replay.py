import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from crossmimic.algorithms.eb_laifo.assembly import build_learner
from crossmimic.algorithms.eb_laifo.config import EB_LAIFO, resolve
from crossmimic.data import packed_frames
from crossmimic.data.replay import Replay
from crossmimic.envs.scene import make_env
from crossmimic.envs.simulator import Simulator


@given(st.lists(st.integers(2, 9), min_size=1, max_size=12), st.integers(12, 40))
def test_windows_and_stacks_stay_inside_their_episode(lengths, capacity):
    replay = Replay(capacity, history=3)
    for episode, length in enumerate(lengths):
        replay.add({"id": np.array([[episode, time, length] for time in range(length)])})
    windows = replay.sample(32, 3, np.random.default_rng(0))
    stacks = replay.take("id", replay.with_history(windows.rows[:, 0])).numpy()
    taken = replay.take("id", windows.rows).numpy()
    for window, mask, stack in zip(taken, windows.mask, stacks, strict=True):
        episode, start, length = window[0]
        assert start < length - 1
        assert (window[:, 0] == episode).all() and (stack[:, 0] == episode).all()
        assert window[:, 1].tolist() == [min(start + k, length - 1) for k in range(4)]
        assert mask.tolist() == [start + k < length for k in (1, 2, 3)]
        assert stack[:, 1].tolist() == [max(start - k, 0) for k in (2, 1, 0)]


def test_a_full_replay_does_not_grow_and_keeps_the_newest():
    replay, sizes = Replay(10), set()
    for times in np.split(np.arange(35), [4, 17, 28]):
        replay.add({"time": times})
        sizes.add(replay.nbytes)
    assert len(sizes) == 1 and sorted(replay.take("time", np.arange(10))) == list(range(25, 35))


def test_a_restored_replay_goes_on_like_the_original():
    original, restored = Replay(10), Replay(10)
    for times in np.split(np.arange(15), 3):
        original.add({"time": times})
    restored.restore(original.snapshot())
    for replay in (original, restored):
        replay.add({"time": np.array([15, 16])})
    torch.testing.assert_close(restored.snapshot(), original.snapshot())


@pytest.mark.parametrize("preset", ["fast", "paper"])
def test_a_million_steps_of_events_fit_in_one_and_a_half_gigabytes(preset):
    settings = resolve(
        "eb-laifo", preset, {"replay_steps": 1_000_000, "action_repeat": 1, "device": "cpu"}
    )
    with make_env("walker-walk") as env:
        simulator, shown = Simulator(env, 1, 64), Replay(1)
        shown.add({"planes": np.zeros((1, 1, 64, 16), np.uint8)})
        learner = build_learner(EB_LAIFO, simulator, settings, {"videos": shown.snapshot()})
        row = learner.explorer.observe(simulator.reset(0), first=True)
        learner.replay.add({name: value[None] for name, value in row.items()})
    assert 1.0e9 < learner.replay.nbytes < 1.5e9


@given(st.integers(0, 999), st.sampled_from([(2, 1, 1), (8, 3, 127)]))
def test_unpacking_equals_padding_and_cropping(seed, kind):
    bits, channels, bound = kind
    random = np.random.default_rng(seed)
    values = random.integers(-bound, bound, (6, channels, 8, 8), np.int8, endpoint=True)
    rows, shifts = random.integers(0, 6, (4, 2)), random.integers(-3, 4, (4, 2))
    packed = torch.from_numpy(packed_frames.pack(values, bits)[rows])
    gathered = packed_frames.unpack_anywhere(packed, bits, torch.from_numpy(shifts))
    for patch in (1, 4):
        expected = torch.nn.functional.pixel_unshuffle(gathered, patch).permute(0, 2, 3, 1)
        assert torch.equal(packed_frames.unpack(packed, bits, shifts, patch), expected)
    for stack, row, (down, right) in zip(gathered, rows, shifts + 3, strict=True):
        pictures = torch.from_numpy(values[row]).flatten(0, 1).float()
        padded = torch.nn.functional.pad(pictures, (3, 3, 3, 3), "replicate")
        np.testing.assert_array_equal(stack, padded[:, down : down + 8, right : right + 8])
