"""Stages made from any differentiable function of points."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from pilco.gaussian import Gaussian
from pilco.stages.base import Moments


def axes(x: Gaussian) -> Tensor:
    """One step forward along each axis of the standard normal, then one back: (2 n, n)."""
    eye = torch.eye(x.size, dtype=x.mean.dtype, device=x.mean.device)
    return torch.cat([eye, -eye])


@dataclass(frozen=True)
class SigmaPoints:
    """Moments by the cubature rule (Arasaratnam and Haykin 2009): exact for linear maps.

    `function` maps points (count, inputs) to a mean and a variance, each (count, outputs).
    """

    function: Callable[[Tensor], tuple[Tensor, Tensor]]
    outputs: int

    def predict(self, points: Tensor) -> tuple[Tensor, Tensor]:
        mean, variance = self.function(points.reshape(-1, points.shape[-1]))
        shape = (*points.shape[:-1], self.outputs)
        return mean.reshape(shape), variance.reshape(shape)

    def moments(self, x: Gaussian) -> Moments:
        means, variances, jacobian = self._probe(x, math.sqrt(x.size))
        spread = Gaussian.fit(means)
        cov = spread.cov + torch.diag_embed(variances.mean(0))
        return Moments(Gaussian(spread.mean, cov), jacobian)

    def _probe(self, x: Gaussian, radius: float) -> tuple[Tensor, Tensor, Tensor]:
        """Predictions `radius` deviations from the mean, and the slope between them."""
        root = x.root()
        means, variances = self.predict(x.mean + radius * (root @ axes(x).T).movedim(-1, 0))
        rise = (means[: x.size] - means[x.size :]).movedim(0, -2) / (2 * radius)
        return means, variances, torch.linalg.solve_triangular(root.mT, rise, upper=True)


class Opaque(SigmaPoints):
    """The function has nothing to learn, takes any number of rows, and treats each row alone.

    The kernels can then pause for it, and so run all the rest of a rollout.
    """

    def tempered(self, share: float) -> Self:
        """With that share of the variance."""

        def function(points: Tensor) -> tuple[Tensor, Tensor]:
            mean, variance = self.function(points)
            return mean, share * variance

        return type(self)(function, self.outputs)


class Linearised(SigmaPoints):
    """Moments of the tangent at the input's mean, as in an extended Kalman filter."""

    def moments(self, x: Gaussian) -> Moments:
        means, variances, jacobian = self._probe(x, 1e-3)
        cov = jacobian.mT @ x.cov @ jacobian + torch.diag_embed(variances.mean(0))
        return Moments(Gaussian(means.mean(0), cov), jacobian)
