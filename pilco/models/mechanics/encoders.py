"""A machine that is seen by its positions alone, and whose actions may arrive late.

Velocities are in units of position for each step. The filter treats them as readings that are too
vague to count, and so infers them.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from pilco.models.mechanics.estimate import Steps
from pilco.models.mechanics.filtering import Array, Mask
from pilco.models.mechanics.machine import Machine
from pilco.stages import Formula
from pilco.stages.formula import Scalar, Symbol

CREEP = 0.02  # as in `Machine`. Encoders are fine enough to show a joint that sticks
ZONE = 0.08  # the share of a usual action over which its sign sets in


class EncodedMachine(Machine):
    """Its flow reads the positions, the velocities, a clock that starts at 0, and the actions that
    act within the step, latest first. The parameters end with the delay.

    Args:
        steps: Their points hold the positions, the last moves and the actions, latest first.
        actions: The size of one action.
        delay, doubt: The mean and standard deviation of the delay's prior, in steps.
    """

    def __init__(
        self, steps: Steps, turning: Sequence[bool], actions: int, delay: float, doubt: float
    ) -> None:
        self.zones = ZONE * np.sqrt(np.mean(steps.points[:, -actions:] ** 2, 0))
        super().__init__(_staggered(steps, self.zones, delay), turning, dead_zones=True)
        self.steps, self.creep = _with_velocities(steps, actions).thinned(), CREEP * self.speed
        self.timing, self.timing_sd = np.array([delay]), np.array([doubt])

    def rates(self, on: Mask, inertias: Array) -> Formula:
        size, known = self.size, self.steps.points.shape[1]

        def function(x: list[Symbol]) -> list[Scalar]:
            clock, sent = x[2 * size], x[2 * size + 1 : known]
            series = [sent[i :: len(self.zones)] for i in range(len(self.zones))]
            series += [[_sign(u, zone) for u in series[i]] for i, zone in enumerate(self.zones)]
            inputs = [_arriving(each, x[-1], clock) for each in series]
            given = x[: 2 * size], inputs, x[known:-1], list(1 / self.length)
            return [*self.motion(on, inertias, *given), 1.0]

        return Formula.trace(function, known + int(self.parameters(on).sum()))


def _sign(action: Any, zone: Any) -> Any:
    return (action / zone).clip(-1.0, 1.0)


def _arriving(sent: Sequence[Symbol], delay: Symbol, clock: Symbol) -> Scalar:
    """What acts at that time of the step, of the values that were sent, latest first.

    It switches from one to the next within the step. That jump is replaced by the ramp with the
    same two moments, which is smooth in the delay and takes a free mass to just the same state.
    """
    mean: Scalar = sent[0]
    slope: Scalar = 0.0
    for lag, (newer, older) in enumerate(pairwise(sent)):
        share = (delay - lag).clip(0.0, 1.0)
        mean = mean + share * (older - newer)
        slope = slope + 6 * share * (1 - share) * (newer - older)
    return mean + slope * (clock - 0.5)


def _staggered(steps: Steps, zones: Array, delay: float) -> Steps:
    """From the middle of each step to the middle of the next, where moves are good velocities.

    Each action adds to the change of the move by a quadratic B-spline of its age less the delay.
    """
    steps = steps.only(steps.follows).thinned()
    size = steps.changes.shape[1]
    positions, last, sent = np.split(steps.points, [size, 2 * size], 1)
    sent = sent.reshape(len(sent), -1, len(zones))
    gaps = abs(np.arange(sent.shape[1]) - delay - 0.5)
    weights = np.where(gaps < 0.5, 0.75 - gaps**2, (1.5 - gaps).clip(0) ** 2 / 2)
    points = np.hstack([positions - last / 2, last, weights @ sent, weights @ _sign(sent, zones)])
    changes = np.hstack([(last + steps.changes) / 2, steps.changes - last])
    return Steps(points, changes, steps.follows)


def _with_velocities(steps: Steps, actions: int) -> Steps:
    """In the order of the flow's inputs, with central differences as guesses."""
    moves, size = steps.changes, steps.changes.shape[1]
    positions, last, sent = np.split(steps.points, [size, 2 * size], 1)
    before = (last + moves) / 2
    continued = np.append(steps.follows[1:], False)[:, None]
    after = np.where(continued, np.roll(before, -1, 0), 2 * moves - before)
    points = np.hstack([positions, before, np.zeros((len(moves), 1)), sent[:, :-actions]])
    return Steps(points, np.hstack([moves, after - before]), steps.follows, size)
