import json
import math

import pytest
import torch
from scipy.stats import norm
from torch.testing import assert_close

from pilco import Bound, Box, Constraint, Gaussian, HalfSpace
from pilco.gaussian import as_tensor, sobol_normal

X = Gaussian([0.3, -0.2, 0.1, 0], torch.diag(as_tensor([0.04, 0.25, 1, 1])))
CONSTRAINTS = [
    Bound(0, low=0),
    Bound(1, -0.5, 0.1, inside=False),
    Box([0, 2], [0, -1], [math.inf, 1]),
    Box([0, 1], -0.4, 0.4, inside=False),
    HalfSpace([1, 2], 0.5),
    HalfSpace([1, 0, -1], 0, inside=False),
]


@pytest.mark.parametrize("constraint", CONSTRAINTS)
def test_the_chance_matches_sampling(constraint):
    frequency = constraint.broken(X.at(sobol_normal(2**14, 4)), 1).double().mean()
    assert_close(constraint.chance(X, 1), frequency, atol=3e-3, rtol=0)
    rebuilt = Constraint(**json.loads(json.dumps(constraint.settings(), allow_nan=False)))
    assert rebuilt.chance(X, 1) == constraint.chance(X, 1)


def test_a_bound_of_zero_is_enforced_and_risk_uses_the_standard_deviation():
    assert Bound(0, low=0).chance(X, 1).item() == pytest.approx(norm.cdf(-0.3 / 0.2))
    assert Bound(1, high=0).broken(as_tensor([[0, 1e-9], [0, -1e-9]]), 0).tolist() == [True, False]


def test_an_infinite_limit_leaves_the_gradient_finite():
    x = Gaussian(X.mean.clone().requires_grad_(), X.cov.clone().requires_grad_())
    gradients = torch.autograd.grad(Bound(0, low=0).chance(x, 1), [x.mean, x.cov])
    assert all(each.isfinite().all() and each.any() for each in gradients)


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="low < high"):
        Bound(0, 1, -1)
    with pytest.raises(ValueError, match="finite limit"):
        Bound(0)
    with pytest.raises(ValueError, match="reads entry 3"):
        Bound(3, low=0).chance(X, 1)
