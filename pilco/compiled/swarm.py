"""What happens to the particles between two steps: the twins of `pilco.circuit.swarm`."""

import math

from pilco.compiled.jit import helper
from pilco.compiled.matrices import add, cholesky, cholesky_backward, inner, times
from pilco.compiled.memory import Matrix, blank


@helper
def clip(limit: float, count: int, states: Matrix, gradient: Matrix) -> None:
    sizes = blank(1, count)
    for i in range(len(states)):
        mean = variance = 0.0
        for p in range(count):
            mean += states[i, p] / count
        for p in range(count):
            variance += (states[i, p] - mean) ** 2 / count
        for p in range(count):
            sizes[0, p] += variance * gradient[i, p] ** 2
    median = 0.0
    for p in range(count):
        smaller = 0
        for q in range(count):
            smaller += sizes[0, q] < sizes[0, p]
        if 2 * smaller < count:
            median = max(median, sizes[0, p])
    for p in range(count):
        if sizes[0, p] > limit**2 * median:
            for i in range(len(states)):
                gradient[i, p] *= limit * math.sqrt(median / sizes[0, p])


@helper
def _fit(states: Matrix, first: int, stride: int, count: int) -> tuple[Matrix, Matrix, Matrix]:
    """Of one component's particles: the mean, the gaps from it, and the covariance."""
    size = len(states)
    mean, gaps, cov = blank(1, size), blank(size, count), blank(size, size)
    for i in range(size):
        for p in range(count):
            mean[0, i] += states[i, first + p * stride] / count
        for p in range(count):
            gaps[i, p] = states[i, first + p * stride] - mean[0, i]
    add(cov, 1 / count, inner(gaps, gaps))
    return mean, gaps, cov


@helper
def resample(white: Matrix, each: int, count: int, states: Matrix) -> None:
    """`white` has `each` columns, and the `count` particles belong to the components in turn."""
    stride = count // each
    for first in range(stride):
        mean, _, cov = _fit(states, first, stride, each)
        gaps = times(cholesky(cov, mean)[0], white)
        for i in range(len(states)):
            for p in range(each):
                states[i, first + p * stride] = mean[0, i] + gaps[i, p]


@helper
def resample_backward(white: Matrix, each: int, count: int, states: Matrix, d: Matrix) -> None:
    size, stride = len(states), count // each
    for first in range(stride):
        mean, gaps, cov = _fit(states, first, stride, each)
        d_mean, d_gaps = blank(1, size), blank(size, each)
        for i in range(size):
            for p in range(each):
                d_gaps[i, p] = d[i, first + p * stride]
                d_mean[0, i] += d_gaps[i, p]
        root, inverse = cholesky(cov, mean)
        pushed = times(cholesky_backward(root, inverse, inner(d_gaps, white)), gaps)
        for i in range(size):
            for p in range(each):
                d[i, first + p * stride] = (d_mean[0, i] + 2 * pushed[i, p]) / each
