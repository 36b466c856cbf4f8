"""The co-training networks and their optimiser."""

import pytest
import torch

from crossmimic.models import colours
from crossmimic.models.diffusion import DiffusionHead, ShortConv
from crossmimic.models.flow import FlowHead
from crossmimic.models.keypoints import KeypointEncoder
from crossmimic.models.resnet import ResNetEncoder
from crossmimic.models.soap import Soap


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def descend(optimizer, loss, steps):
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)
    for _ in range(steps):
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()
        schedule.step()
    return loss().item()


def test_the_colour_kernels_agree_with_plain_pytorch():
    frames = torch.randint(256, (2, 16, 24, 3), dtype=torch.uint8)
    table = torch.randn(4096, colours.CHANNELS, requires_grad=True)
    given = frames, torch.randint(-20, 20, (2, 3)), table
    found, expected = colours._LookUp.apply(*given), colours.look_up(*given)
    weights = torch.randn_like(expected)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(y, table, weights) for y in (found, expected)))


def test_keypoints_learn_a_place_more_finely_than_their_grid():
    encoder = KeypointEncoder(0, None)

    def error():
        corners, frames = torch.randint(10, 34, (16, 2)), torch.zeros(16, 48, 48, 3).byte()
        for frame, (x, y) in zip(frames, corners, strict=True):
            frame[y : y + 4, x : x + 4] = 255
        pixels = encoder.points(frames)[:, 0] * 12 + 24
        return (pixels - (corners + 2)).abs().mean()

    descend(torch.optim.Adam(encoder.parameters(), 3e-3), error, 300)
    encoder.eval()
    assert error() < 0.5


def test_the_resnet_has_the_size_of_resnet_18():
    # torchvision's has 11,689,512 weights, of which its classifier has 513,000.
    assert sum(each.numel() for each in ResNetEncoder(2).parameters()) == 11_689_512 - 513_000


def test_the_flow_head_keeps_two_ways_apart():
    head = FlowHead(1, (4, 1), 32, draws=1, steps=8)
    chunks = torch.tensor([-1.0, 1.0]).repeat(64)[:, None, None].expand(-1, 4, 1)
    features = torch.ones(128, 1)
    adam = torch.optim.Adam(head.parameters(), 1e-2)
    descend(adam, lambda: head.errors(features, chunks).mean(), 400)

    drawn = head.sample(features, 1).mean((1, 2))
    assert (drawn.abs() - 1).abs().median() < 0.1 and 0.3 < (drawn > 0).float().mean() < 0.7


def test_diffusion_with_the_ideal_denoiser_draws_the_datas_distribution(monkeypatch):
    head, mean, spread = DiffusionHead(1, (4, 2), 8), 0.3, 0.15

    def ideal(noisy, levels, _):
        signal = head.signal[levels.long(), None, None]
        variance = signal * spread**2 + 1 - signal
        return (1 - signal).sqrt() * (noisy - signal.sqrt() * mean) / variance

    monkeypatch.setattr(head.unet, "forward", ideal)
    drawn = head.sample(torch.ones(500, 1), 1)
    assert drawn.mean().item() == pytest.approx(mean, abs=0.01)
    assert drawn.std().item() == pytest.approx(spread, abs=0.02)


@pytest.mark.parametrize(("kernel", "stride"), [(5, 1), (3, 2), (1, 1)])
def test_a_short_convolution_is_pytorchs_own(kernel, stride):
    layer = ShortConv(3, 6, kernel, stride, kernel // 2)
    steps = torch.randn(2, 3, 8, requires_grad=True)
    ours, theirs = (
        (each, *torch.autograd.grad(each.square().sum(), [steps, *layer.parameters()]))
        for each in (layer(steps), torch.nn.Conv1d.forward(layer, steps))
    )
    torch.testing.assert_close(ours, theirs)


def steps_taken(optimizer, gradients, **options):
    weight = torch.ones(gradients.shape[1:], requires_grad=True)
    built, path = optimizer([weight], lr=0.01, **{"weight_decay": 0, **options}), []
    for gradient in gradients:
        weight.grad = gradient
        built.step()
        path.append(weight.detach().clone())
    return torch.stack(path).diff(dim=0)


def test_soap_is_adamw_until_it_first_turns():
    gradients = torch.randn(40, 4, 3, 2)
    expected = steps_taken(torch.optim.AdamW, gradients, betas=(0.95, 0.99), weight_decay=0.1)
    torch.testing.assert_close(steps_taken(Soap, gradients, weight_decay=0.1), expected)


def test_soap_evens_out_directions_that_adam_cannot():
    slant = torch.linalg.qr(torch.randn(6, 6)).Q * torch.logspace(0, -2, 6)
    gradients = slant @ torch.randn(2000, 6, 10)

    def unevenness(optimizer):
        steps = steps_taken(optimizer, gradients)[1000:].transpose(1, 2).flatten(0, 1)
        return torch.linalg.cond(steps)

    assert unevenness(Soap) < 2 < 20 < unevenness(torch.optim.AdamW)
