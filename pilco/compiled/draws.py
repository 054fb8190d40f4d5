"""The twin of `stages.Expansion.predict`, with a draw of its noise, at one vector of points.

Each point is a lane. So few points at a time keep their bumps in the fastest cache.
"""

import math

from pilco.compiled.expansion import Output
from pilco.compiled.jit import helper
from pilco.compiled.lanes import LANES, exp, load, spread, store, total, zeros
from pilco.compiled.matrices import times_lanes
from pilco.compiled.memory import Matrix, blank, padded


@helper
def _bumps(output: Output, size: int, x: Matrix, p: int) -> Matrix:
    out = blank(padded(size), LANES)
    for j in range(size):
        sums = zeros()
        for k in range(len(x)):
            gap = spread(output.centres, k, j) - load(x, k, p)
            sums += gap * gap * spread(output.precisions, 0, k)
        store(out, j, 0, exp(-0.5 * sums))
    return out


@helper
def _draw(output: Output, bumps: Matrix, noise: Matrix, value: Matrix, p: int) -> Matrix:
    """Set value = mean + sd × noise, and return its derivative by the log of each bump."""
    shrunk, ratio = times_lanes(output.shrink, bumps, len(bumps)), blank(1, LANES)
    mean = explained = zeros()
    for j in range(len(bumps)):
        mean += load(bumps, j, 0) * spread(output.weights, 0, j)
        explained += load(bumps, j, 0) * load(shrunk, j, 0)
    store(value, 0, p, mean)
    store(ratio, 0, 0, output.variance - explained)
    for lane in range(LANES):
        sd = math.sqrt(max(ratio[0, lane], 0.0))
        value[0, p + lane] += sd * noise[0, p + lane]
        ratio[0, lane] = noise[0, p + lane] / sd if sd > 0 else 0.0
    for j in range(len(bumps)):
        slope = spread(output.weights, 0, j) - load(ratio, 0, 0) * load(shrunk, j, 0)
        store(shrunk, j, 0, slope * load(bumps, j, 0))
    return shrunk


@helper
def draw_forward(
    output: Output, size: int, x: Matrix, noise: Matrix, value: Matrix, slopes: Matrix
) -> None:
    """Fill the row `value`, and `slopes` with its derivative by each input."""
    for p in range(0, x.shape[1], LANES):
        by_logs = _draw(output, _bumps(output, size, x, p), noise, value, p)
        for k in range(len(x)):
            even = odd = zeros()
            for j in range(0, len(by_logs), 2):
                even += (spread(output.centres, k, j) - load(x, k, p)) * load(by_logs, j, 0)
                odd += (spread(output.centres, k, j + 1) - load(x, k, p)) * load(by_logs, j + 1, 0)
            store(slopes, k, p, (even + odd) * spread(output.precisions, 0, k))


@helper
def draw_backward(
    output: Output, d_output: Output, size: int, x: Matrix, noise: Matrix, d_value: Matrix
) -> None:
    """The adjoint by the output's own numbers."""
    value = blank(1, x.shape[1])
    for p in range(0, x.shape[1], LANES):
        bumps, d = _bumps(output, size, x, p), load(d_value, 0, p)
        by_logs = _draw(output, bumps, noise, value, p)
        for j in range(size):
            d_output.weights[0, j] += total(load(bumps, j, 0) * d)
        for k in range(len(x)):
            squares = zeros()
            for j in range(size):
                gap = spread(output.centres, k, j) - load(x, k, p)
                pushed = gap * load(by_logs, j, 0) * d
                squares += pushed * gap
                d_output.centres[k, j] -= output.precisions[0, k] * total(pushed)
            d_output.precisions[0, k] -= 0.5 * total(squares)
