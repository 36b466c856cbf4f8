"""DTW, transport, MMD and the loss that joins them, against tslearn, POT and GeomLoss."""

import geomloss
import numpy as np
import ot
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tslearn import metrics

from crossmimic import AlignmentLoss, ops
from crossmimic.ops import transport
from crossmimic.ops.discrepancy import squared_distances

seeds = st.integers(0, 2**16)


def normal(seed, *shapes):
    generator = torch.Generator().manual_seed(seed)
    return [torch.randn(shape, generator=generator, dtype=torch.float64) for shape in shapes]


@pytest.mark.parametrize("gamma", [0, 0.1])
@pytest.mark.parametrize("with_gradient", [False, True], ids=["numba", "pytorch"])
@given(seed=seeds, steps=st.integers(1, 9), other_steps=st.integers(1, 9))
def test_dtw_is_that_of_the_unmasked_steps(gamma, with_gradient, seed, steps, other_steps):
    a, b = normal(seed, (3, steps, 2), (4, other_steps, 2))
    a_mask, b_mask = (each[..., 0] >= each[..., 0].amax(1, True).clamp(max=-0.5) for each in (a, b))
    a[~a_mask], b[~b_mask] = torch.nan, torch.nan

    found = ops.pairwise_dtw(a.requires_grad_(with_gradient), b, a_mask, b_mask, gamma=gamma)

    for n, m in np.ndindex(3, 4):
        pair = a[n, a_mask[n]].detach().numpy(), b[m, b_mask[m]].numpy()
        expected = metrics.soft_dtw(*pair, gamma) if gamma else metrics.dtw(*pair) ** 2
        assert found[n, m].item() == pytest.approx(expected)


@pytest.mark.parametrize("gamma", [0, 0.5])
def test_dtw_has_the_gradient_of_tslearns_alignment(gamma):
    a, b = normal(0, (1, 7, 3), (1, 5, 3))
    pair = a[0].numpy().copy(), b[0].numpy()
    if gamma:
        weights, _ = metrics.soft_dtw_alignment(*pair, gamma)
    else:
        weights = np.zeros((7, 5))
        weights[*np.transpose(metrics.dtw_path(*pair)[0])] = 1

    ops.pairwise_dtw(a.requires_grad_(), b, gamma=gamma).backward()

    expected = 2 * (weights[..., None] * (pair[0][:, None] - pair[1])).sum(1)
    np.testing.assert_allclose(a.grad[0], expected, atol=1e-9)


def test_dtw_passes_a_nan_on_and_works_where_gradients_are_off():
    a, b = (each.float() for each in normal(0, (2, 5, 2), (3, 5, 2)))
    a[1, 2] = torch.nan
    with torch.no_grad():
        found = ops.pairwise_dtw(a.requires_grad_(), b)
    assert found.isnan().tolist() == [[False] * 3, [True] * 3]


@pytest.mark.parametrize("shape", [(6, 6), (9, 4), (3, 8)])
def test_the_plan_and_its_gradient_are_those_of_pot(shape):
    cost, weights = normal(1, shape, shape)
    masses = [torch.full((side,), 1 / side, dtype=torch.float64) for side in shape]
    theirs = ot.sinkhorn(*masses, cost.requires_grad_(), 0.3, "sinkhorn_log", stopThr=1e-13)
    ours = ops.sinkhorn(cost, 0.3)

    torch.testing.assert_close(ours.plan, theirs, atol=1e-7, rtol=0)
    for found, expected in ((ours.cost, theirs * cost), (ours.plan * weights, theirs * weights)):
        gradients = (
            torch.autograd.grad(each.sum(), cost, retain_graph=True)[0]
            for each in (found, expected)
        )
        torch.testing.assert_close(*gradients, atol=1e-6, rtol=0)


@pytest.mark.filterwarnings("ignore:If reg_type")
@pytest.mark.parametrize("shape", [(6, 6), (9, 4), (3, 8)])
def test_an_unbalanced_plan_and_its_gradient_are_those_of_pot(shape):
    cost, weights = normal(1, shape, shape)
    masses = [torch.full((side,), 1 / side, dtype=torch.float64) for side in shape]
    theirs = ot.sinkhorn_unbalanced(
        *masses, cost.requires_grad_(), 0.3, (np.inf, 0.5), stopThr=1e-13
    )
    ours = ops.sinkhorn(cost, 0.3, rho=0.5)

    torch.testing.assert_close(ours.plan, theirs, atol=1e-7, rtol=0)
    gradients = (
        torch.autograd.grad((each * weights).sum(), cost)[0] for each in (ours.plan, theirs)
    )
    torch.testing.assert_close(*gradients, atol=1e-6, rtol=0)


@given(seeds, st.integers(1, 40), st.integers(1, 40), st.sampled_from([0.01, 0.1, 10]))
def test_unbalanced_transport_is_optimal_at_the_papers_epsilon(seed, rows, columns, rho):
    cost = squared_distances(*normal(seed, (rows, 5), (columns, 5))) / 20
    plan = ops.sinkhorn(cost, 1e-4, rho=rho).plan
    # Mass goes only where the cost and the price of one more unit are least.
    prices = cost + rho * (columns * plan.sum(0)).clamp(min=1e-6).log()
    regret = prices - prices.where(plan.sum(0) > 1e-5, torch.inf).amin(1, keepdim=True)
    assert (plan * regret).sum() < 5e-4


def test_with_a_reach_a_source_sample_that_is_like_none_is_left_alone():
    near, actions = normal(0, (8, 3), (9, 4, 2))
    source = torch.cat([near + 0.1, torch.full((1, 3), 9.0)]).requires_grad_()
    pulls = []
    for reach in (None, 0.5):
        loss = AlignmentLoss(pairing="none", reach=reach)(source, near, actions, actions[:8])
        pulls.append(torch.autograd.grad(loss, source)[0].norm(dim=1))
    assert pulls[0][-1] > 1 and pulls[1][-1] < 1e-6 < pulls[1][:-1].min()


@given(seeds, st.integers(1, 40), st.integers(1, 40), st.sampled_from([0.01, 1, 30]))
def test_transport_converges_at_the_papers_epsilon(seed, rows, columns, scale):
    cost = (scale**2 * squared_distances(*normal(seed, (rows, 5), (columns, 5)))).requires_grad_()

    found = ops.sinkhorn(cost, 1e-4)
    found.cost.backward()

    assert (found.plan.sum(1) * rows - 1).abs().max() < 1e-4
    assert (found.plan.sum(0) * columns - 1).abs().max() < 1e-4
    exact = ot.emd2([], [], cost.detach().numpy())
    assert found.cost.item() == pytest.approx(exact, rel=1e-6, abs=1e-4 * np.log(40))
    # Adding a constant to every cost adds it to the result.
    assert cost.grad.sum().item() == pytest.approx(1, abs=1e-3)


def test_the_solver_for_other_devices_finds_the_same_plan(monkeypatch):
    cost = squared_distances(*normal(0, (20, 3), (12, 3)))
    expected = ops.sinkhorn(cost, 1e-4).plan
    monkeypatch.setattr(
        transport,
        "_solve_in_loops",
        lambda cost, *rest: transport._solve_in_tensors(torch.tensor(cost), *rest).numpy(),
    )
    torch.testing.assert_close(ops.sinkhorn(cost, 1e-4).plan, expected)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (lambda a, b: ops.mmd(a, b, 0.7) / 2, geomloss.SamplesLoss("gaussian", blur=0.7)),
        (
            lambda a, b: AlignmentLoss(pairing="none", debias=True)(a, b, a, b),
            geomloss.SamplesLoss("sinkhorn", blur=0.01, scaling=0.999),
        ),
    ],
    ids=["mmd", "transport"],
)
def test_values_and_gradients_are_those_of_geomloss(ours, theirs):
    a, b = normal(2, (8, 3), (8, 3))
    found, expected = ours(a.requires_grad_(), b), theirs(a, b)
    assert found.item() == pytest.approx(expected.item(), rel=2e-3)
    gradients = (torch.autograd.grad(each, a)[0] for each in (found, expected))
    torch.testing.assert_close(*gradients, atol=5e-3, rtol=0)


@pytest.mark.parametrize("pairing", ["dtw", "mse"])
def test_the_loss_follows_algorithm_1(pairing):
    human, robot, human_moves, robot_moves = normal(3, (9, 4), (6, 4), (9, 8, 2), (6, 8, 2))
    measure = metrics.dtw if pairing == "dtw" else lambda a, b: np.square(a - b).mean()
    cost = ot.dist(human.numpy(), robot.numpy()) / 2
    for j, moves in enumerate(robot_moves.numpy()):
        cost[np.argmin([measure(each, moves) for each in human_moves.numpy()]), j] *= 0.1

    loss = AlignmentLoss(pairing=pairing)(
        human.requires_grad_(), robot, human_moves.requires_grad_(), robot_moves
    )
    loss.backward()

    assert loss.item() == pytest.approx(ot.emd2([], [], cost), abs=1e-3)
    assert human.grad.abs().sum() > 0 and human_moves.grad is None


@given(seeds)
def test_shuffling_one_batch_leaves_the_loss_unchanged(seed):
    human, robot, human_moves, robot_moves = normal(seed, (8, 4), (8, 4), (8, 6, 2), (8, 5, 2))
    # Two people who hold still tie for nearest.
    human_moves[:2] = 0
    order, loss = normal(seed, (8,))[0].argsort(), AlignmentLoss()
    expected = loss(human, robot, human_moves, robot_moves)
    torch.testing.assert_close(loss(human[order], robot, human_moves[order], robot_moves), expected)
    torch.testing.assert_close(loss(human, robot[order], human_moves, robot_moves[order]), expected)


def test_shrinking_does_not_lower_the_normalised_loss():
    human, robot, *moves = normal(0, (8, 2, 3), (8, 2, 3), (8, 6, 2), (8, 6, 2))
    loss = AlignmentLoss(normalize=True)
    torch.testing.assert_close(loss(human / 10, robot / 10, *moves), loss(human, robot, *moves))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: ops.pairwise_dtw(torch.ones(2, 3, 4), torch.ones(2, 3, 5)), r"\(M, U, D\)"),
        (lambda: ops.pairwise_dtw(*torch.ones(2, 1, 3, 1), torch.zeros(1, 3).bool()), "one step"),
        (lambda: ops.sinkhorn(torch.ones(2, 2), 0), "epsilon"),
        (lambda: ops.sinkhorn(torch.full((2, 2), torch.nan), 1), "finite"),
        (lambda: ops.sinkhorn(torch.ones(5000, 1), 1), "4096"),
        (lambda: AlignmentLoss()(*torch.ones(2, 3, 4), *torch.ones(2, 5, 4, 2)), "as many"),
    ],
)
def test_bad_arguments_are_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


@pytest.mark.cuda
def test_the_loss_is_the_same_on_cuda():
    inputs = normal(0, (32, 8), (32, 8), (32, 16, 2), (32, 16, 2))
    on_cuda = AlignmentLoss()(*(each.cuda() for each in inputs))
    torch.testing.assert_close(on_cuda.cpu(), AlignmentLoss()(*inputs))
