import math

import pytest
import torch

from pilco.utils.lbfgs import lbfgs


def not_a_number(x):
    return x.sum() * math.nan


def failed_factorisation(x):
    return torch.linalg.cholesky(-torch.eye(2))


def infinite_gradient(x):
    return (x - x.detach()).abs().sqrt().sum() - 100


@pytest.mark.parametrize("failure", [not_a_number, failed_factorisation, infinite_gradient])
def test_the_search_backs_off_and_goes_on(failure):
    failures = []

    def objective(x):
        if x[0] > 0.4:
            failures.append(x)
            return failure(x)
        return (x[0] - 0.3) ** 2 + (x[1] - x[0]) ** 2 / 10

    best = lbfgs(objective, torch.zeros(2).double(), 50)
    assert failures
    assert best.converged
    assert best.point.tolist() == pytest.approx([0.3, 0.3], abs=1e-3)


def test_an_unusable_start_is_returned_as_it_was():
    best = lbfgs(not_a_number, torch.ones(2).double(), 50)
    assert (best.point.tolist(), best.value) == ([1, 1], math.inf)


def test_the_budget_is_exact_and_the_best_point_survives():
    values = []

    def rosenbrock(x):
        values.append((1 - x[0]) ** 2 + 100 * (x[1] - x[0] ** 2) ** 2)
        return values[-1]

    best = lbfgs(rosenbrock, -torch.ones(2).double(), 7)
    assert (len(values), best.evaluations, best.converged) == (7, 7, False)
    assert best.value == min(values).item()
