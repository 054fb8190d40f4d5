"""Mechanisms and users' equations, from the filter's algebra to a GP that has them as its mean."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from torch.testing import assert_close

import envs
import pilco
from pilco import GP, Episode, Equations, Gaussian, Mechanism, Structure
from pilco.circuit import Circuit
from pilco.data import transitions
from pilco.models.fitting import fit
from pilco.models.mechanics.filtering import Quadratic, Tangent
from pilco.models.mechanics.lagrange import Kind, Shape, Term, accelerations, balance
from pilco.models.mechanics.selection import select
from pilco.testing import check_model


def random_episode(env, seed=0):
    rng, space = np.random.default_rng(seed), env.action_space
    observations, actions, over = [env.reset(seed=seed)[0]], [], False
    while not over:
        actions.append(rng.uniform(space.low, space.high))
        seen, _, _, over, _ = env.step(actions[-1])
        observations.append(seen)
    return Episode(np.array(observations), np.array(actions))


def simulated(rates, start, step, limit, steps=40):
    """An episode of a differential equation with one action, and sensor noise of 0.01."""
    rng, states = np.random.default_rng(0), [start]
    actions = rng.uniform(-limit, limit, steps)
    for action in actions:
        states.append(solve_ivp(rates, (0, step), states[-1], args=[action], rtol=1e-7).y[:, -1])
    return Episode(rng.normal(states, 0.01), actions)


def fitted(episode, angles=(), mean=None, **known):
    model = GP(mean=mean or Mechanism())
    return model, fit(model, [episode], Structure(angles=tuple(angles), **known)).data


@cache
def benchmark(name):
    return fitted(random_episode(envs.make(name)), envs.PLANTS[name].links.angles)


def with_drag(_, x, action):
    """A pendulum with a drag for which a mechanism has no term."""
    return 3 * action - 0.03 * x[0] ** 3 - 15 * np.sin(x[1]), x[0]


@cache
def dragged():
    return fitted(simulated(with_drag, [0, 0], 0.1, 6, steps=60), (1,))


def test_the_banded_form_is_a_kalman_filter():
    rng, size, count = np.random.default_rng(0), 3, 7
    slopes, seen = rng.normal(size=(count, size, size)), rng.normal(size=(count + 1, size))
    sensor, process = variances = rng.uniform(0.1, 1, (2, size))
    mean, cov, expected = seen[0], np.diag(sensor), []
    for slope, reading in zip(slopes, seen[1:], strict=True):
        push = (np.eye(size) + slope) / 2
        mean, cov = slope @ mean, slope @ cov @ slope.T + push @ np.diag(process) @ push.T
        spread = cov + np.diag(sensor)
        expected.append(np.linalg.solve(np.linalg.cholesky(spread), reading - mean))
        gain = cov @ np.linalg.inv(spread)
        mean, cov = mean + gain @ (reading - mean), cov - gain @ cov

    misses = seen[1:] - np.einsum("tij,tj->ti", slopes, seen[:-1])
    tangent = Tangent(slopes, misses.reshape(-1, 1), np.arange(count) > 0)
    assert_allclose(tangent.whitened(variances).table[:, 0], np.ravel(expected))


def test_the_noise_settles_where_the_evidence_is_greatest():
    rng, count = np.random.default_rng(0), 60
    slopes, regressors = rng.normal(0, 0.7, (count, 2, 2)), rng.normal(size=(2 * count, 3))
    errors = rng.normal(size=(count + 1, 2))
    misses = rng.normal(size=(count, 2)) + errors[1:] - np.einsum("tij,tj->ti", slopes, errors[:-1])
    tangent = Tangent(
        slopes, np.column_stack([regressors, misses.ravel()]), np.arange(count) % 30 > 0
    )
    prior, variances = Quadratic.normal(np.zeros(3), np.ones(3)), np.full((2, 2), 0.1)
    for _ in range(100):
        variances = tangent.better_variances(variances, prior)
    for nudge in 0.02 * np.vstack([np.eye(4), -np.eye(4)]).reshape(8, 2, 2):
        assert tangent.evidence(variances * (1 + nudge), prior) < tangent.evidence(variances, prior)


def test_selection_finds_the_terms_of_a_sparse_regression():
    rng, sizes = np.random.default_rng(0), [1, 2, 2, 1, 1, 2]
    x = rng.normal(size=(50, 9))
    x[:, 5] = x[:, 6] + 0.2 * x[:, 5]  # a near twin of a true term
    y = 20 * x @ [0, 0, 0, 1, 0, 0, -1, 0, 0] + rng.normal(size=50)
    posterior, rarities = Quadratic(400 * x.T @ x + np.eye(9), 20 * x.T @ y), [-np.inf, *[1] * 5]
    on = select(
        posterior, np.ones(9), sizes, np.array(rarities), np.array([1, 1, 0, 1, 0, 0], bool)
    )
    assert on.tolist() == [True, False, True, False, True, False]


def test_sliding_joints_give_the_equations_of_a_spring_pendulum():
    """The kinetic energy is ½ ṙ² + ½ r² ω², and the potential is 5 r² - 9 r cos θ."""
    terms = [
        Term(Kind.INERTIA, 0, 0),
        Term(Kind.INERTIA, 1, 1, Shape(slides=(0, 0))),
        Term(Kind.POTENTIAL, shape=Shape(slides=(0, 0))),
        Term(Kind.POTENTIAL, shape=Shape(((1, 1),), (0,))),
    ]
    r, angle, rate, spin = 0.8, 0.5, -0.3, 2.0
    equations = balance(terms, [1, 1, 5, -9, 0], [r, angle], [rate, spin], [], [1, 1])
    expected = (
        r * spin**2 - 10 * r + 9 * math.cos(angle),
        -(2 * rate * spin + 9 * math.sin(angle)) / r,
    )
    assert_allclose(accelerations(equations, [0, 0]), expected)


@pytest.mark.parametrize("name", ["pendulum", "cartpole", "double-pendulum", "pendubot"])
def test_one_episode_predicts_the_whole_state_space(name, normal):
    (model, _), plant = benchmark(name), envs.PLANTS[name]
    states, actions = 2 * normal(200, plant.links.size), normal(200, len(plant.limits))
    true = (
        torch.from_numpy(plant.links.advance(states.numpy(), actions.numpy(), plant.step)) - states
    )
    mean, variance = model.predict(
        torch.cat([model.structure.coordinates.encode(states), actions], 1)
    )
    assert ((mean - true).norm(dim=0) < 0.04 * true.norm(dim=0)).all()
    assert 0.3 < ((mean - true).square() / variance).mean().sqrt() < 2.5
    assert_allclose(np.log(np.divide(model.structure.noise, plant.sensor_sd)), 0, atol=1.3)
    assert model.summary().startswith(f"a mechanism with {plant.links.size // 2} joint")
    assert not model.kernels


def test_units_order_and_the_zero_of_an_angle_change_nothing():
    """The new entries are a cosine, a speed, a constant, a position, a spin and a sine."""
    (model, data), episode = benchmark("cartpole"), random_episode(envs.make("cartpole"))
    x, v, spin, angle = episode.observations.T
    turned = 2 - angle
    seen = torch.stack([turned.cos(), 39 * v, 0 * x + 3, 500 - 1e3 * x, 9 * spin, turned.sin()], 1)
    other, same = fitted(Episode(seen, 0.1 * episode.actions), circles=((0, 5),))
    units = torch.tensor([-1, 39, 0, -1e3, 9]).double()
    mean, variance = (each[:, [3, 1, 0, 0, 2]] for each in model.predict(data.inputs))
    assert other.summary() == model.summary()
    expected = units * mean, units**2 * variance
    assert_close(other.predict(same.inputs), expected, rtol=1e-3, atol=1e-9)


def test_whole_turns_change_nothing():
    (model, data), episode = benchmark("pendubot"), random_episode(envs.make("pendubot"))
    episode.observations[:, 2:] = (
        (episode.observations[:, 2:] + 2) % (2 * math.pi) - 2 + 8 * math.pi
    )
    assert_close(fitted(episode, (2, 3))[0].predict(data.inputs), model.predict(data.inputs))


def test_an_action_that_arrives_a_step_late_is_found_among_the_inputs():
    sent, env = np.random.default_rng(0).uniform(-10, 10, 40), envs.make("cartpole")
    seen = [env.reset(seed=0)[0], *(env.step(action)[0] for action in [0, *sent[:-1]])]
    late = Episode(np.array(seen), sent)
    model, data = fitted(late, (3,), delay=1)
    inputs = data.inputs.clone().requires_grad_()
    (slopes,) = torch.autograd.grad(model.predict(inputs)[0][:, 1].sum(), inputs)
    assert slopes[:, -2].min() > 0.05
    assert slopes[:, -1].abs().max() < 0.01


def test_a_gp_learns_what_the_mechanism_misses():
    model, _ = dragged()
    test = transitions([simulated(with_drag, [1, 0], 0.1, 5)], model.structure.coordinates)
    mean, variance = model.predict(test.inputs)
    alone = model.posterior.motion.mean(test.inputs)
    assert model.summary().endswith("a GP for the rest")
    assert (mean - test.changes).norm() < 0.9 * (alone - test.changes).norm()
    assert (
        (mean - test.changes).square() < 4 * (variance + model.noise_sd**2)
    ).double().mean() > 0.88


def van_der_pol(_, x, action):
    return x[1], 2 * (1 - x[0] ** 2) * x[1] - x[0] + action


@pytest.mark.parametrize(
    "episode",
    [
        lambda: random_episode(envs.Reactor()),
        lambda: simulated(van_der_pol, [0.1, 0], 0.2, 2),
        lambda: simulated(van_der_pol, [0.1, 0], 0.2, 2, steps=2),
    ],
    ids=["no joints", "a joint but no mechanism", "too few steps"],
)
def test_without_a_mechanism_the_model_is_the_plain_gp(episode):
    (model, data), plain = fitted(episode()), GP()
    fit(plain, [episode()], Structure())
    assert_close(model.predict(data.inputs), plain.predict(data.inputs), rtol=0, atol=0)
    assert model.summary().startswith("a GP alone")
    assert (model.structure, model.draw) == (plain.structure, None)


@pytest.mark.parametrize("scale", [[0, 0], [1, 0], [1e150, 1], [1e-150, 1e150]])
def test_degenerate_data_never_crashes_the_identification(scale, normal):
    structure = Structure(angles=(), circles=(), velocities=((0, 1),), size=2)
    inputs, changes = normal(12, 3), normal(12, 2) * torch.tensor(scale, dtype=torch.float64)
    found = Mechanism().identify(inputs, changes, structure)
    assert found is None or not found.complete


@pytest.mark.parametrize("make", [lambda: benchmark("pendulum"), dragged])
def test_points_moments_and_draws_agree(make):
    model, data = make()
    mean, variance = model.tempered(0.5).predict(data.inputs[5:6])
    assert_close(variance, 0.5 * model.predict(data.inputs[5:6])[1], rtol=1e-2, atol=0)

    def circuit_of(predictor):
        circuit = Circuit(5)
        return circuit, predictor.wire(circuit, circuit.inputs[:4], [4])

    point = torch.cat([data.inputs[5], data.states[5, 1:]])
    circuit, wires = circuit_of(model.tempered(0.5))
    drawn, _ = circuit_of(model.tempered(0.5).draw(3000, torch.Generator()).tempered(0.5))
    noise = torch.randn(3000, 1, drawn.size, generator=torch.Generator().manual_seed(1)).double()
    sample = drawn.simulate(point.expand(3000, -1), noise, wires)[:, 0]
    matched = circuit.rollout(Gaussian(point, torch.zeros(5, 5)), 1, wires)
    assert_close((matched.mean, matched.variance), (mean, variance), rtol=1e-4, atol=1e-9)
    assert_close(sample.var(0), variance[0], rtol=0.15, atol=0)


@pytest.mark.parametrize("make", [lambda: benchmark("pendulum"), dragged])
def test_a_conditioned_model_is_saved_whole(make):
    model, data = make()
    frozen = model.condition(data.inputs[:30], data.changes[:30])
    restored = pilco.models.SAVED_PREDICTORS[type(frozen).__name__].unpack(*frozen.pack())
    assert_close(restored.predict(data.inputs), frozen.predict(data.inputs), rtol=0, atol=0)


def test_it_keeps_the_contract_of_a_model():
    model, data = benchmark("pendulum")
    check_model(GP(mean=Mechanism()), data.inputs, data.changes, structure=model.structure)


def rod(state, action, mass, length, friction):
    spin, angle = state
    torque = action[0] - friction * spin - mass * 9.82 * length / 2 * np.sin(angle)
    return torque / (mass * length**2 / 3), spin


def test_a_users_equations_get_their_parameters():
    equations = Equations(rod, 0.1, {"mass": 3, "length": 0.4, "friction": (0, 0.1)})
    model, _ = fitted(random_episode(envs.make("pendulum")), (1,), equations)
    found = dict(each.split(" = ") for each in model.summary().split(", ")[1:])
    assert_allclose([float(found[name]) for name in equations.guesses], [1, 1, 0.01], atol=0.05)


def test_parameters_that_the_data_cannot_tell_apart_still_give_good_draws():
    def redundant(state, action, mass, more):
        return rod(state, action, mass + more, 1, 0.01)

    equations = Equations(redundant, 0.1, {"mass": 1, "more": 1})
    model, data = fitted(random_episode(envs.make("pendulum")), (1,), equations)
    drawn = model.draw(len(data.inputs), torch.Generator()).predict(data.inputs)[0]
    assert (
        (drawn - model.predict(data.inputs)[0]).norm(dim=0) < 0.15 * data.changes.norm(dim=0)
    ).all()


def test_equations_need_no_joints_and_no_parameters():
    equations = Equations(lambda state, action: envs.Reactor().rates(state, action[0]), 0.3, {})
    with pytest.raises(TypeError, match="NumPy's"):
        fitted(random_episode(envs.Reactor()), (), equations)
    exact = replace(equations, rates=lambda x, u: van_der_pol(0, x, u[0]), step=0.2)
    model, _ = fitted(simulated(van_der_pol, [0.1, 0], 0.2, 2), (), exact, velocities=())
    assert model.summary() == "your equations"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: GP(mean=Mechanism), "must be Mechanism"),
        (lambda: GP(mean=Mechanism()).fit([[0.0]], [[0.0]]), "needs the structure"),
        (lambda: Equations(rod, 0, {}), "step cannot be 0"),
        (lambda: Equations(rod, 0.1, {"mass": 0}), "gives mass no size"),
        (lambda: Equations(rod, 0.1, {"mass": math.nan}), "guesses cannot be"),
        (
            lambda: fitted(random_episode(envs.Reactor()), (), Equations(lambda x, u: u, 1, {})),
            "1 rates",
        ),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("seed", range(3))
def test_one_bounce_in_exact_data_is_left_out(seed):
    plant = replace(envs.PLANTS["cartpole"], sensor_sd=1e-5, steps=100)
    env, actions = envs.PlantEnv(plant), np.random.default_rng(seed).uniform(-10, 10, (100, 1))
    seen = [env.reset(seed=seed)[0]]
    for k, action in enumerate(actions):
        env.state[1] += 3 * (k == 50)
        seen.append(env.step(action)[0])
    model = pilco.GP(mean=pilco.Mechanism())
    fit(model, [pilco.Episode(np.array(seen), actions)], pilco.Structure((3,)))
    assert model.summary().endswith("left out as disturbed)")
