"""The twin of `stages.SigmaPoints`, apart from the function that is probed.

With n inputs, the first n columns step forward along each axis and the next n step back.
"""

import math
from typing import NamedTuple

from pilco.compiled.jit import helper, part
from pilco.compiled.lanes import LANES, spread, store
from pilco.compiled.matrices import (
    add,
    cholesky,
    cholesky_backward,
    inner,
    row_sum,
    times,
    transposed,
)
from pilco.compiled.memory import Matrix, blank, view
from pilco.compiled.records import Signal


@helper
def place(mean: Matrix, root: Matrix, x: Matrix) -> None:
    """Fill x with the sigma points, and its further columns with the mean."""
    inputs = len(root)
    for i in range(inputs):
        for p in range(0, x.shape[1], LANES):
            store(x, i, p, spread(mean, 0, i))
        for j in range(i + 1):
            x[i, j] += math.sqrt(inputs) * root[i, j]
            x[i, inputs + j] -= math.sqrt(inputs) * root[i, j]


@helper
def pool(y: Matrix, inverse: Matrix, gaps: Matrix, signal: Signal) -> None:
    """The moments of the values y. The covariance is the square of `gaps`, whose further columns
    the caller may have filled."""
    inputs, outputs = len(signal.in_cov), len(signal.cov)
    rise, points = blank(outputs, inputs), 2 * inputs
    for a in range(outputs):
        for j in range(inputs):
            signal.mean[0, a] += (y[a, j] + y[a, inputs + j]) / points
            rise[a, j] = (y[a, j] - y[a, inputs + j]) / (2 * math.sqrt(inputs))
        for p in range(points):
            gaps[a, p] = (y[a, p] - signal.mean[0, a]) / math.sqrt(points)
    add(signal.cov, 1.0, inner(gaps, gaps))
    add(signal.slopes, 1.0, times(rise, inverse))


@helper
def pool_backward(inverse: Matrix, gaps: Matrix, d: Signal) -> tuple[Matrix, Matrix]:
    """The derivatives by y, then by half of each further gap; and those by the rise."""
    d_y, d_rise, inputs = times(d.cov, gaps), inner(d.slopes, inverse), len(inverse)
    for a in range(len(gaps)):
        for p in range(2 * inputs):
            slope = d_rise[a, p] if p < inputs else -d_rise[a, p - inputs]
            by_gap = 2 * d_y[a, p] / math.sqrt(2 * inputs)
            d_y[a, p] = by_gap + d.mean[0, a] / (2 * inputs) + slope / (2 * math.sqrt(inputs))
    return d_y, d_rise


@helper
def place_backward(
    root: Matrix, inverse: Matrix, d_x: Matrix, d_rise: Matrix, signal: Signal, d: Signal
) -> None:
    inputs = len(root)
    d_root = times(transposed(signal.slopes, inputs), d_rise)
    for i in range(inputs):
        d.in_mean[0, i] += row_sum(d_x, i)
        for j in range(inputs):
            d_root[i, j] = math.sqrt(inputs) * (d_x[i, j] - d_x[i, inputs + j]) - d_root[i, j]
    add(d.in_cov, 1.0, cholesky_backward(root, inverse, d_root))


class Probes(NamedTuple):
    """The notes of a stage that gives a mean and a variance at each sigma point."""

    x: Matrix  # (inputs, points)
    y: Matrix  # (2 outputs, points): the means, then the variances
    slopes: Matrix  # (2 outputs × inputs, points): of each row of y by each input
    gaps: Matrix  # (outputs, points)


@helper
def probes_in(notes: Matrix, signal: Signal) -> Probes:
    inputs, outputs = len(signal.in_cov), len(signal.cov)
    rows = view(notes, 0, inputs + (3 + 2 * inputs) * outputs, 2 * inputs)
    slopes, gaps = inputs + 2 * outputs, len(rows) - outputs
    return Probes(rows[:inputs], rows[inputs:slopes], rows[slopes:gaps], rows[gaps:])


@part
def probes_forward(probes: Probes, signal: Signal) -> None:
    outputs, points = len(signal.cov), 2 * len(signal.in_cov)
    pool(probes.y, cholesky(signal.in_cov, signal.in_mean)[1], probes.gaps, signal)
    for a in range(outputs):
        for p in range(points):
            signal.cov[a, a] += probes.y[outputs + a, p] / points


@part
def probes_backward(probes: Probes, signal: Signal, d: Signal) -> None:
    inputs, outputs = len(signal.in_cov), len(signal.cov)
    root, inverse = cholesky(signal.in_cov, signal.in_mean)
    d_y, d_rise = pool_backward(inverse, probes.gaps, d)
    d_x = blank(inputs, 2 * inputs)
    for a in range(outputs):
        d_variance = d.cov[a, a] / (2 * inputs)
        for k in range(inputs):
            for p in range(2 * inputs):
                d_x[k, p] += d_y[a, p] * probes.slopes[a * inputs + k, p]
                d_x[k, p] += d_variance * probes.slopes[(outputs + a) * inputs + k, p]
    place_backward(root, inverse, d_x, d_rise, signal, d)
