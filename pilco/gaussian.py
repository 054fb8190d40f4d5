"""Gaussian distributions, which are what moment matching passes from stage to stage."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import cache

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

Numbers = Tensor | ArrayLike


def as_tensor(numbers: Numbers) -> Tensor:
    """Numbers in float64, whatever the process's default dtype is."""
    if isinstance(numbers, Tensor):
        return numbers.double()
    if np.ma.is_masked(numbers):
        raise ValueError("the array has masked entries; remove or fill them")
    return torch.from_numpy(np.array(numbers, dtype=np.float64))


def picked(values: Tensor, entries: Sequence[int], axis: int = -1) -> Tensor:
    """Indexing by a list would copy that list to the device each time."""
    size = values.shape[axis]
    return values.index_select(axis, _indices(tuple(entries), size, values.device))


@cache
def _indices(entries: tuple[int, ...], size: int, device: torch.device) -> Tensor:
    return torch.arange(size)[list(entries)].to(device)


def sobol_normal(count: int, size: int) -> Tensor:
    """Fixed points (count, size) that cover the standard normal more evenly than samples do."""
    engine = torch.quasirandom.SobolEngine(size, scramble=True, seed=0)
    return torch.special.ndtri(engine.draw(count, dtype=torch.float64).clamp(1e-9, 1 - 1e-9))


class Gaussian:
    """A batch of Gaussians: `mean` is (..., n) and `cov`, which may be singular, is (..., n, n)."""

    def __init__(self, mean: Numbers, cov: Numbers) -> None:
        self.mean, self.cov = as_tensor(mean), as_tensor(cov)
        expected = self.mean.shape + self.mean.shape[-1:]
        if self.cov.shape != expected or not expected:
            raise ValueError(
                f"a mean of shape {tuple(self.mean.shape)} needs a covariance of shape "
                f"{tuple(expected)}, not {tuple(self.cov.shape)}"
            )

    def __repr__(self) -> str:
        return f"Gaussian(mean={self.mean}, cov={self.cov})"

    @classmethod
    def fit(cls, points: Tensor) -> Gaussian:
        """The mean and covariance of `points` (count, ..., n)."""
        mean = points.mean(0)
        gaps = (points - mean).movedim(0, -1)
        return cls(mean, gaps @ gaps.mT / len(points))

    @classmethod
    def stack(cls, parts: Sequence[Gaussian], axis: int = 0) -> Gaussian:
        """One batch from several, along a new batch axis that is counted from the left."""
        means, covs = [part.mean for part in parts], [part.cov for part in parts]
        return cls(torch.stack(means, axis), torch.stack(covs, axis))

    @property
    def size(self) -> int:
        return self.mean.shape[-1]

    @property
    def variance(self) -> Tensor:
        return self.cov.diagonal(dim1=-2, dim2=-1)

    @property
    def sd(self) -> Tensor:
        return self.variance.clamp_min(0).sqrt()

    def marginal(self, entries: Sequence[int]) -> Gaussian:
        return Gaussian(picked(self.mean, entries), picked(picked(self.cov, entries), entries, -2))

    def join(self, other: Gaussian, cross: Tensor) -> Gaussian:
        """The joint of this and `other`, given their covariance (..., self.size, other.size)."""
        top, bottom = torch.cat([self.cov, cross], -1), torch.cat([cross.mT, other.cov], -1)
        return Gaussian(torch.cat([self.mean, other.mean], -1), torch.cat([top, bottom], -2))

    def pooled(self) -> Gaussian:
        """The moments of an even mixture over the first batch axis."""
        between = Gaussian.fit(self.mean)
        return Gaussian(between.mean, between.cov + self.cov.mean(0))

    def jitter(self) -> Tensor:
        """A diagonal that makes a singular covariance definite, whatever its units."""
        return torch.diag_embed(
            1e-9 * self.variance.abs() + 1e-20 * self.mean.detach() ** 2 + 1e-30
        )

    def root(self) -> Tensor:
        """A lower-triangular L with L Lᵀ = cov, differentiable even where cov is singular."""
        if self.cov.is_cuda:  # Asking whether it has failed would wait for the device.
            jitter = self.jitter()
            for _ in range(3):
                failed = torch.linalg.cholesky_ex((self.cov + jitter).detach()).info > 0
                jitter = torch.where(failed[..., None, None], 1e3 * jitter, jitter)
            return torch.linalg.cholesky_ex(self.cov + jitter).L
        for factor in (1, 1e3, 1e6):  # Rounding may have left a tiny variance just negative.
            with suppress(torch.linalg.LinAlgError):
                return torch.linalg.cholesky(self.cov + factor * self.jitter())
        return torch.linalg.cholesky(self.cov + 1e9 * self.jitter())

    def at(self, standard: Tensor) -> Tensor:
        """Carry points (count, n) of the standard normal to this one: (count, ..., n)."""
        return self.mean + (self.root() @ standard.T).movedim(-1, 0)
