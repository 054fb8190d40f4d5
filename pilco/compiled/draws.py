"""The twin of `predict` of an `Expansion` or a `Matern`, with a draw of its noise.

Each point is a lane. So few points at a time keep their bumps in the fastest cache.
"""

import math

from pilco.compiled.expansion import Output, output_view
from pilco.compiled.jit import helper, part
from pilco.compiled.lanes import LANES, exp, load, spread, sqrt, store, total, zeros
from pilco.compiled.matrices import times_lanes
from pilco.compiled.memory import Indices, Matrix, blank, padded
from pilco.compiled.records import OUTPUTS
from pilco.compiled.sigma import Probes


@helper
def _bumps(output: Output, size: int, x: Matrix, p: int) -> tuple[Matrix, Matrix]:
    """Each bump, and its derivative by minus half the squared distance, which for a squared
    exponential is the bump again."""
    out, order = blank(padded(size), LANES), float(output.order)
    falls, a, b = blank(padded(size), LANES) if order else out, 1.0 * (order > 2), (order > 4) / 3
    for j in range(size):
        sums = zeros()
        for k in range(len(x)):
            gap = spread(output.centres, k, j) - load(x, k, p)
            sums += gap * gap * spread(output.precisions, 0, k)
        if order:
            r = sqrt(order * sums + 1e-30)
            decay, steepness = exp(0.0 - r), b * r + (a - 2 * b) if a else 1.0 / r
            store(out, j, 0, (1.0 + r * (a + b * r)) * decay)
            store(falls, j, 0, order * steepness * decay)
        else:
            store(out, j, 0, exp(-0.5 * sums))
    return out, falls


@helper
def _draw(
    output: Output, bumps: Matrix, falls: Matrix, noise: Matrix, value: Matrix, p: int
) -> Matrix:
    """Set value = mean + sd × noise, and return its derivative by each bump, times `falls`."""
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
        store(shrunk, j, 0, slope * load(falls, j, 0))
    return shrunk


@helper
def draw_forward(
    output: Output, size: int, x: Matrix, noise: Matrix, value: Matrix, slopes: Matrix
) -> None:
    """Fill the row `value`, and `slopes`, if it has rows, with its derivative by each input."""
    for p in range(0, x.shape[1], LANES):
        bumps, falls = _bumps(output, size, x, p)
        by_logs = _draw(output, bumps, falls, noise, value, p)
        for k in range(len(slopes)):
            even = odd = zeros()
            for j in range(0, len(by_logs), 2):
                even += (spread(output.centres, k, j) - load(x, k, p)) * load(by_logs, j, 0)
                odd += (spread(output.centres, k, j + 1) - load(x, k, p)) * load(by_logs, j + 1, 0)
            store(slopes, k, p, (even + odd) * spread(output.precisions, 0, k))


@part
def draw_probes(numbers: Matrix, row: Indices, sizes: Indices, probes: Probes) -> None:
    """The means and variances at the sigma points, from draws at zero and at one deviation."""
    x, y, slopes, (inputs, points) = probes.x, probes.y, probes.slopes, probes.x.shape
    noise = blank(2, points)
    for p in range(points):
        noise[1, p] = 1.0
    for a in range(row[OUTPUTS]):
        own, v = output_view(numbers, row, a), row[OUTPUTS] + a
        bare = Output(own.centres, own.precisions, own.weights, 0.0, own.shrink[:0], own.order)
        by_mean, by_draw = slopes[a * inputs :][:inputs], slopes[v * inputs :][:inputs]
        draw_forward(bare, sizes[a], x, noise[:1], y[a : a + 1], by_mean)
        draw_forward(own, sizes[a], x, noise[1:], y[v : v + 1], by_draw)
        for p in range(0, points, LANES):
            sd = load(y, v, p) - load(y, a, p)
            store(y, v, p, sd * sd)
            for k in range(inputs):
                store(by_draw, k, p, 2.0 * sd * (load(by_draw, k, p) - load(by_mean, k, p)))


@helper
def draw_backward(
    output: Output, d_output: Output, size: int, x: Matrix, noise: Matrix, d_value: Matrix
) -> None:
    """The adjoint by the output's own numbers."""
    value = blank(1, x.shape[1])
    for p in range(0, x.shape[1], LANES):
        bumps, d = _bumps(output, size, x, p)[0], load(d_value, 0, p)
        by_logs = _draw(output, bumps, bumps, noise, value, p)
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
