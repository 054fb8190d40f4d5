"""The compiled kernels against their definition, the plain PyTorch formulas."""

from itertools import pairwise
from unittest.mock import MagicMock

import numpy as np
import pytest
import torch
from numba import njit
from torch.testing import assert_close

from pilco import Gaussian
from pilco.circuit import Circuit, replay
from pilco.compiled.lanes import LANES, exp, load, store
from pilco.stages import Affine, Expansion, Matern, Opaque, Perceptron, SigmaPoints, Sines


def random_rollout(seed, kind="plain", at_points=False):
    """Leaf tensors, and a rollout of them through every kind of stage at random sizes."""
    rng = np.random.default_rng(seed)
    state, actions, bumps, points = (int(rng.integers(1, top)) for top in (8, 4, 20, 30))

    def normal(*shape):
        return torch.from_numpy(rng.normal(size=shape))

    wide = state + 1 + 3 + actions
    sines, root = Sines(normal(3), normal(3)), 0.03 * normal(state, points, points)
    sizes = tuple(rng.integers(1, points + 1, state).tolist())
    used = torch.arange(points) < torch.tensor(sizes)[:, None]
    gp = Expansion(
        normal(state, points, wide),
        0.1 * normal(state, wide).exp(),
        normal(state, points) * used,
        normal(state).exp(),
        root @ root.mT * used[:, None] * used[:, :, None],
        sizes,
    )
    shapes = [(actions, bumps, 4), (actions, 4), (actions, bumps), (state, 2 * state), (state,)]
    leaves = [0.5 * normal(*shape) for shape in [*shapes, (2, state), (2, state, state), (3, 1)]]

    def rollout(centres, logs, weights, matrix, offset, mean, root, drive, compiled=True):
        circuit = Circuit(state + 1)
        waves = circuit.add(sines, [0, 0, state - 1])
        policy = Expansion(centres, logs.exp(), weights, torch.full((actions,), 0.1).double())
        action = circuit.add(policy, [state, *waves])
        model = {
            "plain": gp,
            "foreign": SigmaPoints(gp.predict, state),
            "opaque": Opaque(gp.predict, state),
            "matern": Matern(**vars(gp), smoothness=0.5 + seed % 3),
        }[kind]
        change = circuit.add(model, circuit.inputs + waves + action)
        total = Affine(matrix, offset, 0.01 * gp.variance)
        following = circuit.add(total, circuit.inputs[:state] + change)
        if at_points:
            points = (root[0].repeat(5, 1) + mean[0]) * torch.linspace(1, 2, 5 * state)[:, None]
            draws = np.random.default_rng(0).normal(size=(len(points), 3, circuit.size))
            noise, clip = torch.from_numpy(draws), 1.5 if seed % 2 else None
            return (
                circuit.simulate(points, noise, following + action, drive, compiled, clip=clip),
            )
        out = circuit.rollout(
            Gaussian(mean, root @ root.mT), 3, following + action, drive, compiled
        )
        return out.mean, out.cov

    return [leaf.requires_grad_() for leaf in leaves], rollout


KINDS = {"plain": 12, "foreign": 1, "opaque": 4, "matern": 6}


@pytest.mark.parametrize(("seed", "kind"), [(s, k) for k, n in KINDS.items() for s in range(n)])
@pytest.mark.parametrize("at_points", [False, True])
def test_values_and_gradients_equal_the_plain_formulas(seed, kind, at_points, normal):
    leaves, rollout = random_rollout(seed, kind, at_points)
    fast, plain = rollout(*leaves), rollout(*leaves, compiled=False)
    tolerances = {"rtol": 1e-9, "atol": 1e-10} if kind == "plain" else {"rtol": 1e-5, "atol": 1e-5}
    assert_close(fast, plain, **tolerances)
    weights = [normal(*each.shape) for each in fast]
    gradients = [
        torch.autograd.grad(out, leaves, weights, allow_unused=True) for out in (fast, plain)
    ]
    assert_close(*gradients, **tolerances)


@pytest.mark.parametrize("kind", ["plain", "matern"])
@pytest.mark.parametrize("at_points", [False, True])
def test_a_replayed_step_equals_the_plain_loop(kind, at_points, normal, monkeypatch):
    """Without a GPU, all but the recording itself can be tested."""
    for name in ("Stream", "stream", "current_stream"):
        monkeypatch.setattr(torch.cuda, name, MagicMock())
    monkeypatch.setattr(replay, "_recorded", lambda function: function)
    monkeypatch.setattr(Circuit, "_replays", lambda self, device, compiled: compiled)
    leaves, rollout = random_rollout(1, kind, at_points)
    others = [(1.1 * leaf.detach()).requires_grad_() for leaf in leaves]
    for given, fast in [(leaves, rollout(*leaves)), (others, rollout(*others))]:
        plain = rollout(*given, compiled=False)
        assert_close(fast, plain)
        weights = [normal(*each.shape) for each in fast]
        assert_close(
            *(torch.autograd.grad(out, given, weights, allow_unused=True) for out in (fast, plain))
        )


@pytest.mark.parametrize("hidden", [(), (5,), (16, 11, 3)])
@pytest.mark.parametrize("components", [0, 1, 3])
def test_networks_and_resampling_equal_the_plain_formulas(hidden, components, normal):
    sizes, count = [3, *hidden, 3], 21
    network = Perceptron(
        tuple(0.5 * normal(*shape) for shape in pairwise(sizes)),
        tuple(normal(size) for size in sizes[1:]),
        tuple(normal(count, size) for size in hidden),
    )
    circuit, states = Circuit(3), normal(count, 3).requires_grad_()
    total = Affine(torch.eye(3).double().repeat(1, 2), normal(3), normal(3).exp())
    following = circuit.add(total, circuit.inputs + circuit.add(network, circuit.inputs))
    noise, weights = normal(count, 4, circuit.size), normal(count, 4, 3)
    white = normal(count // components, 3) if components else None
    outs = [circuit.simulate(states, noise, following, None, c, white, 2) for c in (True, False)]
    assert_close(*outs)
    assert_close(*(torch.autograd.grad(out, states, weights) for out in outs), rtol=1e-6, atol=1e-6)


def test_gradcheck():
    leaves, rollout = random_rollout(3)
    assert torch.autograd.gradcheck(rollout, leaves, fast_mode=True)


def test_a_constant_that_needs_a_gradient_gets_one(normal):
    phase, circuit = normal(1).requires_grad_(), Circuit(1)
    wave = circuit.add(Sines(torch.ones(1).double(), phase), [0])
    out = circuit.rollout(Gaussian([0.0], [[0.0]]), 1, wave)
    assert_close(torch.autograd.grad(out.mean.sum(), phase)[0], phase.cos())


def test_wrong_wiring_never_reaches_a_kernel(normal):
    circuit, stage = Circuit(2), Affine(normal(2, 3), normal(2), normal(2).exp())
    with pytest.raises(ValueError, match="wires 0 to 1"):
        circuit.add(stage, [0, 1, 2])
    wires = circuit.add(stage, [0, 1])
    with pytest.raises(ValueError, match="needs shapes"):
        circuit.rollout(Gaussian(normal(2), torch.eye(2)), 2, wires)


def test_exp_has_double_precision():
    @njit
    def apply(values):
        for row in range(len(values)):
            store(values, row, 0, exp(load(values, row, 0)))
        return values

    x = np.linspace(-30, 1, 1000 * LANES).reshape(-1, LANES)
    np.testing.assert_allclose(apply(x.copy()), np.exp(x), rtol=2e-15)
    low, missing = apply(np.repeat([[-np.inf], [np.nan]], LANES, 1))
    assert (low < 1e-130).all()
    assert np.isnan(missing).all()
