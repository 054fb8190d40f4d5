from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import pilco
from envs import PLANTS
from pilco import GP, Gaussian, LinearPolicy, RBFPolicy
from pilco.coordinates import Coordinates
from pilco.data import transitions
from pilco.gaussian import as_tensor
from pilco.policies import Frame
from pilco.prediction.world import World
from pilco.search.objective import Objective
from pilco.utils.lbfgs import value_and_gradient

LOOP = as_tensor([[0, 0.1, 0], [-0.05, -0.02, 0.1]])
GAIN, PROCESS, SENSOR = as_tensor([[-1, -2]]), as_tensor([0.02, 0.05]), as_tensor([0.1, 0.2])


@dataclass
class Linear:
    def predict(self, inputs):
        return inputs @ LOOP.T, (PROCESS**2).expand(len(inputs), -1)


def frame(size, limit, angles=()):
    limit, ones = as_tensor([limit]), torch.ones(size).double()
    return Frame(angles, -limit, limit, 0 * ones, ones)


@pytest.fixture
def linear():
    """A linear-Gaussian loop, and its closed form over 20 steps."""
    start = Gaussian([[1.0, 0.0]], [[[0.04, 0.01], [0.01, 0.09]]])
    # Far from its limits, the squashing is linear with a slope of 1.5.
    policy = LinearPolicy(frame(2, 1e3), GAIN / 1.5e3, as_tensor([0]))
    push = LOOP[:, 2:] @ GAIN
    closed, state, states = torch.eye(2) + LOOP[:, :2] + push, start.pooled(), []
    noise = (PROCESS**2).diag() + push @ (SENSOR**2).diag() @ push.T
    for _ in range(20):
        states.append(state := Gaussian(closed @ state.mean, closed @ state.cov @ closed.T + noise))
    return (
        World(pilco.Structure(noise=SENSOR.tolist(), size=2), Linear(), start),
        policy,
        Gaussian.stack(states),
    )


@pytest.mark.parametrize("propagator", [pilco.MomentMatching(), pilco.Linearisation()])
def test_gaussian_propagation_matches_the_closed_form(linear, propagator):
    world, policy, expected = linear
    ours = propagator(world, policy, 20).pooled().marginal([0, 1])
    assert_close(vars(ours), vars(expected), atol=1e-5, rtol=0)


def test_particles_match_the_closed_form_within_sampling_error(linear):
    world, policy, expected = linear
    ours = Gaussian.fit(pilco.Particles(10_000)(world, policy, 20)[..., :2])
    assert ((ours.mean - expected.mean).abs() < 4 * expected.sd / 100).all()
    scale = expected.sd[:, :, None] * expected.sd[:, None]
    assert ((ours.cov - expected.cov).abs() < 4 * 2**0.5 * scale / 100).all()


def test_mean_only_follows_the_mean(linear):
    world, policy, expected = linear
    assert_close(pilco.MeanOnly()(world, policy, 20)[0, :, :2], expected.mean, atol=1e-5, rtol=0)


def test_the_action_variance_includes_sensor_noise(linear, normal):
    world, policy, _ = linear
    world = replace(world, starts=Gaussian([[1.0, 0.0]], torch.zeros(1, 2, 2)))
    sampled = policy.act(world.starts.mean + SENSOR * normal(50_000, 2))
    predicted = pilco.MomentMatching()(world, policy, 1).variance[0, 0, -1]
    assert predicted.item() == pytest.approx(sampled.var(), rel=0.02)


def test_exploration_rewards_uncertain_cost(linear):
    world, policy, _ = linear
    plain = Objective(world, pilco.SaturatingCost([0, 0], 1), 10)
    rows = plain.predict(policy)
    bonus = plain.cost.variance(rows, 1).sqrt().sum()
    assert_close(replace(plain, exploration=0.5)(policy), plain(policy) - 0.5 * bonus)


@pytest.fixture(scope="module")
def noise_free():
    """A model of 40 exact transitions of the cart-pole at 0.01 s, and an RBF policy."""
    rng, coordinates = np.random.default_rng(0), Coordinates(4, (3,))
    states, actions = [np.zeros(4)], rng.uniform(-10, 10, (40, 1))
    for action in actions:
        states.append(PLANTS["cartpole"].links.advance(states[-1:], [action], 0.01)[0])
    data = transitions([pilco.Episode(states, actions)], coordinates)
    start = Gaussian(torch.zeros(1, 4), torch.zeros(1, 4, 4))
    policy = RBFPolicy.fresh(frame(5, 10, (3,)), data.inputs[::8, :5], rng)
    return lambda model: (World(pilco.Structure((3,), size=4), model.fit(*data[:2]), start), policy)


@pytest.mark.parametrize("model", [GP(), pilco.Classic().default_model()], ids=repr)
def test_covariances_stay_valid_on_noise_free_data(noise_free, model):
    cov = pilco.MomentMatching()(*noise_free(model), 40).cov[0, :, :4, :4]
    assert cov.equal(cov.mT)
    assert torch.linalg.eigvalsh(cov).min() >= 0


def test_a_certain_start_gives_the_point_prediction(noise_free):
    world, _ = noise_free(GP())
    policy = LinearPolicy(frame(5, 10, (3,)), torch.ones(1, 5).double(), as_tensor([-0.8]))
    first = pilco.MomentMatching()(world, policy, 1)
    inputs = as_tensor([[0, 0, 0, 0, 1, *policy.act(np.zeros(4))]])
    mean, variance = world.model.predict(inputs)
    assert_close(first.mean[0, :, :4], mean)
    assert_close(first.variance[0, :, :4], variance, rtol=1e-2, atol=0)


def test_coinciding_centres_give_a_finite_value_and_gradient(noise_free):
    world, policy = noise_free(GP())
    policy = replace(policy, centres=policy.centres[[0, 0, 1, 1, 1]])
    objective = Objective(world, pilco.SaturatingCost([0.1, 0, 0, 0], 1), 20)
    value, gradient = value_and_gradient(objective.of(policy), policy.vector())
    assert 0 < value < 20
    assert gradient.any()


@pytest.mark.parametrize(("persistent", "growth"), [(False, 4), (True, 16)])
def test_the_errors_of_a_gp_add_up_for_persistent_particles(normal, persistent, growth):
    model = GP().fit(normal(20, 2), 0.1 * normal(20, 1))
    far = World(pilco.Structure(size=1), model, Gaussian([[1e4]], [[[1e-12]]]))
    idle = LinearPolicy(frame(1, 1.0), as_tensor([[0.0]]), as_tensor([0.0]))
    spreads = pilco.Particles(4000, persistent=persistent)(far, idle, 16)[..., 0].std(0)
    assert spreads[-1] / spreads[0] == pytest.approx(growth, rel=0.05)
