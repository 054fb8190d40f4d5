"""Feedback that keeps the plant on a plan, and then at the equilibrium where the plan ends."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pilco.prediction.stepper import Array
from pilco.search.trajectories.ilqr import Plans, solve
from pilco.search.trajectories.price import Price
from pilco.search.trajectories.system import Linearised, System

STILLNESSES = 10, 10, 30, 100, 1e3, 1e4  # of the Newton steps towards an equilibrium
SETTLING_STEPS = 40  # of the Riccati recursion there


class Trackers(NamedTuple):
    """At each step, the control is controls + gains @ (state - references)."""

    references: Array  # (plans, steps, state)
    controls: Array  # (plans, steps, actions)
    gains: Array  # (plans, steps, actions, state)

    def take(self, chosen: np.ndarray | list[int]) -> Trackers:
        return Trackers(*(each[chosen] for each in self))

    def lasting(self, steps: int) -> Trackers:
        """Cut to that many steps, or lengthened by repeating the last."""
        chosen = np.arange(steps).clip(max=self.controls.shape[1] - 1)
        return Trackers(*(each[:, chosen] for each in self))


def equilibria(system: System, price: Price, plans: Plans) -> tuple[Array, Array]:
    """Near each plan's end, the cheapest state (plans, 1, state) that a control holds still, and
    that control. Where there is none, it is the state that comes closest."""
    states, controls, last = plans.states[:, -1], plans.controls[:, -1], plans.rows.shape[1] - 1
    size, scale = len(system.scale), np.append(system.scale, np.ones_like(system.low))
    for stillness in STILLNESSES:
        following, rows = system.step(states, controls)
        step = (following - states)[:, None], controls[:, None], rows[:, None]
        slopes = system.linearised(states[:, None], controls[:, None])
        gradient, curvature = replace(price, stillness=stillness).quadratised(*step, slopes, last)
        move = solve(curvature + np.diag(scale**-2), gradient)[:, 0, :, 0]
        move = np.nan_to_num(move).clip(-scale, scale)
        states, controls = states - move[:, :size], (controls - move[:, size:]).clip(-1, 1)
    return states[:, None], controls[:, None]


def track(
    system: System, price: Price, plans: Plans, efforts: Sequence[float], discount: float = 1.0
) -> list[Trackers]:
    """Time-varying LQR round the plans, for each weight of the squared control.

    A departure from the plan is weighed by the curvature of the price and by its own size.
    One step follows the plan's, whose law is the LQR at the equilibrium.
    """
    rest, hold = equilibria(system, price, plans)
    states = np.concatenate([plans.states[:, :-1], rest], 1)
    controls = np.concatenate([plans.controls, hold], 1)
    slopes, size = system.for_feedback(states, controls), len(system.scale)
    along = Linearised(*(each[:, :-1] for each in slopes))
    _, weights = replace(price, stillness=1).quadratised(*plans.steps, along)
    weights = np.concatenate([weights, weights[:, -1:]], 1)
    weights[..., :size, :size] += np.diag(system.scale**-2)
    on_control = np.diag(np.append(np.zeros(size), np.ones_like(system.low)))
    jacobians = discount**0.5 * slopes.states
    return [
        Trackers(states, controls, lqr_gains(jacobians, weights + effort * on_control))
        for effort in efforts
    ]


def lqr_gains(jacobians: Array, weights: Array) -> Array:
    """The Riccati recursion, begun at the last step and kept there until it has settled.

    With z for the state and the control, the shapes are (plans, steps, state, z) and
    (plans, steps, z, z), and that of the gains is (plans, steps, actions, state).
    """
    count, steps, size, width = jacobians.shape
    laws, bend = np.tile(np.eye(width, size), (steps, count, 1, 1)), np.zeros((count, size, size))
    for step in [steps - 1] * SETTLING_STEPS + [*reversed(range(steps))]:
        jacobian, law = jacobians[:, step], laws[step]
        curvature = weights[:, step] + jacobian.mT @ bend @ jacobian
        law[:, size:] = -solve(curvature[:, size:, size:], curvature[:, size:, :size])
        bend = law.mT @ curvature @ law
    return np.nan_to_num(laws.swapaxes(0, 1)[..., size:, :], posinf=0, neginf=0)
