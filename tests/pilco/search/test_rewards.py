import numpy as np
import pytest
import torch

import pilco
from pilco.costs.restoring import restored_cost
from pilco.search.rewards import learned_cost

STRUCTURE = pilco.Structure(angles=[0], size=3)


def episode(reward, steps=120, seed=0, ending=None):
    """`reward(before, action, after)` is for all the steps at once."""
    rng = np.random.default_rng(seed)
    seen, acted = rng.uniform(-2, 2, (steps + 1, 3)), rng.uniform(-1, 1, (steps, 1))
    rewards = reward(seen[:-1], acted[:, 0], seen[1:])
    return pilco.Episode(seen, acted, rewards=rewards, ending=ending)


def rows(observations, actions):
    return torch.cat([STRUCTURE.coordinates.augment(observations), actions], 1)


def cone(x, action):
    return np.cos(x[:, 0]) - np.hypot(x[:, 1], x[:, 2]) - action**2


@pytest.mark.parametrize("unit", [1e-6, 1e6])
@pytest.mark.parametrize("reached", [True, False])
def test_a_reward_of_either_state_is_recovered_in_any_units(reached, unit):
    def reward(before, action, after):
        return unit * cone(after if reached else before, action)

    cost, fresh = learned_cost([episode(reward)], STRUCTURE, 1, 20), episode(reward, seed=1)
    seen = fresh.observations[1:] if reached else fresh.observations[:-1]
    errors = cost.at(rows(seen, fresh.actions), 1) + fresh.rewards
    assert errors.abs().mean() < 0.03 * fresh.rewards.std()


def test_the_slope_is_exact_and_the_cost_is_saved_whole():
    data = episode(lambda _, action, after: cone(after, action), steps=60)
    cost, points = learned_cost([data], STRUCTURE, 1, 20), rows(data.observations[1:], data.actions)
    gradient, curvature = cost.quadratised(points, 1, torch.ones(6))
    (exact,) = torch.autograd.grad(cost.at(points.requires_grad_(), 1).sum(), points)
    assert torch.allclose(gradient, exact, atol=1e-6)
    assert torch.linalg.eigvalsh(curvature).min() >= 0
    assert restored_cost(cost.settings()).at(points, 1).equal(cost.at(points, 1))


def test_a_concave_cost_does_not_fall_ever_faster():
    cost = learned_cost([episode(lambda _, __, after: after[:, 1] ** 2)], STRUCTURE, 1, 20)
    far = rows(torch.tensor([[0, 1e4, 0.0]]).double(), torch.zeros(1, 1))
    assert cost.at(far, 1) > -1e5


@pytest.mark.parametrize(
    ("each", "final", "feared"), [(1, 1, True), (-1, -1, False), (0, 9, False)]
)
def test_an_ending_is_shunned_or_sought_by_what_it_does_to_the_return(each, final, feared):
    seen = np.outer(np.arange(11), [0, 0.1, 0])
    data = pilco.Episode(seen, np.zeros(10), rewards=[each] * 9 + [final], ending="terminated")
    cost = learned_cost([data], STRUCTURE, 1, 20)
    start, end = cost.at(rows(data.observations[[0, -1]], data.actions[:2]), 1)
    assert (end > start) == feared


def test_a_small_swing_points_to_the_far_side_of_the_circle():
    rng = np.random.default_rng(0)
    seen, acted = rng.normal([np.pi, 0, 0], 0.05, (41, 3)), rng.uniform(-1, 1, 40)
    rewards = (1 + np.cos(seen[1:, 0])) * (1 - 0.2 * acted**2)
    cost = learned_cost([pilco.Episode(seen, acted, rewards=rewards)], STRUCTURE, 1, 20)
    places = torch.tensor([[np.pi, 0, 0], [np.pi / 2, 0, 0], [0, 0, 0]]).double()
    assert (cost.at(rows(places, torch.zeros(3, 1)), 1).diff() < -0.5).all()
