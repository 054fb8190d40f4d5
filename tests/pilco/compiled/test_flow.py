"""Traced formulas and their flow: against NumPy, the plants' own integrator and the plain twin."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from envs import PLANTS
from pilco import Gaussian
from pilco.circuit import Circuit
from pilco.coordinates import Coordinates
from pilco.models.mechanics.motion import changes_at
from pilco.stages import Affine, Flow, Formula


def every_operation(x):
    a, b, u, k, c = x
    first = np.sin(a) * k - np.cos(3 * b) / (2 + u**2) + np.tanh(a - b) - abs(b) * c + 2 ** -(a**2)
    second = (
        np.clip(a, -0.5, 0.4 + u**2) + np.log(1 + b * b) * np.sqrt(1 + np.exp(u)) - np.tan(k / 9)
    )
    return [first, 1 - second * (1 + a**2) ** -2]


def test_a_formula_computes_what_was_traced(normal):
    points = normal(50, 5)
    expected = np.stack(every_operation(points.numpy().T), 1)
    assert_close(Formula.trace(every_operation, 5)(points), torch.from_numpy(expected))


@pytest.mark.parametrize("function", [lambda x: [math.sin(x[0])], lambda x: [max(x[0], 0)]])
def test_what_cannot_be_traced_says_what_to_use(function):
    with pytest.raises(TypeError, match="NumPy's sin"):
        Formula.trace(function, 1)


def test_a_formula_that_reads_ahead_never_reaches_a_kernel():
    formula = Formula.trace(every_operation, 5)
    with pytest.raises(ValueError, match="earlier registers"):
        replace(formula, operations=formula.operations.flip(0))


@pytest.mark.parametrize("count", [0, 1, 45])
@pytest.mark.parametrize("function", [every_operation, lambda x: [x[1], 0.5]])
def test_values_and_gradients_equal_the_plain_formulas(function, count, normal):
    """With no particles it matches moments. The drive has no variance at all."""
    flow = Flow(Formula.trace(function, 5), 2, normal(max(count, 1), 2), 0.1 * normal(3, 2))
    leaves = [normal(*shape).requires_grad_() for shape in [(count or 2, 2), (2, 2, 2), (3, 1)]]
    (mean, root, drive), circuit = leaves, Circuit(3)
    total = Affine(torch.eye(2).double().repeat(1, 2), normal(2), 0.01 * normal(2).exp())
    following = circuit.add(total, [0, 1, *circuit.add(flow, circuit.inputs)])
    noise = normal(count, 3, circuit.size)

    def run(compiled):
        if count:
            return (circuit.simulate(mean, noise, following, drive, compiled),)
        out = circuit.rollout(Gaussian(mean, 0.1 * root @ root.mT), 3, following, drive, compiled)
        return out.mean, out.cov

    fast, plain = run(True), run(False)
    assert_close(fast, plain, rtol=1e-8, atol=1e-8)
    weights = [normal(*each.shape) for each in fast]
    gradients = [torch.autograd.grad(x, leaves, weights, allow_unused=True) for x in (fast, plain)]
    assert_close(*gradients, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("name", ["pendulum", "cartpole", "pendubot", "cart-double-pendulum"])
def test_lagranges_equations_move_as_the_plants_do(name, true_motion, normal):
    plant = PLANTS[name]
    states, actions = 2 * normal(20, plant.links.size), normal(20, len(plant.limits))
    encoded = Coordinates(plant.links.size, tuple(plant.links.angles)).encode(states)
    expected = torch.from_numpy(plant.links.advance(states.numpy(), actions.numpy(), plant.step))
    changes = true_motion(plant, substeps=20).mean(torch.cat([encoded, actions], 1))
    assert_close(states + changes, expected, rtol=0, atol=1e-5)


def test_the_parameters_variance_is_that_of_their_draws(true_motion, normal):
    motion, point = true_motion(PLANTS["cartpole"], error=0.01), normal(1, 5)
    drawn = motion.draw(4000, torch.Generator().manual_seed(0)).flow
    matched = motion.flow.moments(Gaussian(point[0], torch.zeros(5, 5))).output
    assert_close(changes_at(drawn, point.expand(4000, -1)).std(0), matched.sd, rtol=0.05, atol=0)


def test_it_stays_finite_with_negative_inertia_and_wild_speeds(true_motion, normal):
    wild = true_motion(PLANTS["cart-double-pendulum"], error=3.0).draw(200, torch.Generator())
    points = (normal(200, 7) * torch.logspace(0, 30, 200)[:, None]).requires_grad_()
    changes = changes_at(wild.flow, points)
    assert changes.isfinite().all()
    assert torch.autograd.grad(changes.sum(), points)[0].isfinite().all()
