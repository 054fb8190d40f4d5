import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from numpy.testing import assert_allclose

import envs
from experiments.tasks import TASKS


@pytest.mark.filterwarnings("ignore:.*symmetric and normalized")
@pytest.mark.parametrize("kind", [envs.LopsidedCartPole, envs.WindyPendulum, envs.Reactor])
def test_gymnasium_accepts_it(kind):
    check_env(kind(), skip_render_check=True)


def test_on_a_level_rail_the_lopsided_cart_pole_is_a_chain_of_links():
    env = envs.LopsidedCartPole()
    links = envs.Links((env.pole,), (env.length,), env.cart, env.friction)
    env.slope, env.state = 0.0, np.array([3.0, 0.2, 1.0, -0.5])
    expected = links.advance([env.state[[1, 3, 0, 2]]], [[4.0]], env.dt)[0]
    env.step([4.0])
    assert_allclose(env.state[[1, 3, 0, 2]], expected, atol=1e-3)


def test_the_lopsided_cost_reads_the_distance_from_the_sensors():
    env = envs.LopsidedCartPole()
    env.state = np.array([3.0, 0.2, 2.7, -0.5])
    seen = env.zero + env.units * env.state
    row = torch.tensor([[*seen, np.sin(seen[2]), np.cos(seen[2]), 0]])
    expected = 1 - np.exp(-0.5 * (env.distance() / 0.25) ** 2)
    assert_allclose(TASKS["cartpole-lopsided"].cost.at(row, 1), expected)


def test_the_reactors_goal_is_an_unstable_steady_state():
    env = envs.Reactor()
    goal = np.array([(1 + env.cooling) * env.goal / env.heat, env.goal])
    slopes = [
        np.subtract(env.rates(goal + step, 0), env.rates(goal, 0)) for step in 1e-6 * np.eye(2)
    ]
    assert_allclose(env.rates(goal, 0), 0, atol=1e-3)
    assert np.linalg.eigvals(slopes).real.max() > 0
