import numpy as np
import pytest
import torch

import pilco
from pilco.costs.scores import Scores


def ridge(state, action):
    """Highest on the way from the start at 0 to the goal at 2."""
    return 0.05 * (state[:, 0] - 2) ** 2 + torch.exp(-8 * (state[:, 0] - 1) ** 2)


def total(cost, places):
    episode = pilco.Episode(np.array([0, *places])[:, None], [0] * len(places), ending="terminated")
    return Scores(cost, [episode], (), 8).totals[0]


NEAR = pilco.SaturatingCost([2], 2)
COSTS = [
    NEAR,
    1e-6 * NEAR,
    NEAR.discounted(0.9),
    pilco.QuadraticCost([2]),
    pilco.FunctionCost(ridge),
]


@pytest.mark.parametrize("cost", COSTS)
def test_a_crash_is_never_cheaper_than_the_way_to_the_goal(cost):
    assert total(cost, [0.05, 0.2]) > total(cost, [0.05, 0.2, 0.8, 1, 1, 1.2, 1.8, 2])


@pytest.mark.parametrize("cost", COSTS)
def test_an_ending_at_the_goal_costs_what_staying_there_does(cost):
    assert total(cost, [0.1, 1, 1.9]) == pytest.approx(total(cost, [0.1, 1, *[1.9] * 6]))


@pytest.mark.parametrize("cost", [NEAR, pilco.FunctionCost(lambda x, u: 7 + (x[:, 0] - 2) ** 2)])
def test_standing_still_falls_short_of_a_goal_that_was_never_approached(cost):
    still, away = (pilco.Episode(np.linspace(0, end, 9)[:, None], [0] * 8) for end in (1e-3, -0.3))
    scores = Scores(cost, [away, still], (), 8)
    assert scores.shortfall(scores.totals[1]) > 0.5
