"""Agreement with the original MATLAB toolbox, on the compiled and on the plain path."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from experiments.benchmarks.rollout import read_case
from pilco.utils.lbfgs import value_and_gradient

CASES = sorted((Path(__file__).parents[1] / "data" / "toolbox").glob("*[0-9].json"))


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_rollout(path, compiled):
    case = json.loads(path.read_text())
    expected, (objective, policy) = case["expected"], read_case(case, compiled)
    value, gradient = value_and_gradient(objective.of(policy), policy.vector())
    wanted = np.concatenate([np.ravel(expected["gradient"][name]) for name in policy.parameters])
    assert value == pytest.approx(expected["value"], rel=1e-6)
    assert np.linalg.norm(gradient.numpy() - wanted) < 1e-4 * np.linalg.norm(wanted)

    rows, actions = objective.predict(policy), len(case["max_action"])
    states = rows.marginal(range(len(case["initial_mean"])))
    for name, ours in {
        "means": states.mean,
        "covs": states.cov,
        "cost_means": objective.cost.mean(rows, actions),
        "cost_variances": objective.cost.variance(rows, actions),
    }.items():
        assert_allclose(ours[0], expected[name], atol=1e-4 * np.abs(expected[name]).max())


def test_every_case_is_present():
    assert len(CASES) == 7
