"""Hyperparameters by GPyTorch's marginal likelihood, on data that has been freed of its units."""

import math
import warnings
from functools import partial
from typing import Literal

import gpytorch
import torch
from gpytorch.constraints import Interval, Positive
from gpytorch.distributions import MultivariateNormal
from gpytorch.kernels import Kernel, LinearKernel, RBFKernel, ScaleKernel
from linear_operator import to_linear_operator
from linear_operator.utils.errors import NanError
from linear_operator.utils.warnings import NumericalWarning
from torch import Tensor
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from pilco.utils.lbfgs import lbfgs

# Beyond this ratio of signal to noise, rounding swamps the variance of moment matching.
MAX_SIGNAL_TO_NOISE = 1000.0

# The priors are nearly normal in the logarithm, with these modes and a standard deviation of one.
# Lengthscales are in units of the input's spread; signal and noise in units of the target's size.
LOG_LENGTHSCALE, LOG_SIGNAL, LOG_NOISE = 1.2, 0.0, -3.0
ENOUGH = 50  # points

# The toolbox's curb is flat inside these ratios and steep outside: a lengthscale to its input's
# spread, either way, and `MAX_SIGNAL_TO_NOISE`.
CURB_LENGTHSCALE, CURB_POWER = 100.0, 30

Priors = bool | Literal["curb"]


def _logarithmic() -> Positive:
    return Positive(transform=torch.exp, inv_transform=torch.log)


def _skewed(gaps: Tensor, points: int) -> Tensor:
    """Their squares, but with a heavy tail upwards once there are enough points to trust it.

    An idle input needs a huge lengthscale, and one that acts linearly a huge signal too.
    """
    return gaps.square().where((gaps < 0) | (points < ENOUGH), gaps.square().log1p())


def _confine(kernel: Kernel) -> None:
    """Make the support of each bounded prior, such as a uniform one, a constraint as well."""
    for name, module, prior, value, _ in list(kernel.named_priors()):
        parameter = name.rpartition(".")[2].removesuffix("_prior")
        low, high = (getattr(prior.support, end, None) for end in ("lower_bound", "upper_bound"))
        raw = getattr(module, f"raw_{parameter}", None)
        if low is None or high is None or raw is None or not raw.requires_grad:
            continue
        margin, given = 0.01 * (high - low), value(module).detach()
        inside = Interval(low + 1e-4 * margin, high - 1e-4 * margin)
        module.register_constraint(f"raw_{parameter}", inside)
        module.initialize(**{parameter: given.clamp(low + margin, high - margin)})


class Regression(torch.nn.Module):
    """A zero-mean GP on one output. Calling it gives minus the log posterior of its parameters.

    The kernel is squared-exponential unless one is given.
    `linear` (inputs,) marks with ones the inputs that also get a linear kernel.
    With a `mirror` (inputs,) of signs, its functions are odd: f(mirror * x) = -f(x).
    `log_noise` is the prior mean of the logarithm of the noise's standard deviation.
    """

    def __init__(
        self,
        inputs: Tensor,
        targets: Tensor,
        mirror: Tensor | None = None,
        linear: Tensor | None = None,
        priors: Priors = False,
        kernel: Kernel | None = None,
        log_noise: float = LOG_NOISE,
    ) -> None:
        super().__init__()
        self.inputs, self.targets, self.mirror, self.priors = inputs, targets, mirror, priors
        size, self.lengthscale_bounds = inputs.shape[1], (-4.0, 8.0 if kernel is None else 1000.0)
        if kernel is None:
            kernel = RBFKernel(ard_num_dims=size, lengthscale_constraint=_logarithmic())
            kernel.raw_lengthscale.data.fill_(0.0 if priors == "curb" else 1.0)
        _confine(kernel)
        self.smooth = ScaleKernel(kernel, outputscale_constraint=_logarithmic())
        self.likelihood = gpytorch.likelihoods.GaussianLikelihood(noise_constraint=_logarithmic())
        self.linear = linear
        self.line: Kernel | None = None
        if linear is not None:
            self.line = LinearKernel(ard_num_dims=size, variance_constraint=_logarithmic())
            self.line.raw_variance.data.fill_(-2.0)
        self.likelihood.raw_noise.data.fill_(max(-4.5, 2 * log_noise))
        self.log_noise = log_noise
        self.to(inputs)

    def _gram(self, others: Tensor) -> Tensor:
        gram = self.smooth(self.inputs, others).to_dense()
        if self.line is not None and self.linear is not None:
            gram = gram + self.line.forward(self.inputs * self.linear, others).to_dense()
        return gram

    def marginal(self) -> MultivariateNormal:
        gram = self._gram(self.inputs)
        if self.mirror is not None:
            gram = gram - self._gram(self.mirror * self.inputs)
        gram = gram + torch.diag(self.likelihood.noise.expand(len(gram)))
        return MultivariateNormal(torch.zeros_like(self.targets), to_linear_operator(gram))

    def forward(self) -> Tensor:
        log_signal, log_noise = self.smooth.raw_outputscale / 2, self.likelihood.raw_noise[0] / 2
        excess = (log_signal - log_noise - math.log(MAX_SIGNAL_TO_NOISE)).relu()
        penalty = 1000 * excess.square()
        if self.priors == "curb":
            lengths = self.smooth.base_kernel.raw_lengthscale / math.log(CURB_LENGTHSCALE)
            ratio = (log_signal - log_noise) / math.log(MAX_SIGNAL_TO_NOISE)
            penalty = penalty + lengths.pow(CURB_POWER).sum() + ratio.pow(CURB_POWER)
        elif self.priors:
            skewed = partial(_skewed, points=len(self.targets))
            gaps = skewed(self._log_lengthscales() - LOG_LENGTHSCALE).sum()
            levels = skewed(log_signal - LOG_SIGNAL) + (log_noise - self.log_noise).square()
            penalty = penalty + 0.5 * (gaps + levels)
        for _, module, prior, value, _ in self.smooth.named_priors():
            penalty = penalty - prior.log_prob(value(module)).sum()
        # By default GPyTorch turns to a stochastic solver above 800 points.
        with gpytorch.settings.max_cholesky_size(len(self.targets) + 1):
            return penalty - self.marginal().log_prob(self.targets)

    def _log_lengthscales(self) -> Tensor:
        """Those that take the default prior: the kernel's own, unless it brings any prior."""
        kernel = self.smooth.base_kernel
        if not kernel.has_lengthscale or any(kernel.named_priors()):
            return self.targets[:0]
        return kernel.lengthscale.log()

    def fit(self) -> float:
        """Move to the most probable hyperparameters, and return their log probability.

        Those that do not require a gradient are frozen, and stay as they are.
        """
        named = {name: each for name, each in self.named_parameters() if each.requires_grad}
        parameters = list(named.values())

        def objective(vector: Tensor) -> Tensor:
            pieces = map(Tensor.view_as, vector.split([p.numel() for p in parameters]), parameters)
            try:
                return torch.func.functional_call(self, dict(zip(named, pieces, strict=True)))
            except (NanError, NumericalWarning) as error:
                raise torch.linalg.LinAlgError from error

        bounds = [
            self.lengthscale_bounds if "lengthscale" in name else (-20.0, 9.0)
            for name, each in named.items()
            for _ in range(each.numel())
        ]
        # GPyTorch warns and adds jitter where a factorisation fails. Backing off is better.
        with warnings.catch_warnings(action="error", category=NumericalWarning):
            best = lbfgs(objective, parameters_to_vector(parameters), 100, bounds, tolerance=1e-5)
        vector_to_parameters(best.point.detach(), parameters)
        self.requires_grad_(False)
        return -best.value

    def slopes(self) -> Tensor:
        """The posterior mean (inputs,) of the linear part's weights."""
        if self.line is None or self.linear is None:
            return torch.zeros_like(self.inputs[0])
        features = self.inputs if self.mirror is None else (1 - self.mirror) * self.inputs
        solved = torch.linalg.solve(self.marginal().covariance_matrix, self.targets)
        return self.line.variance[0] * (solved @ features) * self.linear
