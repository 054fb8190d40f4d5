"""A model claims only what its data could have refuted, and respects what it is given."""

import math

import gpytorch
import numpy as np
import pytest
import torch
from gpytorch.kernels import RBFKernel

import pilco
from experiments.tasks import TASKS
from pilco.coordinates import Coordinates, wrap
from pilco.data import spread, transitions
from pilco.learning.episodes import Recording
from pilco.models.fitting import fit
from pilco.models.inference import inferred


@pytest.mark.parametrize("side", [1, -1])
def test_data_on_one_side_says_nothing_of_the_other(normal, side):
    inputs = torch.stack([side * (0.1 + normal(60).abs()), normal(60)], 1)
    changes = (torch.sin(2 * inputs[:, :1]) + inputs[:, 1:]) + 0.01 * normal(60, 1)
    model = pilco.GP().fit(inputs, changes, pilco.Structure(size=1))
    seen, unseen = (model.predict(sign * inputs)[1].mean() for sign in (1, -1))
    assert not model.structure.symmetric
    assert unseen > 100 * seen


def test_a_one_sided_entry_that_does_not_matter_is_left_out_of_the_symmetry(normal):
    inputs = torch.stack([0.1 + normal(60).abs(), normal(60), normal(60)], 1)
    changes = torch.sin(2 * inputs[:, 1:]) + 0.01 * normal(60, 2)
    structure = pilco.GP().fit(inputs, changes, pilco.Structure(size=2)).structure
    assert (structure.symmetric, structure.mirror(3).tolist()) == (True, [1, -1, -1])


def test_wrapping_one_episode_and_not_the_next_changes_no_transition():
    angle = 0.5 * torch.arange(30).double()[:, None]
    plain, mixed = (
        transitions([pilco.Episode(x, angle[1:]) for x in both], Coordinates(1, (0,)))
        for both in [(angle, angle), (wrap(angle), angle)]
    )
    torch.testing.assert_close(plain[:2], mixed[:2])


def test_a_kernel_keeps_its_frozen_lengthscale_and_its_uniform_prior(normal):
    inputs = normal(40, 1)
    frozen = RBFKernel().initialize(lengthscale=3.0).requires_grad_(False)
    confined = RBFKernel(lengthscale_prior=gpytorch.priors.UniformPrior(2.0, 4.0))
    fitted = [
        pilco.KernelGP(kernel).fit(inputs, torch.sin(3 * inputs)).kernels[0]
        for kernel in (frozen, confined, RBFKernel())
    ]
    same, within, free = ((kernel.lengthscales / spread(inputs)).item() for kernel in fitted)
    assert same == pytest.approx(3)
    assert free < 2 <= within <= 4


@pytest.mark.parametrize(
    "make",
    [
        lambda: pilco.GP(tolerance=None, inducing=50),
        lambda: pilco.GP(tolerance=0.1, inducing=np.zeros((3, 2))),
        lambda: pilco.ParticlePILCO(optimiser=pilco.LBFGS()),
    ],
)
def test_options_that_contradict_each_other_are_refused(make):
    with pytest.raises(ValueError, match="contradicts|without `clip`"):
        make()


def random_episode(name, seed):
    task = TASKS[name]
    env = task.make_env()
    env.action_space.seed(seed)
    recording = Recording().play(env, lambda _: env.action_space.sample(), task.horizon, seed)
    return recording.episode(1)


@pytest.mark.parametrize("name", ["pendulum", "cartpole", "double-pendulum", "pendubot", "cars"])
def test_no_delay_is_found_where_there_is_none(name):
    known = pilco.Structure(angles=TASKS[name].angles)
    assert {inferred(known, [random_episode(name, seed)]).delay for seed in range(20)} == {0}


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [3, 2, 1, 0]])
def test_a_circle_a_velocity_and_a_target_are_found_in_any_order(order):
    episode = random_episode("Pendulum-v1", 0)
    observations = torch.nn.functional.pad(episode.observations, (0, 1), value=math.pi)[:, order]
    found = inferred(pilco.Structure(), [pilco.Episode(observations, episode.actions)])
    cos, sin, speed, target = map(order.index, range(4))
    assert found.circles == ((cos, sin),)
    assert (found.velocities, found.constants) == (((cos, speed),), (target,))


@pytest.mark.parametrize("seed", range(6))
def test_a_gp_does_not_undo_what_its_mean_knows_beyond_the_data(seed):
    """The second car keeps its speed, and the first only ever brakes."""
    cars = TASKS["cars"]
    episode = Recording().play(cars.make_env(), cars.safe_controller, 25, seed).episode(1)
    model = pilco.SafePILCO(cars.constraints).default_model()
    inputs = fit(model, [episode], pilco.Structure()).data.inputs.clone()
    inputs[:, 3:] = torch.tensor([1.1, 0.2])
    assert model.predict(inputs)[0][:, 2].mean() == pytest.approx(0.55, abs=0.005)
