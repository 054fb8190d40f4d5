"""A Kalman filter for linearised equations, as a regression whose errors are correlated.

Let e be the sensor's noise, w what the equations miss, and A the slope of the next state by the
last. A measured change then differs from its prediction by G[t] w[t] + e[t + 1] - A[t] e[t]. Those
differences have a block-tridiagonal covariance, and whitening them by its banded Cholesky factor
gives exactly the filter's standardised innovations.

A missing force acts throughout a step, so it already moves a position in that step: G = (I + A)/2.
With G = I, that movement would distort the estimate of the sensor's noise.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve, cholesky_banded
from scipy.linalg.lapack import dtbtrs

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]

SENSOR, PROCESS = range(2)  # the rows of the variances
NUDGE = 1e-4


class Quadratic(NamedTuple):
    """A log density, up to a constant: linear·θ - ½ θᵀ precision θ."""

    precision: Array
    linear: Array

    @classmethod
    def normal(cls, mean: Array, sd: Array) -> Quadratic:
        return cls(np.diag(sd**-2.0), mean / sd**2)

    def times(self, other: Quadratic) -> Quadratic:
        return Quadratic(self.precision + other.precision, self.linear + other.linear)

    def power(self, exponent: float) -> Quadratic:
        return Quadratic(exponent * self.precision, exponent * self.linear)

    def only(self, kept: Mask) -> Quadratic:
        """Given that the other parameters are zero."""
        return Quadratic(self.precision[np.ix_(kept, kept)], self.linear[kept])

    def peak(self) -> Array:
        return cho_solve(
            (np.linalg.cholesky(self.precision), True), self.linear, check_finite=False
        )


def solved(root: Array, right: Array, transpose: str = "N") -> Array:
    """The inverse of a banded lower triangle, times `right`."""
    return dtbtrs(root, right, "L", transpose)[0] if right.size else right


class Whitened(NamedTuple):
    root: Array  # the banded Cholesky factor of the errors' covariance
    table: Array  # the tangent's, with independent standard noise on its rows

    def innovations(self, parameters: Array) -> Array:
        return self.table @ np.append(-parameters, 1)

    @property
    def likelihood(self) -> Quadratic:
        products = self.table.T @ self.table
        return Quadratic(products[:-1, :-1], products[-1, :-1])


@dataclass(frozen=True)
class Tangent:
    """The linear regression that stands for the equations near an estimate."""

    transitions: Array  # (steps, state, state): the slopes A
    table: Array  # (steps × state, parameters + 1): the regressors, then the targets
    follows: Mask

    def whitened(self, variances: Array) -> Whitened:
        root = self._root(variances)
        return Whitened(root, solved(root, self.table))

    def evidence(self, variances: Array, prior: Quadratic, weight: float = 1.0) -> float:
        """The steps' log probability, up to a constant, with the parameters integrated out."""
        white = self.whitened(variances)
        posterior = white.likelihood.power(weight).times(prior)
        peak = posterior.peak()
        innovations, gap = white.innovations(peak), peak - prior.peak()
        misfit = weight * innovations @ innovations + gap @ prior.precision @ gap
        narrowing = (
            np.linalg.slogdet(posterior.precision)[1] - np.linalg.slogdet(prior.precision)[1]
        )
        return -0.5 * (misfit + narrowing) - weight * np.log(white.root[0]).sum()

    def better_variances(self, variances: Array, prior: Quadratic) -> Array:
        """MacKay's (1992) update: by the ratio of each one's misfit to its degrees of freedom."""
        white = self.whitened(variances)
        posterior = white.likelihood.times(prior)
        axes = np.linalg.inv(np.linalg.cholesky(posterior.precision)).T
        columns = np.column_stack([white.table[:, :-1] @ axes, white.innovations(posterior.peak())])
        blamed = self.blame(pulls := self.pulls(white.root, columns))
        squares = np.sum(blamed**2, 1) * variances[..., None]
        last = pulls[np.append(~self.follows[1:], True)]  # on an episode's last reading
        squares[SENSOR] += np.sum(last**2, 0) * variances[SENSOR, :, None]
        misfit, absorbed = squares[..., -1], squares[..., :-1].sum(-1)

        # The degrees of freedom are the log determinant's slope by the log of the variance.
        nudges = 1 + NUDGE * np.eye(variances.size).reshape(-1, *variances.shape)
        rises = [np.log(self._root(variances * each)[0] / white.root[0]).sum() for each in nudges]
        freedom = 2 * np.reshape(rises, variances.shape) / np.log1p(NUDGE) - absorbed
        return variances * (misfit + 1e-6) / (abs(freedom) + 1e-6)

    def pulls(self, root: Array, innovations: Array) -> Array:
        """The differences (steps, state, any) behind innovations, times their precision."""
        return solved(root, innovations, "T").reshape(*self.transitions.shape[:2], -1)

    def blame(self, pulls: Array) -> Array:
        """The noise (2, steps, state, any) behind the pulls, for each unit of its variance: the
        sensor's at the start of each step, and then the process's."""
        sensor = -self.transitions.swapaxes(1, 2) @ pulls
        sensor[1:] += pulls[:-1] * self.follows[1:, None, None]
        return np.stack([sensor, self._pushes.swapaxes(1, 2) @ pulls])

    @cached_property
    def _pushes(self) -> Array:
        """G (steps, state, state)"""
        return (self.transitions + np.eye(self.transitions.shape[1])) / 2

    def _root(self, variances: Array) -> Array:
        return cholesky_banded(self._bands @ variances.ravel(), lower=True, check_finite=False)

    @cached_property
    def _bands(self) -> Array:
        """The covariance in LAPACK's banded form, for a unit of each of the variances."""
        slopes, (count, size, _) = self.transitions, self.transitions.shape
        single = np.einsum("ik,jk->ijk", *[np.eye(size)] * 2)
        columns = np.zeros((count, 3 * size, size, 2, size))  # each step's block, and those below
        columns[:, :size, :, SENSOR] = single + slopes[:, :, None] * slopes[:, None]
        columns[:, :size, :, PROCESS] = self._pushes[:, :, None] * self._pushes[:, None]
        shared = slopes[1:] * self.follows[1:, None, None]
        columns[:-1, size : 2 * size, :, SENSOR] = -shared[..., None] * np.eye(size)
        entries = np.arange(size)
        bands = columns[:, np.arange(2 * size)[:, None] + entries, entries]
        return bands.swapaxes(0, 1).reshape(2 * size, count * size, 2 * size)
