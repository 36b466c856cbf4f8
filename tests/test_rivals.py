"""The parts of the methods that EB-LAIfO is compared with."""

import numpy as np
import pytest
import torch
from scipy import ndimage, stats

from crossmimic import UserError
from crossmimic.algorithms.eb_laifo.augmentation import augment_
from crossmimic.algorithms.eb_laifo.baselines.c_laifo import ContrastiveLoss
from crossmimic.algorithms.eb_laifo.baselines.disentangail import Information
from crossmimic.algorithms.eb_laifo.baselines.patchail import PatchReward, similarity
from crossmimic.algorithms.eb_laifo.config import resolve
from crossmimic.data.video import resample
from crossmimic.ops.colours import blur_, blurred_anywhere, mix_, mixed_anywhere
from crossmimic.training.folder import Run


def augmented(pixels, seed, **chosen):
    packed = (pixels - 128).to(torch.int8).contiguous().view(torch.uint8)
    augment_(packed, resolve("c-laifo", "smoke", chosen), np.random.default_rng(seed))
    return packed.view(torch.int8).long() + 128


def test_brightness_is_one_factor_for_each_place_in_the_stack():
    pixels = torch.tensor([50, 255]).expand(4, 3, 3, 2, 2)
    found = augmented(pixels, 0, augmentation="brightness")
    factors = np.random.default_rng(0).uniform(1, 4, 3)
    assert (found == found[:1, :, :1, :1]).all()
    assert found[0, :, 0, 0].tolist() == [[round(50 * factor), 255] for factor in factors]


def test_colours_are_greyed_and_inverted_at_their_published_rates():
    pixels = torch.full((1, 1, 3, 8, 8), 60)
    pixels[..., 4:] = torch.tensor([140, 100, 120])[:, None, None]
    found = torch.cat([augmented(pixels, seed)[:, 0] for seed in range(500)]).float()
    dark, light = found[..., 0, 0], found[..., 0, -1]
    assert (light.mean(1) < dark.mean(1)).float().mean() == pytest.approx(0.2, abs=0.05)
    assert (light.std(1) == 0).float().mean() == pytest.approx(0.2, abs=0.05)
    assert (found[..., 0, 3] != dark).any(1).float().mean() == pytest.approx(0.2, abs=0.05)


def test_the_colour_kernel_is_its_definition_and_leaves_other_places_alone():
    random = np.random.default_rng(0)
    before = torch.from_numpy(random.integers(-128, 128, (4, 2, 3, 8, 8), np.int8))
    weights, after = random.normal(0, 0.5, (3, 7)).astype(np.float32), before.clone()
    mix_(after, 1, weights)
    weights[:, 6] += 128 * (weights[:, :6].sum(1) - 1)
    expected = mixed_anywhere(before[:, 1], torch.from_numpy(weights))
    assert (after[:, 1] != expected).float().mean() < 0.01
    assert torch.equal(after[:, 0], before[:, 0])


def test_both_blurs_are_scipys():
    stacks = np.random.default_rng(0).integers(-128, 128, (2, 1, 3, 8, 8), np.int8)
    expected = ndimage.gaussian_filter(stacks * 1.0, 1.5, mode="mirror", radius=1, axes=(3, 4))
    plain = blurred_anywhere(torch.from_numpy(stacks[:, 0]), np.exp(-0.5 / 1.5**2))
    blur_(torch.from_numpy(stacks), 0, 1.5)
    np.testing.assert_allclose(stacks, expected, atol=0.501)
    np.testing.assert_allclose(plain, expected[:, 0], atol=0.501)


def test_events_cannot_be_recoloured():
    with pytest.raises(UserError, match="--perception rgb"):
        resolve("eb-laifo", "fast", {"augment_control": True})


def test_the_contrastive_loss_is_the_cross_entropy_of_bilinear_scores():
    loss = ContrastiveLoss(5, resolve("c-laifo", "smoke", {"latent_dim": 3}))
    latents, keys = torch.randn(2, 5, 3, requires_grad=True), torch.randn(1, 5, 3)
    scores = torch.einsum("ia,ab,jb->ij", latents[0], loss.bilinear, keys[0])
    expected = (scores.logsumexp(1) - scores.diag()).mean()
    terms = loss.terms(None, None, {"agent": latents, "keys": keys})
    torch.testing.assert_close(terms, {"representation_loss": (1, expected)})


def test_patchails_paper_discriminator_has_29_by_29_patches():
    model = PatchReward(0, resolve("patchail", "paper", {}))
    assert model.rest(model.first(torch.zeros(1, 18, 64, 64))).shape == (1, 1, 29, 29)


@pytest.mark.parametrize(("preset", "slope"), [("smoke", 0), ("paper", 1)])
def test_patchails_penalty_trains_as_one_taken_at_the_pixels_does(preset, slope):
    model = PatchReward(0, resolve("patchail", preset, {})).double()
    pixels = torch.randn(2, model.first.in_channels, 16, 16).double().requires_grad_()
    logits = model.rest(model.first(pixels))
    (slopes,) = torch.autograd.grad(logits.sum(), pixels, create_graph=True)
    expected = (slopes.flatten(1).norm(dim=1) - slope).square().sum() / logits.numel()
    found = model._penalty(*[model.first(pixels)] * 2)
    torch.testing.assert_close(found.double(), expected, rtol=1e-4, atol=0)
    gradients = (torch.autograd.grad(each, model.first.weight) for each in (found, expected))
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-9)


def test_patchails_similarity_is_exp_of_minus_scipys_divergence():
    logits, typical = torch.randn(4, 9), torch.randn(9)
    expected = [np.exp(-stats.entropy(row, typical.sigmoid())) for row in logits.sigmoid()]
    np.testing.assert_allclose(similarity(logits, typical), expected, rtol=1e-5)


@pytest.mark.parametrize(("apart", "bits"), [(0, 0), (2, 0.486), (10, 1)])
def test_the_information_estimate_finds_the_bits_in_two_gaussians(apart, bits):
    """0.486 is the capacity of a binary signal in Gaussian noise of its own power."""
    torch.manual_seed(0)
    estimator = Information(1)
    adam = torch.optim.Adam(estimator.parameters(), 0.01)
    for count in [256] * 150 + [20_000]:
        found, loss = estimator(torch.randn(count, 1), torch.randn(count, 1) + apart)
        adam.zero_grad()
        loss.backward()
        adam.step()
    assert found.item() == pytest.approx(bits, abs=0.04)


def test_disentangail_takes_footage_without_skill_and_no_other_method_does(cli, smoke, tmp_path):
    priors = tmp_path / "priors"
    flags = "--look", "other", "--expert", "random", "--episodes", 2, "--size", 32
    cli("record", "--env", "toy:Slide-v0", *flags, "--out", priors)
    assert not np.array_equal(*([*resample(file, 10, 32)] for file in priors.iterdir()))
    with pytest.raises(UserError, match="Give --prior-videos"):
        smoke(tmp_path / "run", method="disentangail")
    with pytest.raises(UserError, match="no use for --prior-videos"):
        smoke(tmp_path / "run", prior_videos=priors)
    run = Run.open(smoke(tmp_path / "run", method="disentangail", prior_videos=priors, steps=100))
    stored = run.tensors("videos")
    assert stored["learner_prior"]["added"] == stored["video_prior"]["added"] == 24
    assert 0 <= run.metrics()[-1]["prior_bits"] <= 1
