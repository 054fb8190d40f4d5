import json
from pathlib import Path

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from numpy.testing import assert_allclose

import envs

STEPS = json.loads((Path(__file__).parents[1] / "data/toolbox/plant_steps.json").read_text())


@pytest.mark.parametrize("name", STEPS)
def test_steps_match_the_toolbox(name):
    plant, case = envs.PLANTS[name.replace("_", "-")], STEPS[name]
    reached = plant.links.advance(case["states"], case["actions"], plant.step)
    assert_allclose(reached, case["next_states"], atol=1e-6, rtol=0)


@pytest.mark.filterwarnings("ignore:.*symmetric and normalized")
@pytest.mark.parametrize("name", envs.PLANTS)
def test_gymnasium_accepts_it(name):
    check_env(envs.make(name), skip_render_check=True)


@pytest.mark.parametrize("name", envs.PLANTS)
def test_the_cost_features_give_the_tip(name):
    links = envs.PLANTS[name].links
    state = np.random.default_rng(0).normal(size=links.size)
    waves = np.ravel([[np.sin(state[i]), np.cos(state[i])] for i in links.angles])
    assert_allclose(links.tip_features() @ np.append(state, waves), links.joints(state)[-1])


def test_the_cart_poles_tip_is_where_the_benchmark_says():
    tip = envs.PLANTS["cartpole"].links.joints([1, 0, 0, 0.3])[-1]
    assert_allclose(tip, [1 + 0.5 * np.sin(0.3), -0.5 * np.cos(0.3)])


def test_balancing_ends_at_thirty_degrees():
    env, tilts, fallen = envs.make("cartpole-balance"), [], False
    env.reset(seed=0)
    while not fallen:
        fallen = env.step([0])[2]
        tilts.append(abs(np.degrees(env.state[3]) - 180))
    assert max(tilts[:-1]) < 30 < tilts[-1]


def test_the_acrobots_motor_works_through_the_elbows_angle():
    links = envs.PLANTS["acrobot"].links

    def energy(state):
        first, second = state[:2]
        cross = first * second * np.cos(state[2] - state[3])
        kinetic = 0.5 * 0.5**2 * (4 * first**2 + 3 * cross + second**2) / 6
        heights = links.joints(state)[:, 1]
        return kinetic + 0.5 * 9.82 * (heights[1] + heights[2] / 2)

    start = np.array([1, -2, 2.5, 1])
    end = links.advance([start], [[1.5]], 0.4)[0]
    bent = (end - start) @ [0, 0, -1, 1]
    assert energy(end) - energy(start) == pytest.approx(1.5 * bent)
