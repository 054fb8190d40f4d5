"""Iterative LQR (Li and Todorov 2004) on a batch of plans, with limits on the controls.

The damping and the treatment of limits follow Tassa, Mansard and Todorov (2014), with one guess
at which controls are held at a limit in the place of their quadratic programme.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pilco.prediction.stepper import Array
from pilco.search.trajectories.price import Price
from pilco.search.trajectories.system import System
from pilco.utils.threads import checkpoint

LINE_SEARCH = np.array([1.0, 0.4, 0.1])  # shares of the step, all tried at once
FIRST_DAMPING, MOST_DAMPING = 0.3, 1e4
TOLERANCE = 2e-3  # a smaller gain, in units of a step's cost, ends a plan's iterations


class Plans(NamedTuple):
    states: Array  # (plans, steps + 1, state)
    controls: Array  # (plans, steps, actions)
    rows: Array  # (plans, steps, entries)
    limits: Array  # (plans, 1): of each plan's controls. What is left up to 1 serves feedback.

    @property
    def steps(self) -> tuple[Array, Array, Array]:
        """Each step's change of state, control and row."""
        return np.diff(self.states, axis=1), self.controls, self.rows

    def take(self, chosen: np.ndarray | list[int]) -> Plans:
        return Plans(*(each[chosen] for each in self))


def roll_out(
    system: System,
    starts: Array,
    limits: Array,
    controls: Array,
    feedback: tuple[Array, Array] | None = None,
) -> Plans:
    """Apply controls (plans, steps, actions) from the starts (plans, state).

    `feedback` is references (plans, steps, state), and the gains (plans, steps, actions, state)
    on the departure from them.
    """
    states, applied, rows = [starts], [], []
    for step in range(controls.shape[1]):
        control = controls[:, step]
        if feedback is not None:
            references, gains = feedback
            error = states[-1] - references[:, step]
            control = control + (gains[:, step] * error[:, None]).sum(-1)
        applied.append(np.fmin(np.fmax(control, -limits), limits))
        following, row = system.step(states[-1], applied[-1])
        states.append(following)
        rows.append(row)
    return Plans(np.stack(states, 1), np.stack(applied, 1), np.stack(rows, 1), limits)


def optimise(system: System, price: Price, plans: Plans, iterations: int) -> Plans:
    """Each plan after that many iterations, or fewer if it stops improving. None gets worse."""
    plans = Plans(*map(np.copy, plans))
    totals = price(*plans.steps).sum(1)
    damping, active = np.full(len(totals), FIRST_DAMPING), np.arange(len(totals))
    for _ in range(iterations):
        checkpoint()
        tried = _candidates(system, price, plans.take(active), damping[active])
        prices = price(*tried.steps).sum(1).reshape(len(active), -1)
        gain = np.nan_to_num(totals[active] - prices.min(1))
        better = gain > 0
        best = len(LINE_SEARCH) * np.arange(len(active)) + prices.argmin(1)
        for old, new in zip((*plans, totals), (*tried, prices.ravel()), strict=True):
            old[active[better]] = new[best[better]]
        whole_step = prices.argmin(1) == 0
        damping[active] *= np.where(better, np.where(whole_step, 1 / 3, 1), 10)
        active = active[np.where(better, gain > TOLERANCE, damping[active] < MOST_DAMPING)]
        if not len(active):
            break
    return plans


def _candidates(system: System, price: Price, plans: Plans, damping: Array) -> Plans:
    """For each plan in turn, the result of each share of its Newton step."""
    moves, gains = _backward(system, price, plans, damping)
    repeated = np.arange(len(damping)).repeat(len(LINE_SEARCH))
    shares = np.tile(LINE_SEARCH, len(damping))[:, None, None]
    controls = plans.controls[repeated] + shares * moves[repeated]
    references, limits = plans.states[repeated], plans.limits[repeated]
    return roll_out(system, references[:, 0], limits, controls, (references, gains[repeated]))


def _backward(system: System, price: Price, plans: Plans, damping: Array) -> tuple[Array, Array]:
    """The change of each control, and its feedback gain (plans, steps, actions, state)."""
    slopes = system.linearised(plans.states[:, :-1], plans.controls)
    gradients, curvatures = price.quadratised(*plans.steps, slopes)
    (count, steps, actions), size = plans.controls.shape, plans.states.shape[-1]
    at_limit = np.sign(plans.controls) * (np.abs(plans.controls) >= plans.limits[..., None])
    ridge = damping[:, None, None] * np.eye(actions)
    # z = (state, control) changes by law @ (change of state, 1).
    laws = np.tile(np.eye(size + actions, size + 1), (steps, count, 1, 1))
    slope, bend = np.zeros((count, size, 1)), np.zeros((count, size, size))  # of the cost to go
    for step in reversed(range(steps)):
        jacobian, law = slopes.states[:, step], laws[step]
        gradient = gradients[:, step] + jacobian.mT @ slope
        curvature = curvatures[:, step] + jacobian.mT @ bend @ jacobian
        free = at_limit[:, step, :, None] * gradient[:, size:] >= 0
        pulls = np.concatenate([curvature[:, size:, :size], gradient[:, size:]], -1)
        law[:, size:] = -solve(curvature[:, size:, size:] * (free & free.mT) + ridge, pulls * free)
        closed = law[..., :size].mT
        moved = closed @ curvature @ law
        slope, bend = closed @ gradient + moved[..., size:], moved[..., :size]
    laws = laws.swapaxes(0, 1)[..., size:, :]
    return laws[..., size], laws[..., :size]


def solve(matrices: Array, right: Array) -> Array:
    """For a batch of positive definite matrices. One that has overflowed spoils only its own."""
    if matrices.shape[-1] == 1:
        return right / matrices
    definite = matrices * (1 + 1e-12 * np.eye(matrices.shape[-1]))
    return np.linalg.solve(definite, right).astype(np.float64, copy=False)
