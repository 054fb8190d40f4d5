"""The twin of `stages.Expansion`, in the notation of `pairs`.

Its numbers are the centres (outputs, inputs, bumps), the precisions, the weights, the variance
and the shrink. For each pair of outputs the tape holds ∂F/∂S, then a row with ∂F/∂m.
"""

from typing import NamedTuple

from pilco.compiled.jit import helper, part
from pilco.compiled.lanes import LANES, exp, load, spread, store, zeros
from pilco.compiled.matrices import (
    add,
    inner,
    row_sum,
    times,
    transposed,
    weighted,
    widening_inverse,
)
from pilco.compiled.memory import Indices, Matrix, blank, padded, view
from pilco.compiled.pairs import Bumps, pair_sums
from pilco.compiled.records import BUMPS, INPUTS, LEARNS, ORDER, OUTPUTS, SHRINKS, Signal


class Output(NamedTuple):
    """Views of one output's numbers."""

    centres: Matrix
    precisions: Matrix
    weights: Matrix
    variance: float
    shrink: Matrix
    order: int


@helper
def output_view(numbers: Matrix, row: Indices, a: int) -> Output:
    inputs, outputs, width = row[INPUTS], row[OUTPUTS], padded(row[BUMPS])
    precisions = outputs * inputs * width
    weights = precisions + outputs * padded(inputs)
    variances = weights + outputs * width
    shrinks, side = variances + padded(outputs), width * row[SHRINKS]
    return Output(
        view(numbers, a * inputs * width, inputs, width),
        view(numbers, precisions + a * padded(inputs), 1, inputs),
        view(numbers, weights + a * width, 1, width),
        numbers[variances + a],
        view(numbers, shrinks + a * side * side, side, side),
        row[ORDER],
    )


@helper
def _bumps(output: Output, size: int, mean: Matrix) -> Bumps:
    inputs = len(output.centres)
    gaps, pulls = blank(inputs, size), blank(inputs, size)
    for k in range(inputs):
        for j in range(0, size, LANES):
            gap = load(output.centres, k, j) - spread(mean, 0, k)
            store(gaps, k, j, gap)
            store(pulls, k, j, gap * spread(output.precisions, 0, k))
    return Bumps(gaps, pulls, output.precisions, output.weights)


@helper
def _pair_tape(tape: Matrix, inputs: int, a: int, b: int) -> tuple[Matrix, Matrix]:
    start = (max(a, b) * (max(a, b) + 1) // 2 + min(a, b)) * (inputs + 1) * padded(inputs)
    by_cov = view(tape, start, inputs, inputs)
    return by_cov, view(tape, start + by_cov.size, 1, inputs)


@helper
def _expected_bumps(cov: Matrix, bumps: Bumps) -> tuple[Matrix, Matrix, Matrix]:
    """Each bump's expectation q and the slope t = A ν of log q, with A = (S + P⁻¹)⁻¹."""
    inverse, log_determinant = widening_inverse(cov, bumps.precisions)
    blur = weighted(transposed(inverse, len(cov)), bumps.precisions)
    slopes = times(blur, bumps.gaps)
    heights = blank(1, slopes.shape[1])
    for j in range(0, slopes.shape[1], LANES):
        sums = zeros()
        for k in range(len(cov)):
            sums += load(slopes, k, j) * load(bumps.gaps, k, j)
        store(heights, 0, j, exp(-0.5 * (sums + log_determinant)))
    return heights, slopes, blur


@part
def _second_moment(
    cov: Matrix, a: Bumps, b: Bumps, same: bool, shrink: Matrix, tape: tuple[Matrix, Matrix]
) -> float:
    """F, while taping ∂F/∂m = R⁻ᵀ Σ W Q z and ∂F/∂S = ½ (R⁻ᵀ Σ W Q z zᵀ R⁻¹ - F P R⁻¹)."""
    sums, (by_cov, by_mean) = pair_sums(cov, a, b, same, shrink), tape
    value = row_sum(sums.rows, 0)
    left, right = weighted(a.pulls, sums.rows), weighted(b.pulls, sums.columns)
    first = blank(1, len(cov))
    for k in range(len(cov)):
        first[0, k] = row_sum(left, k) + row_sum(right, k)
    add(by_mean, 1.0, times(first, sums.inverse))

    # Only the symmetric part of ∂F/∂S matters, so u vᵀ can stand for v uᵀ.
    add(right, 2.0, sums.pulls)
    second = inner(left, a.pulls)
    add(second, 1.0, inner(right, b.pulls))
    flipped = transposed(sums.inverse, len(cov))
    add(by_cov, 0.5, times(flipped, times(second, sums.inverse)))
    add(by_cov, -0.5 * value, weighted(flipped, sums.precisions))
    return value


@part
def expansion_forward(
    numbers: Matrix, row: Indices, sizes: Indices, tape: Matrix, signal: Signal
) -> None:
    inputs, mean, cov = row[INPUTS], signal.in_mean, signal.in_cov
    for a in range(row[OUTPUTS]):
        output = output_view(numbers, row, a)
        bumps = _bumps(output, sizes[a], mean)
        heights, slopes, _ = _expected_bumps(cov, bumps)
        terms = weighted(heights, bumps.weights)
        signal.mean[0, a] = row_sum(terms, 0)
        add(signal.slopes[a : a + 1], 1.0, inner(terms, slopes))
        for b in range(a + 1):
            other = bumps if a == b else _bumps(output_view(numbers, row, b), sizes[b], mean)
            shrink = output.shrink if a == b else output.shrink[:0]
            value = _second_moment(
                cov, bumps, other, a == b, shrink, _pair_tape(tape, inputs, a, b)
            )
            signal.cov[a, b] = signal.cov[b, a] = value - signal.mean[0, a] * signal.mean[0, b]
        signal.cov[a, a] += output.variance


@part
def _mean_backward(
    bumps: Bumps, a: int, d_mean: float, signal: Signal, d: Signal, d_output: Output, learns: bool
) -> None:
    """The adjoint of output a's mean Σ w q and slope Σ w q t."""
    inputs = len(signal.in_cov)
    heights, slopes, blur = _expected_bumps(signal.in_cov, bumps)
    d_slope = d.slopes[a : a + 1]
    d_weights, blurred = times(d_slope, slopes), times(d_slope, blur)
    for j in range(0, heights.shape[1], LANES):
        store(d_weights, 0, j, (load(d_weights, 0, j) + d_mean) * load(heights, 0, j))
    d_logs = weighted(d_weights, bumps.weights)
    d_log, pushes = row_sum(d_logs, 0), weighted(slopes, d_logs)
    d_cov = inner(pushes, slopes)
    for k in range(inputs):
        d.in_mean[0, k] += row_sum(pushes, k) - signal.mean[0, a] * blurred[0, k]
        for i in range(inputs):
            d_cov[k, i] -= d_log * blur[k, i] + 2.0 * blurred[0, k] * signal.slopes[a, i]
    add(d.in_cov, 0.5, d_cov)

    if learns:
        add(d_output.weights, 1.0, d_weights)
        add(d_output.centres, -1.0, pushes)
        terms = weighted(heights, bumps.weights)
        add(d_output.centres, 1.0, times(transposed(blurred, inputs), terms))
        for k in range(inputs):
            precision = bumps.precisions[0, k]
            d_output.precisions[0, k] -= 0.5 * (d_cov[k, k] / precision + d_log) / precision


@part
def _pair_backward(
    cov: Matrix, a: Bumps, b: Bumps, by_cov: Matrix, d_value: float, d_output: Output
) -> None:
    """The adjoint of F by b's numbers.

    ∂ log Q / ∂ν_j = P_b (B z - ν_j) and ∂ log Q / ∂P_b = -½ diag(B) - ½ (ν_j - B z)². In the
    second, Σ W Q (B + B z zᵀ B) = F S + 2 S (∂F/∂S) S, which the tape already has.
    """
    ones = blank(1, b.gaps.shape[1])
    for j in range(ones.shape[1]):
        ones[0, j] = 1.0
    sums = pair_sums(cov, a, Bumps(b.gaps, b.pulls, b.precisions, ones), len(cov) < 0, cov[:0])
    add(d_output.weights, d_value, sums.columns)
    add(sums.pulls, 1.0, weighted(b.pulls, sums.columns))
    moved = weighted(times(sums.narrowed, sums.pulls), b.weights)
    columns = weighted(sums.columns, b.weights)
    value, curvature = row_sum(columns, 0), times(cov, times(by_cov, cov))
    for k in range(len(cov)):
        squares = value * cov[k, k] + 2.0 * curvature[k, k]
        for j in range(columns.shape[1]):
            held = columns[0, j] * b.gaps[k, j]
            d_output.centres[k, j] += d_value * b.precisions[0, k] * (moved[k, j] - held)
            squares += b.gaps[k, j] * (held - 2.0 * moved[k, j])
        d_output.precisions[0, k] -= 0.5 * d_value * squares


@part
def expansion_backward(
    numbers: Matrix,
    d_numbers: Matrix,
    row: Indices,
    sizes: Indices,
    tape: Matrix,
    signal: Signal,
    d: Signal,
) -> None:
    learns = row[LEARNS] != 0
    for b in range(row[OUTPUTS]):
        bumps = _bumps(output_view(numbers, row, b), sizes[b], signal.in_mean)
        d_output, d_mean = output_view(d_numbers, row, b), d.mean[0, b]
        for a in range(row[OUTPUTS]):
            by_cov, by_mean = _pair_tape(tape, row[INPUTS], a, b)
            d_mean -= 2.0 * d.cov[a, b] * signal.mean[0, a]
            add(d.in_mean, d.cov[a, b], by_mean)
            add(d.in_cov, d.cov[a, b], by_cov)
            if learns:
                other = _bumps(output_view(numbers, row, a), sizes[a], signal.in_mean)
                _pair_backward(signal.in_cov, other, bumps, by_cov, 2.0 * d.cov[a, b], d_output)
        _mean_backward(bumps, b, d_mean, signal, d, d_output, learns)
