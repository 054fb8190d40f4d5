"""Sums of squared-exponential bumps: every GP posterior here, and the RBF policy."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from pilco.gaussian import Gaussian, picked
from pilco.stages.base import Moments


def log_bumps(points: Tensor, centres: Tensor, precisions: Tensor) -> Tensor:
    """-½ Σ precision (point - centre)² for each pair: (..., points, centres).

    The shapes are (..., points, inputs), (..., centres, inputs) and (..., inputs).
    """
    origin, scale = centres[..., :1, :].detach(), precisions[..., None, :].sqrt()
    left, right = (points - origin) * scale, (centres - origin) * scale
    # With the norms as further columns, the one product is all the work that is done by pairs.
    near, far = (-0.5 * each.square().sum(-1, keepdim=True) for each in (left, right))
    left = torch.cat([left, near, torch.ones_like(near)], -1)
    return left @ torch.cat([right, torch.ones_like(far), far], -1).mT


def bumps(points: Tensor, centres: Tensor, precisions: Tensor) -> Tensor:
    return log_bumps(points, centres, precisions).exp_()


def _widening(cov: Tensor, precisions: Tensor) -> tuple[Tensor, Tensor]:
    """The inverse and the log determinant of cov diag(precisions) + I, by its symmetric form."""
    scale, eye = precisions.sqrt(), torch.diag_embed(torch.ones_like(precisions))
    root = torch.linalg.cholesky_ex(scale[:, :, None] * cov * scale[:, None] + eye).L
    half = torch.linalg.solve_triangular(root, eye, upper=False)
    log_det = 2 * root.diagonal(dim1=-2, dim2=-1).log().sum(-1)
    return half.mT @ half * scale[:, None] / scale[:, :, None], log_det


@dataclass(frozen=True)
class Expansion:
    """Output a has mean weights[a] · k and variance variance[a] - kᵀ shrink[a] k.

    Here k holds the bumps at x around centres[a]. An output that needs fewer bumps than another
    pads its weights and its shrink with zeros, which the compiled path skips.
    The moments are those of Deisenroth, Fox and Rasmussen (2015).
    """

    centres: Tensor  # (outputs, bumps, inputs)
    precisions: Tensor  # (outputs, inputs): 1 / lengthscale²
    weights: Tensor  # (outputs, bumps)
    variance: Tensor  # (outputs,)
    shrink: Tensor | None = None  # (outputs, bumps, bumps), symmetric
    sizes: tuple[int, ...] | None = None  # how many of each output's bumps are not padding

    @property
    def outputs(self) -> int:
        return len(self.weights)

    def predict(self, points: Tensor) -> tuple[Tensor, Tensor]:
        # Blocks of points keep the bumps in the cache.
        size = 256 if points.is_cpu else 2**14
        blocks = map(self._predict, points.reshape(-1, points.shape[-1]).split(size))
        mean, variance = map(torch.cat, zip(*blocks, strict=True))
        shape = (*points.shape[:-1], self.outputs)
        return mean.reshape(shape), variance.reshape(shape)

    def tempered(self, share: float) -> Self:
        """With that share of the variance."""
        shrink = None if self.shrink is None else share * self.shrink
        return replace(self, variance=share * self.variance, shrink=shrink)

    def _bumps(self, points: Tensor) -> Tensor:
        return bumps(points, self.centres, self.precisions)

    def _predict(self, points: Tensor) -> tuple[Tensor, Tensor]:
        k = self._bumps(points)
        mean = (k @ self.weights[:, :, None])[:, :, 0].T
        variance = self.variance.expand_as(mean)
        if self.shrink is not None:
            variance = (variance - (k @ self.shrink * k).sum(-1).T).clamp_min(0)
        return mean, variance

    def moments(self, x: Gaussian) -> Moments:
        gaps = self.centres - x.mean[..., None, None, :]
        pulls = gaps * self.precisions[:, None]
        cov = x.cov[..., None, :, :]

        inverse, log_det = _widening(cov, self.precisions)
        slopes = pulls @ inverse
        exponent = (slopes * gaps).sum(-1) + log_det[..., None]
        terms = self.weights * torch.exp(-0.5 * exponent)
        mean, jacobian = terms.sum(-1), (terms[..., None] * slopes).sum(-2).mT

        # products[a, b, i, j] = E[k_ai k_bj], for the pairs of outputs with a ≥ b.
        a, b = torch.tril_indices(self.outputs, self.outputs, device=cov.device)
        inverse, log_det = _widening(cov, self.precisions[a] + self.precisions[b])
        narrowed = inverse @ cov
        rows, columns = pulls[..., a, :, :], pulls[..., b, :, :]
        moved = rows @ narrowed
        products = torch.exp(
            0.5 * (rows * (moved - gaps[..., a, :, :])).sum(-1)[..., :, None]
            + 0.5 * (columns * (columns @ narrowed - gaps[..., b, :, :])).sum(-1)[..., None, :]
            + moved @ columns.mT
            - 0.5 * log_det[..., None, None]
        )
        second = mean.new_zeros(*mean.shape, self.outputs)
        pairs = (self.weights[a, None] @ products @ self.weights[b, :, None])[..., 0, 0]
        second[..., a, b] = pairs
        second[..., b, a] = pairs

        variance = self.variance.expand_as(mean)
        if self.shrink is not None:
            same = [k * (k + 3) // 2 for k in range(self.outputs)]  # where a = b
            variance = variance - (self.shrink * picked(products, same, -3)).sum((-2, -1))
        spread = second - mean[..., :, None] * mean[..., None, :] + torch.diag_embed(variance)
        return Moments(Gaussian(mean, spread), jacobian)
