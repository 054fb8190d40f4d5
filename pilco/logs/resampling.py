"""From rows at the logger's own times to steps of the controller."""

import math

import numpy as np

from pilco.coordinates import TURN
from pilco.tables.cells import Array

DIGITS = 9  # Times are rounded to nanoseconds, so that 3 × 0.1 is 0.3.


def unwrap(angle: Array) -> Array:
    """An angle that covers more than a turn is not wrapped, and may truly move by over π."""
    return angle if np.ptp(angle) > TURN else np.unwrap(angle)


def grid(duration: float, step: float, slack: float) -> Array:
    """The times of the control steps. The last may lie up to `slack` beyond the duration."""
    return (step * np.arange(math.floor((duration + slack) / step) + 1, dtype=float)).round(DIGITS)


def sample(times: Array, values: Array, at: Array) -> Array:
    """Values (rows, columns) at other times, by straight lines between the rows."""
    return np.array([np.interp(at, times, column) for column in values.T]).reshape(-1, len(at)).T


def average(times: Array, values: Array, edges: Array) -> Array:
    """The mean between each two edges, where a row's values hold until the next row's time."""
    cuts = np.union1d(edges, times[(times > edges[0]) & (times < edges[-1])])
    rows, steps = (np.searchsorted(each, cuts[:-1], "right") - 1 for each in (times, edges))
    shares = np.diff(cuts) / np.diff(edges)[steps]
    return np.add.reduceat(shares[:, None] * values[rows], np.searchsorted(cuts, edges[:-1]))


def velocity(times: Array, positions: Array, at: Array, step: float) -> Array:
    """The slope at the end of the parabola through the start, middle and end of the last step.

    It uses only the past, so a rig can compute it too, and no prediction is shown its answer.
    It has no lag while the acceleration is constant within a step.
    """
    start, middle, end = (sample(times, positions, at - lag * step) for lag in (1, 0.5, 0))
    return (3 * (end - middle) - (middle - start)) / step
