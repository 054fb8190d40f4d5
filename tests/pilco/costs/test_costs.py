import pytest
import torch
from torch.testing import assert_close

from pilco import FunctionCost, Gaussian, QuadraticCost, SaturatingCost
from pilco.gaussian import sobol_normal

NEAR = SaturatingCost([0.5, 0], 0.8, [[1, 0, 0.5], [0, 1, 0]])
SQUARE = QuadraticCost([0, 1], [2, 1], [[1, 0, 0, 0], [0, 0, 0, 1]])
COSTS = {
    "saturating": NEAR,
    "quadratic": SQUARE,
    "moving": SaturatingCost(torch.linspace(0, 1, 5)[:, None], 1.0),
    "sum": NEAR + 0.2 * SQUARE + NEAR.widened(3),
    "discounted": NEAR.discounted(0.5),
}


@pytest.fixture
def rows(normal):
    """Five steps of three observed entries and an action."""
    root = 0.4 * normal(5, 4, 4)
    return Gaussian(0.5 * normal(5, 4), root @ root.mT)


@pytest.mark.parametrize("name", COSTS)
def test_moments_match_sampling(name, rows):
    sampled = COSTS[name].at(rows.at(sobol_normal(2**15, 4)), 1)
    assert_close(COSTS[name].mean(rows, 1), sampled.mean(0), rtol=2e-3, atol=1e-4)
    assert_close(COSTS[name].variance(rows, 1), sampled.var(0), rtol=0.03, atol=1e-5)


def test_discounts_and_targets_follow_the_step():
    still = torch.zeros(3, 4).double()
    moving = QuadraticCost([[0], [1], [2], [3]])
    assert moving.at(still, 1).tolist() == [0, 1, 4]
    assert moving.discounted(0.5).at(still, 1, first=1).tolist() == [0.5, 1, 9 / 8]
    timed = FunctionCost(lambda state, action, step: (state[:, 0] - step) ** 2)
    assert timed.at(still.expand(2, 3, 4), 1, first=1).tolist() == [[1, 4, 9]] * 2
    with pytest.raises(ValueError, match="4 steps, not 5"):
        moving.at(still, 1, first=2)


def test_sigma_points_are_exact_for_a_quadratic_function(rows):
    cost = FunctionCost(lambda state, action: (state[:, 0] / 2) ** 2 + (action[:, 0] - 1) ** 2)
    assert_close(cost.mean(rows, 1), SQUARE.mean(rows, 1))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(([0], 0), "width"), (([0, 0], 1, [[1, 0]]), "2 rows"), (([float("nan")], 1), "finite")],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        SaturatingCost(*arguments)
