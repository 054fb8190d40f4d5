"""Fitting a differential equation's parameters to the prediction errors of a Kalman filter.

Let e be the sensor's noise, w what the equations miss, and A the slope of the next state by the
last. A measured change then differs from its prediction by w[t] + e[t + 1] - A[t] e[t]. Those
differences have a block-tridiagonal covariance, and whitening them by its banded Cholesky factor
gives exactly the filter's standardised innovations. The equations are linearised at the smoothed
states, as in an iterated extended smoother (Bell 1994), so a whole episode takes one batched call.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.linalg import cho_solve, cholesky_banded, eigh
from scipy.linalg.lapack import dtbtrs

from pilco.models.mechanics.motion import changes_at
from pilco.stages import Flow, Formula

Array = NDArray[np.float64]

SENSOR, PROCESS = range(2)
LEAST_NOISE = (1e-4, 1e-5)  # of each kind, as a share of a typical change
STRIDES = 0.5 ** np.arange(6)  # the shares of a Gauss-Newton step that are tried
SUBSTEPS = (2, 3, 4, 6, 8, 16)
MOST_STEPS, STRETCH = 240, 10  # that are fitted; and how many of them in a row, if there are more
DECISIVE = 5.0  # the gain in log evidence which shows that the equations miss something
NEGLIGIBLE = 1e-3  # the share of a typical change that they may miss all the same


class Steps(NamedTuple):
    """Measured transitions, in the order of a flow's inputs."""

    points: Array  # (steps, state + held inputs)
    changes: Array  # (steps, state)
    follows: NDArray[np.bool_]  # (steps,): whether it starts at the measurement that ended the last

    @property
    def scale(self) -> Array:
        """(state,): a typical change."""
        size = np.sqrt(np.mean(self.changes**2, 0))
        return np.where(size > 0, size, 1.0)

    def only(self, kept: NDArray[np.bool_]) -> Steps:
        follows = self.follows & np.append(False, kept[:-1])
        return Steps(self.points[kept], self.changes[kept], follows[kept])

    def thinned(self) -> Steps:
        """About `MOST_STEPS` at most, in stretches that are spread evenly."""
        stretches = np.arange(len(self.points)) // STRETCH
        chosen = np.linspace(0, stretches[-1], MOST_STEPS // STRETCH).round()
        return self.only(np.isin(stretches, chosen))


class Quadratic(NamedTuple):
    """A log density, up to a constant: linear·θ - ½ θᵀ precision θ."""

    precision: Array
    linear: Array

    @classmethod
    def normal(cls, mean: Array, sd: Array) -> Quadratic:
        return cls(np.diag(sd**-2.0), mean / sd**2)

    def times(self, other: Quadratic) -> Quadratic:
        return Quadratic(self.precision + other.precision, self.linear + other.linear)

    def only(self, kept: NDArray[np.bool_]) -> Quadratic:
        """Given that the other parameters are zero."""
        return Quadratic(self.precision[np.ix_(kept, kept)], self.linear[kept])

    def peak(self) -> Array:
        return cho_solve(
            (np.linalg.cholesky(self.precision), True), self.linear, check_finite=False
        )


@dataclass(frozen=True)
class Estimate:
    """Equations with their parameters, the noise, and the true states, all given the steps."""

    steps: Steps
    rates: Formula
    substeps: int
    parameters: Array
    variances: Array  # (2, state): of the sensor's noise, and of the process's
    errors: Array  # (steps, state): the sensor's error at the start of each step

    @classmethod
    def first(cls, steps: Steps, rates: Formula, options: Array) -> Estimate:
        """The best of some parameters (options, any). It blames the sensor for little."""
        errors = np.zeros_like(steps.changes)
        guess = cls(steps, rates, SUBSTEPS[1], options[0], np.zeros(0), errors).best_of(options)
        missed = np.mean((steps.changes - guess.predictions(guess.parameters[None])[0]) ** 2, 0)
        return replace(guess, variances=guess._floored(np.outer([0.1, 0.5], missed)))

    def best_of(self, options: Array) -> Estimate:
        """With those of the parameters (options, any) that predict the steps best."""
        misses = (self.predictions(options) - self.steps.changes) / self.steps.scale
        return replace(self, parameters=options[_least(np.sum(misses**2, (1, 2)))])

    def refined(self, prior: Quadratic, iterations: int) -> Estimate:
        """Update the noise, the parameters and the states in turn, until they have settled."""
        estimate = self
        for _ in range(iterations):
            tangent, variances = estimate.tangent, estimate.variances
            before = tangent.surprise(variances, prior).sum()
            for _ in range(2):
                variances = self._floored(tangent.better_variances(variances, prior))
            gain = before - tangent.surprise(variances, prior).sum()
            estimate, further = estimate._stepped(variances, prior)
            if gain + further < 0.1:
                break
        return estimate

    def with_enough_substeps(self) -> Estimate:
        """The fewest at which the integrator's worst error is lost in the noise."""
        *options, finest = (replace(self, substeps=count) for count in SUBSTEPS)
        exact, allowed = finest.predictions(self.parameters[None]), np.sqrt(self.variances.sum(0))
        for each in options:
            if (abs(each.predictions(self.parameters[None]) - exact) < allowed).all():
                break
        return each

    def likelihood(self) -> Quadratic:
        """Of the parameters, to second order."""
        return self.tangent.whitened(self.variances).likelihood

    def deviations(self, prior: Quadratic) -> Array:
        """The Laplace posterior's principal axes (parameters, parameters).

        Where the data leaves a curved valley of parameters open, a straight axis soon leaves it.
        Such an axis is shortened until the parameters at its end fit the data about as well.
        """
        white = self.tangent.whitened(self.variances)
        strengths, axes = eigh(white.likelihood.precision, prior.precision, check_finite=False)
        deviations = (axes / np.sqrt(1 + strengths.clip(0))).T
        for _ in range(3):
            changes = self.predictions(np.vstack([self.parameters, self.parameters + deviations]))
            moves = (changes[1:] - changes[0]).reshape(len(deviations), self.errors.size)
            misfits = np.sum(_solved(white.root, moves.T) ** 2, 0)
            deviations *= np.maximum(misfits / 4, 1)[:, None] ** -0.25
        return deviations

    def misses_nothing(self, prior: Quadratic) -> bool:
        """Whether the sensor's noise alone explains the steps as well as process noise can."""
        tangent, variances = self.tangent, self.variances.copy()
        least = np.minimum(variances[PROCESS], (NEGLIGIBLE * self.steps.scale) ** 2)
        variances[SENSOR] += variances[PROCESS] / 2
        for _ in range(4):
            variances[PROCESS] = least
            variances = self._floored(tangent.better_variances(variances, prior))
        variances[PROCESS] = least
        loss = tangent.surprise(variances, prior) - tangent.surprise(self.variances, prior)
        return bool(loss.sum() < DECISIVE)

    def predictions(self, parameters: Array) -> Array:
        """The changes (sets, steps, state) at the smoothed states, for parameters (sets, any)."""
        changes = changes_at(self._flow, torch.from_numpy(self._points(parameters)))
        return changes.numpy().reshape(len(parameters), *self.errors.shape)

    @cached_property
    def tangent(self) -> Tangent:
        (count, size), known = self.errors.shape, self.steps.points.shape[1]
        # One copy of the steps for each output lets a single backward pass give every slope.
        points = torch.from_numpy(self._points(np.tile(self.parameters, (size, 1))))
        with torch.enable_grad():
            changes = changes_at(self._flow, points.requires_grad_()).reshape(size, count, size)
            (slopes,) = torch.autograd.grad(changes.diagonal(dim1=0, dim2=2).sum(), points)
        by_points = slopes.numpy().reshape(size, count, -1).swapaxes(0, 1)
        by_state, by_parameters = by_points[..., :size], by_points[..., known:]
        misses = self.steps.changes - changes[0].detach().numpy()
        misses -= np.einsum("tij,tj->ti", by_state, self.errors)
        targets = misses + by_parameters @ self.parameters
        table = np.concatenate([by_parameters, targets[..., None]], 2).reshape(count * size, -1)
        return Tangent(by_state + np.eye(size), np.asfortranarray(table), self.steps.follows)

    def _stepped(self, variances: Array, prior: Quadratic) -> tuple[Estimate, float]:
        """After a Gauss-Newton step with a line search, and what that step gained."""
        tangent = self.tangent
        white = tangent.whitened(variances)
        step = white.likelihood.times(prior).peak() - self.parameters
        strides = np.append(0.0, STRIDES)[:, None]
        tries = self.parameters + strides * step
        predicted = self.predictions(tries).reshape(len(tries), -1)
        misses = tangent.table @ np.append(-self.parameters, 1) - (predicted - predicted[0])
        innovations = _solved(white.root, misses.T)
        costs = 0.5 * np.sum(innovations**2, 0)
        costs += strides[:, 0] * (step @ (prior.precision @ self.parameters - prior.linear))
        costs += 0.5 * strides[:, 0] ** 2 * (step @ prior.precision @ step)
        best = _least(costs)
        pulls = _solved(white.root, innovations[:, best], "T").reshape(self.errors.shape)
        errors = -np.einsum("tij,ti->tj", tangent.transitions, pulls)
        errors[1:] += pulls[:-1] * self.steps.follows[1:, None]
        errors *= variances[SENSOR]
        moved = replace(self, parameters=tries[best], variances=variances, errors=errors)
        return moved, costs[0] - costs[best]

    def _floored(self, variances: Array) -> Array:
        scale = self.steps.scale
        return variances.clip(np.outer(LEAST_NOISE, scale) ** 2, scale**2)

    def _points(self, parameters: Array) -> Array:
        points = self.steps.points.copy()
        points[:, : self.errors.shape[1]] -= self.errors
        return np.hstack([np.tile(points, (len(parameters), 1)), parameters.repeat(len(points), 0)])

    @property
    def _flow(self) -> Flow:
        """It reads the parameters as inputs, so that it gives slopes by them too."""
        none = torch.zeros(1, 0, dtype=torch.float64)
        return Flow(self.rates, self.substeps, none, none[:0])


def _least(costs: Array) -> int:
    return int(np.where(np.isnan(costs), np.inf, costs).argmin())


def _solved(root: Array, right: Array, transpose: str = "N") -> Array:
    """The inverse of a banded lower triangle, times `right`."""
    return dtbtrs(root, right, "L", transpose)[0] if right.size else right


class Whitened(NamedTuple):
    root: Array  # the banded Cholesky factor of the errors' covariance
    table: Array  # the tangent's, with independent standard noise on its rows

    @property
    def likelihood(self) -> Quadratic:
        products = self.table.T @ self.table
        return Quadratic(products[:-1, :-1], products[-1, :-1])


@dataclass(frozen=True)
class Tangent:
    """The linear regression that stands for the equations near an estimate."""

    transitions: Array  # (steps, state, state): the slopes A
    table: Array  # (steps × state, parameters + 1): the regressors, then the targets
    follows: NDArray[np.bool_]

    def whitened(self, variances: Array) -> Whitened:
        root = cholesky_banded(self._bands @ variances.ravel(), lower=True, check_finite=False)
        return Whitened(root, _solved(root, self.table))

    def surprise(self, variances: Array, prior: Quadratic) -> Array:
        """Minus the log evidence, in two parts: the misfit, and the volume that it is spread over.

        The parameters are integrated out. The prior's own normalisation is left out.
        """
        white = self.whitened(variances)
        posterior, centre = white.likelihood.times(prior), prior.peak()
        root = np.linalg.cholesky(posterior.precision)
        peak = cho_solve((root, True), posterior.linear, check_finite=False)
        innovations, gap = white.table @ np.append(-peak, 1), peak - centre
        misfit = 0.5 * (innovations @ innovations + gap @ prior.precision @ gap)
        return np.array([misfit, np.log(white.root[0]).sum() + np.log(root.diagonal()).sum()])

    def better_variances(self, variances: Array, prior: Quadratic) -> Array:
        """MacKay's (1992) update: by the ratio of each one's misfit to its degrees of freedom."""
        nudges = 1 + 0.01 * np.eye(variances.size).reshape(-1, *variances.shape)
        nudged = np.array([self.surprise(variances * each, prior) for each in nudges])
        misfit, freedom = abs(nudged - self.surprise(variances, prior)).T + 1e-9
        return variances * (misfit / freedom).reshape(variances.shape)

    @cached_property
    def _bands(self) -> Array:
        """The covariance in LAPACK's banded form, for a unit of each of the variances."""
        slopes, (count, size, _) = self.transitions, self.transitions.shape
        single = np.einsum("ik,jk->ijk", *[np.eye(size)] * 2)
        columns = np.zeros((count, 3 * size, size, 2, size))  # each step's block, and those below
        columns[:, :size, :, SENSOR] = single + slopes[:, :, None] * slopes[:, None]
        columns[:, :size, :, PROCESS] = single
        shared = slopes[1:] * self.follows[1:, None, None]
        columns[:-1, size : 2 * size, :, SENSOR] = -shared[..., None] * np.eye(size)
        entries = np.arange(size)
        bands = columns[:, np.arange(2 * size)[:, None] + entries, entries]
        return bands.swapaxes(0, 1).reshape(2 * size, count * size, 2 * size)
