import gpytorch
import pytest
import torch
from torch.testing import assert_close

from pilco import GP, Gaussian, Structure
from pilco.circuit import Circuit
from pilco.gaussian import as_tensor, sobol_normal
from pilco.models import Hyperparameters, Posterior
from pilco.models.gp.marginal import Regression
from pilco.models.gp.posterior import exact, fitc, informative
from pilco.testing import check_model

KERNEL = Hyperparameters(as_tensor([1.0, 2.0]), 1.5, 0.05)


def truth(x):
    return torch.stack([torch.sin(2 * x[:, 0]) + 0.5 * x[:, 1], x[:, 0] * x[:, 1] ** 2 / 4], 1)


@pytest.fixture
def data(normal):
    """Inputs, noisy outputs, and other inputs."""
    x = normal(80, 2)
    return x, truth(x) + 0.01 * normal(80, 2), 0.6 * normal(50, 2)


def error(model, points):
    return (model.predict(points)[0] - truth(points)).square().mean().sqrt().item()


@pytest.mark.parametrize(
    "model", [GP(), GP(tolerance=None, priors=False), GP(linear=True), GP(inducing=30)], ids=repr
)
def test_it_keeps_the_contract_and_generalises(model, data):
    check_model(model, *data[:2])
    assert error(model, data[2]) < 0.03


def test_the_frozen_posterior_is_gpytorchs(data):
    x, y, points = data

    class Reference(gpytorch.models.ExactGP):
        def forward(self, x):
            return gpytorch.distributions.MultivariateNormal(0 * x[:, 0], self.kernel(x))

    gp = Reference(x, y[:, 0], gpytorch.likelihoods.GaussianLikelihood())
    gp.kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.RBFKernel(ard_num_dims=2))
    gp.double().eval()
    gp.kernel.base_kernel.lengthscale, gp.kernel.outputscale = KERNEL[0], as_tensor(1.5**2)
    gp.likelihood.noise = as_tensor([0.05**2])
    mean, variance = Posterior.of([exact(KERNEL, x, y[:, 0])]).predict(points)
    assert_close((mean[:, 0], variance[:, 0]), (gp(points).mean, gp(points).variance))


def test_inducing_points_at_the_data_give_the_exact_gp(data):
    x, y, points = data
    sparse, full = fitc(KERNEL, x, y[:, 0], x), exact(KERNEL, x, y[:, 0])
    ours, theirs = Posterior.of([sparse]).predict(points), Posterior.of([full]).predict(points)
    assert_close(ours, theirs, rtol=1e-4, atol=1e-6)


def test_few_informative_points_reproduce_many(normal):
    x, points = normal(1000, 2), normal(50, 2).clamp(-2, 2)
    y, chosen = truth(x)[:, 0], informative(KERNEL, x, 1.0, 500)
    mean, variance = Posterior.of([exact(KERNEL, x, y)]).predict(points)
    ours = Posterior.of([fitc(KERNEL, x, y, chosen)]).predict(points)
    assert len(chosen) < 100
    assert ((ours[0] - mean).abs() < variance.sqrt()).all()
    assert_close(ours[1], variance, rtol=0, atol=0.1 * KERNEL.noise_sd**2)


def test_a_constant_and_an_exactly_linear_entry(normal):
    x = torch.cat([normal(40, 2), torch.full((40, 1), 7.0)], 1)
    y = torch.stack([0 * x[:, 0], 2 * x[:, 0] - x[:, 1]], 1)
    mean, variance = GP().fit(x, y, Structure(size=2)).predict(x)
    assert_close(mean, y, atol=0.01, rtol=0)
    assert (variance < 1e-3).all()


@pytest.mark.parametrize("model", [GP(), GP(tolerance=None, priors=False)], ids=repr)
def test_identical_rows(model, data):
    x, y = (torch.cat([each, each[:1].expand(100, -1)]) for each in data[:2])
    assert error(model.fit(x, y), data[2]) < 0.03


def test_units_do_not_matter(data):
    x, y, points = data
    units = as_tensor([1000, 1])
    mean, variance = GP().fit(x * units, 1e-3 * y).predict(points * units)
    assert_close((1e3 * mean, 1e6 * variance), GP().fit(x, y).predict(points), rtol=0.02, atol=1e-4)


def test_nothing_changes_at_801_points(normal):
    x, points = normal(801, 2), 0.6 * normal(50, 2)
    y = truth(x) + 0.01 * normal(801, 2)
    errors = [error(GP().fit(x[:n], y[:n]), points) for n in (800, 801)]
    assert errors[1] == pytest.approx(errors[0], rel=0.2)
    gp = Regression(x, y[:, 0])
    dense = torch.distributions.MultivariateNormal(0 * y[:, 0], gp.marginal().covariance_matrix)
    assert gp().item() == gp().item() == pytest.approx(-dense.log_prob(y[:, 0]).item())


@pytest.mark.parametrize(("bias", "mirrored"), [(0, True), (0.1, False)])
def test_symmetry_is_used_only_where_the_data_shows_it(data, bias, mirrored):
    model = GP().fit(data[0], (data[1] + bias)[:, :1], Structure(size=1))
    assert bool(model.structure.symmetric) is mirrored


def test_a_linear_mean_extrapolates_and_has_exact_moments(normal):
    x = normal(60, 2)
    y = torch.stack([3 * x[:, 0] + torch.sin(2 * x[:, 1]), x[:, 1] - x[:, 0]], 1)
    model = GP(linear=True).fit(x, y + 0.01 * normal(60, 2))
    assert_close(model.predict(as_tensor([[30, 0]]))[0], as_tensor([[90, -30]]), rtol=0.1, atol=0)

    start, circuit = Gaussian([0.3, 0.1], [[0.3, 0.1], [0.1, 0.4]]), Circuit(2)
    out = circuit.rollout(start, 1, model.wire(circuit, circuit.inputs, []))
    means, variances = model.predict(start.at(sobol_normal(2**14, 2)))
    assert_close(out.mean[0], means.mean(0), atol=1e-3, rtol=0)
    assert_close(out.cov[0], means.T.cov() + variances.mean(0).diag(), atol=0, rtol=0.01)


def test_relative_angles_are_the_same_at_points_and_in_a_circuit(normal):
    structure, states, others = Structure((3,), ((0, 1),), size=4), normal(30, 3), normal(20, 3)
    coordinates, gap = structure.coordinates, states[:, 2:] - states[:, :1]
    model = GP().fit(coordinates.encode(states), torch.sin(gap).expand(-1, 3), structure)
    circuit, encoded = Circuit(7), coordinates.encode(others)
    change = model.wire(circuit, circuit.inputs[:5], circuit.inputs[5:])
    wires = circuit.means(torch.cat([encoded, others[:, coordinates.turning]], 1))
    predicted = model.predict(encoded)[0][:, :1]
    assert_close(wires[:, change[:1]], predicted)
    assert_close(predicted, torch.sin(others[:, 2:] - others[:, :1]), atol=0.05, rtol=0)
