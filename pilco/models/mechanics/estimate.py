"""Fitting a differential equation's parameters to the prediction errors of a Kalman filter.

The equations are linearised at the smoothed states, as in an iterated extended smoother (Bell
1994), so all the steps take one batched call.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from scipy.linalg import eigh
from torch import Tensor

from pilco.models.mechanics.filtering import (
    PROCESS,
    SENSOR,
    Array,
    Mask,
    Quadratic,
    Tangent,
    solved,
)
from pilco.models.mechanics.motion import changes_at
from pilco.stages import Flow, Formula

LEAST_NOISE = (1e-4, 1e-5)  # of each kind, as a share of a typical change
STRIDES = 0.5 ** np.arange(6)  # the shares of a Gauss-Newton step that are tried
SUBSTEPS = (2, 3, 4, 6, 8, 12, 20)
MOST_STEPS, STRETCH = 240, 10  # that are fitted; and how many of them in a row, if there are more
DECISIVE = 5.0  # the gain in log evidence which shows that the equations miss something
VAGUE = 0.5  # noise above this share of a typical change would hide what they miss
NEGLIGIBLE = 1e-3  # the share of a typical change that they may miss all the same
SLIGHT = 0.2  # the same from positions alone, through whose noise a GP would see no finer
GUESSED = 3.0  # typical changes: an error in a guessed entry at which the guess counts for nothing


class Steps(NamedTuple):
    """Measured transitions, in the order of a flow's inputs."""

    points: Array  # (steps, state + held inputs)
    changes: Array  # (steps, state)
    follows: Mask  # (steps,): whether it starts at the measurement that ended the last
    guessed: int = 0  # how many of the state's last entries are not measured, but only guessed

    @property
    def scale(self) -> Array:
        """(state,): a typical change."""
        size = np.sqrt(np.mean(self.changes**2, 0))
        return np.where(size > 0, size, 1.0)

    def only(self, kept: Mask) -> Steps:
        follows = self.follows & np.append(False, kept[:-1])
        return Steps(self.points[kept], self.changes[kept], follows[kept], self.guessed)

    def thinned(self) -> Steps:
        """About `MOST_STEPS` at most, in stretches that are spread evenly."""
        stretches = np.arange(len(self.points)) // STRETCH
        chosen = np.linspace(0, stretches[-1], MOST_STEPS // STRETCH).round()
        return self.only(np.isin(stretches, chosen))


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
            for _ in range(2):
                variances = self._floored(tangent.better_variances(variances, prior))
            gain = tangent.evidence(variances, prior) - estimate.evidence(prior)
            estimate, further = estimate._stepped(variances, prior)
            if gain + further < 0.1:
                break
        return estimate

    def with_enough_substeps(self, share: float = 1.0, tolerance: float = 0.3) -> Estimate:
        """The fewest that keep that share of the steps within `tolerance` times the noise."""
        *options, finest = (replace(self, substeps=count) for count in SUBSTEPS)
        exact, noise = finest.predictions(self.parameters[None]), np.sqrt(self.variances.sum(0))
        for each in options:
            errors = abs(each.predictions(self.parameters[None]) - exact) / noise
            if np.mean(errors.max(-1) < tolerance) >= share:
                break
        return each

    def likelihood(self) -> Quadratic:
        """Of the parameters, to second order."""
        return self.tangent.whitened(self.variances).likelihood

    def evidence(self, prior: Quadratic, weight: float = 1.0) -> float:
        return self.tangent.evidence(self.variances, prior, weight)

    def deviations(self, prior: Quadratic, weight: float) -> Array:
        """The Laplace posterior's axes (parameters, parameters), given each step's weight.

        Where the data leaves a curved valley of parameters open, a straight axis soon leaves it.
        Such an axis is shortened until the parameters at its end fit the data about as well.
        """
        white = self.tangent.whitened(self.variances)
        strengths, axes = eigh(white.likelihood.precision, prior.precision, check_finite=False)
        deviations = (axes / np.sqrt(1 + weight * strengths.clip(0))).T
        for _ in range(3):
            changes = self.predictions(np.vstack([self.parameters, self.parameters + deviations]))
            moves = (changes[1:] - changes[0]).reshape(len(deviations), self.errors.size)
            misfits = weight * np.sum(solved(white.root, moves.T) ** 2, 0)
            deviations *= np.maximum(misfits / 4, 1)[:, None] ** -0.25
        return deviations

    def misses_nothing(self, prior: Quadratic) -> bool:
        """Whether the sensor's noise alone explains the steps as well as process noise can."""
        tangent, variances = self.tangent, self.variances.copy()
        if self.steps.guessed:
            return bool((variances[PROCESS] < (SLIGHT * self.steps.scale) ** 2).all())
        if np.mean((2 * variances[SENSOR] + variances[PROCESS]) / self.steps.scale**2) > VAGUE**2:
            return False
        least = np.minimum(variances[PROCESS], (NEGLIGIBLE * self.steps.scale) ** 2)
        variances[SENSOR] += variances[PROCESS] / 2
        for _ in range(4):
            variances[PROCESS] = least
            variances = self._floored(tangent.better_variances(variances, prior))
        variances[PROCESS] = least
        return bool(self.evidence(prior) - tangent.evidence(variances, prior) < DECISIVE)

    def predictions(self, parameters: Array) -> Array:
        """The changes (sets, steps, state) at the smoothed states, for parameters (sets, any)."""
        changes = self._changes(torch.from_numpy(self._points(parameters)))
        return changes.numpy().reshape(len(parameters), *self.errors.shape)

    @cached_property
    def tangent(self) -> Tangent:
        (count, size), known = self.errors.shape, self.steps.points.shape[1]
        # One copy of the steps for each output lets a single backward pass give every slope.
        points = torch.from_numpy(self._points(np.tile(self.parameters, (size, 1))))
        with torch.enable_grad():
            changes = self._changes(points.requires_grad_()).reshape(size, count, size)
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
        innovations = solved(white.root, misses.T)
        costs = 0.5 * np.sum(innovations**2, 0)
        costs += strides[:, 0] * (step @ (prior.precision @ self.parameters - prior.linear))
        costs += 0.5 * strides[:, 0] ** 2 * (step @ prior.precision @ step)
        best = _least(costs)
        blamed = tangent.blame(tangent.pulls(white.root, innovations))
        errors = variances[SENSOR] * blamed[SENSOR, ..., best]
        moved = replace(self, parameters=tries[best], variances=variances, errors=errors)
        return moved, costs[0] - costs[best]

    def _floored(self, variances: Array) -> Array:
        scale = self.steps.scale
        variances = variances.clip(np.outer(LEAST_NOISE, scale) ** 2, scale**2)
        if count := self.steps.guessed:  # Only forces disturb a machine, and move it through those.
            variances[SENSOR, -count:] = (GUESSED * scale[-count:]) ** 2
            variances[PROCESS, :-count] = (LEAST_NOISE[PROCESS] * scale[:-count]) ** 2
        return variances

    def _points(self, parameters: Array) -> Array:
        points = self.steps.points.copy()
        points[:, : self.errors.shape[1]] -= self.errors
        return np.hstack([np.tile(points, (len(parameters), 1)), parameters.repeat(len(points), 0)])

    def _changes(self, points: Tensor) -> Tensor:
        """The flow reads the parameters as inputs, so that it gives slopes by them too.

        Its state may go on past that of the steps, with a clock.
        """
        none = torch.zeros(1, 0, dtype=torch.float64)
        flow = Flow(self.rates, self.substeps, none, none[:0])
        return changes_at(flow, points)[:, : self.errors.shape[1]]


def _least(costs: Array) -> int:
    return int(np.where(np.isnan(costs), np.inf, costs).argmin())
