import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from crossmimic import ops
from crossmimic.ops.motion_events import motion_events


def random_frames(seed, *shape, low=0, high=256):
    return torch.from_numpy(np.random.default_rng(seed).integers(low, high, (*shape, 3), np.uint8))


def log_brightness(pixel):
    red, green, blue = pixel.tolist()
    return math.log((0.299 * red + 0.587 * green + 0.114 * blue) / 255 + 1e-5)


@given(st.integers(0, 999), st.floats(0.05, 1), st.integers(0, 2))
def test_matches_equation_2_pixel_by_pixel(seed, threshold, shift):
    frames = random_frames(seed, 3, 4, 5)
    events = ops.events(frames, threshold, shift)
    assert events.dtype == torch.int8 and events.shape == (2, 4, 5)
    for t, u, v in np.ndindex(2, 4, 5):
        earlier = frames[t, min(u + shift, 3), min(v + shift, 4)]
        change = log_brightness(frames[t + 1, u, v]) - log_brightness(earlier)
        if abs(abs(change) - threshold) > 1e-5:
            assert events[t, u, v] == (change >= threshold) - (change <= -threshold)


def test_leading_dimensions_are_a_batch():
    frames = random_frames(0, 2, 3, 4, 6, 6)
    assert torch.equal(ops.events(frames, shift=1)[1, 2], ops.events(frames[1, 2], shift=1))


def test_brighter_light_changes_nothing():
    frames = random_frames(0, 4, 16, 16, low=20, high=85)
    assert (ops.events(frames) != ops.events(3 * frames)).float().mean() < 0.002


def test_a_still_background_leaves_no_trace():
    def scene(background):
        frames = background.repeat(2, 1, 1, 1)
        frames[0, 4:8, 2:6] = frames[1, 4:8, 4:8] = 255
        return ops.events(frames)

    one, other = (scene(random_frames(seed, 1, 12, 12, high=150)) for seed in (0, 1))
    assert torch.equal(one, other)
    assert (one[0, 4:8, 6:8] == 1).all() and (one[0, 4:8, 2:4] == -1).all()
    assert one.abs().sum() == 16


def test_the_shift_shows_the_edges_of_a_still_scene():
    frames = torch.full((2, 6, 6, 3), 50, dtype=torch.uint8)
    frames[:, :, 3:] = 200
    assert not ops.events(frames).any()
    assert ops.events(frames, shift=1)[0].tolist() == [[0, 0, -1, 0, 0, 0]] * 6


def test_reversing_time_flips_the_sign_and_unsigned_drops_it():
    frames = random_frames(0, 2, 8, 8)
    assert torch.equal(ops.events(frames.flip(0)), -ops.events(frames))
    assert torch.equal(ops.events(frames, signed=False), ops.events(frames).abs())


def test_noise_fires_at_the_gaussian_rate():
    torch.manual_seed(0)
    events = ops.events(torch.full((2, 300, 300, 3), 99, dtype=torch.uint8), 0.15, noise=0.1)
    tail = math.erfc(1.5 / math.sqrt(2)) / 2
    for sign in (1, -1):
        assert (events == sign).float().mean() == pytest.approx(tail, rel=0.05)


def test_stays_on_the_frames_device():
    frames = random_frames(0, 2, 4, 4).to("meta")
    assert ops.events(frames, shift=1, noise=0.1).device.type == "meta"


@pytest.mark.cuda
def test_cuda_agrees_with_the_cpu():
    frames = random_frames(0, 8, 64, 64)
    differ = ops.events(frames.cuda(), shift=1).cpu() != ops.events(frames, shift=1)
    assert differ.float().mean() < 1e-3


@pytest.mark.parametrize("frames", [torch.zeros(2, 4, 4, 3), torch.zeros(2, 3, 4, 4).byte()])
def test_refuses_floats_and_channels_first(frames):
    with pytest.raises(ValueError, match="uint8"):
        ops.events(frames)


@pytest.mark.parametrize(("ground", "body"), [(20, 200), (200, 20), (100, 130), (255, 0)])
@pytest.mark.parametrize("step", [1, -1])
def test_motion_events_show_the_way_of_an_edge_at_any_contrast(ground, body, step):
    frames = torch.full((2, 12, 16, 3), ground, dtype=torch.uint8)
    frames[0, :, 5:10] = frames[1, :, 5 + step : 10 + step] = body
    expected = (frames[0] != frames[1])[..., 0] * -step
    assert motion_events(frames)[0].tolist() == expected.tolist()
