"""Iterative LQR and its trackers, against closed forms and on plants that are known."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.linalg
import scipy.optimize
import torch
from numpy.testing import assert_allclose

import pilco
from pilco.costs import Violation
from pilco.search.trajectories.ilqr import optimise, roll_out
from pilco.search.trajectories.planning import caught_sooner, grown, random_plans
from pilco.search.trajectories.price import Price
from pilco.search.trajectories.system import System
from pilco.search.trajectories.tracking import equilibria, lqr_gains

A, B = np.array([[1, 0.2], [0.1, 1]]), np.array([[0.1, 0], [0.3, -0.2]])
START, STEPS, EFFORT = np.array([[0.3, -0.2]]), 12, 0.4


def system_of(function):
    def stepper(states, actions):
        following = function(states, actions)
        return following, np.hstack([following, actions])

    return System(stepper, -np.ones(2), np.ones(2), np.zeros(2), np.ones(2))


LINEAR = system_of(lambda x, u: x @ A.T + u @ B.T)


def price_of(cost, motion=0.0):
    return Price(cost, 1.0, np.ones(4), np.full(2, motion), EFFORT)


def solved(system, cost, limit=1.0, start=START):
    idle = roll_out(system, start, np.full((1, 1), limit), np.zeros((1, STEPS, 2)))
    return optimise(system, price_of(cost), idle, 40)


@pytest.mark.parametrize(
    "cost", [pilco.QuadraticCost([0, 0]), pilco.FunctionCost(lambda x, u: x.square().sum(1))]
)
@pytest.mark.parametrize("limit", [1.0, 0.15])
def test_a_linear_problem_is_solved_as_bounded_least_squares_solves_it(cost, limit):
    def residuals(controls):
        plan = roll_out(LINEAR, START, np.ones((1, 1)), controls.reshape(1, STEPS, 2))
        return np.append(2**0.5 * plan.states[0, 1:], EFFORT**0.5 * controls)

    best = scipy.optimize.least_squares(residuals, np.zeros(2 * STEPS), bounds=(-limit, limit))
    plan = solved(LINEAR, cost, limit)
    assert price_of(cost)(*plan.steps).sum() == pytest.approx(best.cost, abs=5e-3)
    assert np.abs(plan.controls).max() <= limit


def test_the_gains_settle_on_those_of_the_algebraic_riccati_equation():
    bend = scipy.linalg.solve_discrete_are(A, B, np.eye(2), np.eye(2))
    expected = -np.linalg.solve(np.eye(2) + B.T @ bend @ B, B.T @ bend @ A)
    gains = lqr_gains(np.hstack([A, B])[None, None], np.eye(4)[None, None])
    assert_allclose(gains[0, 0], expected, atol=1e-3)


def test_an_equilibrium_is_held_by_its_control():
    cost = pilco.SaturatingCost([0.4], 0.1, [[1, 0]])
    state, control = equilibria(LINEAR, price_of(cost, 1.0), solved(LINEAR, cost))
    assert_allclose(LINEAR.step(state[0], control[0])[0], state[0], atol=1e-3)
    assert state[0, 0, 0] == pytest.approx(0.4, abs=0.02)


def test_a_moving_target_is_followed_to_the_end_of_the_horizon():
    path = 0.3 * np.cos(np.arange(1, 41) / 8)[:, None]
    price = price_of(pilco.QuadraticCost(path, 0.02, [[1, 0]]), 0.01)
    plans = random_plans(LINEAR, START, 2, 12, np.random.default_rng(0))
    plans = optimise(LINEAR, price, grown(LINEAR, price, plans, 1, 40, 3.0, 10), 10)
    assert np.abs(plans.states[0, 1:, :1] - path).max() < 0.03


def test_a_model_that_blows_up_is_fenced_in_and_still_searched():
    def explosive(x, u):
        assert np.isfinite(x).all()
        return np.where(np.abs(x) < 50, x + 4 * x**3 + 0.4 * u, np.nan)

    system, cost = system_of(explosive), pilco.SaturatingCost([0, 0], 0.3)
    plans = random_plans(system, START, 6, 6, np.random.default_rng(0))
    assert np.abs(plans.states).max() > 50
    with np.errstate(all="ignore"):
        plans = grown(system, price_of(cost, 0.01), plans, 1, STEPS, 3.0, 20)
    assert np.abs(plans.states[:, -1]).max(1).min() < 0.02


def test_a_blurred_violation_keeps_a_single_plan_from_a_wall():
    wall = Violation([pilco.Bound(1, low=-0.25)])
    cost = pilco.QuadraticCost([-0.3], 0.3, [[1, 0]])
    wary = (cost + 30 * wall).blurred(torch.full((4,), 0.05, dtype=torch.float64))
    free, kept = (solved(LINEAR, each, start=0 * START).states[0, :, 1] for each in (cost, wary))
    assert free.min() < -0.25 < kept.min() < -0.05


@pytest.mark.parametrize("kind", [pilco.SaturatingCost, pilco.QuadraticCost])
def test_a_distance_has_the_true_gradient_and_at_its_target_the_true_curvature(kind, normal):
    features, points, scale = normal(2, 4), normal(3, 5, 5), normal(5).abs() + 0.1
    cost = (3 * kind(features @ points[0, 2, :4], [0.7, 2], features)).discounted(0.9)
    gradient, curvature = cost.quadratised(points, 1, scale, first=2)
    slope, bend = pilco.Cost.quadratised(cost, points, 1, scale, first=2)
    assert_allclose(gradient, slope, atol=1e-12)
    assert_allclose(curvature[0, 2], bend[0, 2], atol=1e-4)
    assert min(torch.linalg.eigvalsh(each).min() for each in (curvature, bend)) > -1e-9


def test_a_plan_does_not_depend_on_the_units_of_the_state():
    units = np.array([1e3, 1e-2])
    other = system_of(lambda x, u: units * LINEAR.step(x / units, u)[0])
    cost = pilco.SaturatingCost([0, 0], 0.3 * units)
    plan = solved(replace(other, scale=units), cost, start=units * START)
    usual = solved(LINEAR, pilco.SaturatingCost([0, 0], 0.3))
    assert_allclose(plan.controls, usual.controls, atol=1e-6)


def test_a_plan_that_slips_away_from_the_goal_is_caught_there():
    price = price_of(pilco.QuadraticCost([0, 0]))
    arriving = solved(LINEAR, price.cost)
    controls = np.concatenate([arriving.controls, np.ones((1, STEPS, 2))], 1)
    slipping = roll_out(LINEAR, START, arriving.limits, controls)
    caught = caught_sooner(LINEAR, price, slipping)
    assert np.abs(caught.states[0, -1]).max() < 0.01 < np.abs(slipping.states[0, -1]).min()
    assert_allclose(caught.controls[:, :3], arriving.controls[:, :3])
