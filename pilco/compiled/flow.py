"""The twin of `stages.Flow`.

Its numbers are the parameters and the formula's constants, with a column for each point or one
for all, and then the deviations. Its integers are a header, the results and the operations.
"""

from pilco.compiled.formula import evaluate, evaluate_backward
from pilco.compiled.jit import helper, part
from pilco.compiled.lanes import LANES, load, spread, store, zeros
from pilco.compiled.matrices import add, cholesky
from pilco.compiled.memory import Indices, Matrix, blank, view
from pilco.compiled.records import Signal
from pilco.compiled.sigma import place, place_backward, pool, pool_backward
from pilco.stages.flow import NUDGE, RUNGE_KUTTA

SUBSTEPS, VALUES, COLUMNS, DEVIATIONS, OPERATIONS, HEADER = range(6)
BLOCK = 4 * LANES  # so many points keep the registers in the fastest cache


@part
def _integrate(
    results: Indices, operations: Indices, substeps: int, registers: Matrix, probes: Matrix
) -> Matrix:
    """The change. Each state at which the rates are taken is left in `probes`."""
    size, points = len(results), registers.shape[1]
    change, moved = blank(size, points), blank(size, points)
    for turn in range(4 * substeps):
        for i in range(size):
            for p in range(0, points, LANES):
                store(registers, i, p, load(probes, turn * size + i, p))
        evaluate(operations, registers)
        weight, reach = RUNGE_KUTTA[turn % 4]
        for i in range(size):
            for p in range(0, points, LANES):
                move = load(registers, results[i], p) * (1 / substeps)
                store(change, i, p, load(change, i, p) + weight * move)
                if turn % 4 == 3:
                    store(moved, i, p, load(change, i, p))
                probe = load(probes, i, p) + load(moved, i, p) + reach * move
                store(probes, (turn + 1) * size + i, p, probe)
    return change


@part
def _integrate_backward(
    results: Indices,
    operations: Indices,
    substeps: int,
    registers: Matrix,
    probes: Matrix,
    d_y: Matrix,
) -> Matrix:
    """The derivatives by the registers at the start."""
    size, points = len(results), registers.shape[1]
    d, d_change = blank(len(registers), points), blank(size, points)
    d_probe, d_probes = blank(size, points), blank(size, points)  # the next, and all later ones
    for turn in range(4 * substeps - 1, -1, -1):
        weight, reach = RUNGE_KUTTA[turn % 4]
        for i in range(size):
            for p in range(0, points, LANES):
                store(registers, i, p, load(probes, turn * size + i, p))
                if turn % 4 == 3:  # The change so far has moved all the later probes.
                    store(d_change, i, p, load(d_y, i, p) + load(d_probes, i, p))
                d_move = weight * load(d_change, i, p) + reach * load(d_probe, i, p)
                store(d, results[i], p, load(d, results[i], p) + d_move * (1 / substeps))
        evaluate(operations, registers)
        evaluate_backward(operations, registers, d)
        for i in range(size):
            for p in range(0, points, LANES):
                store(d_probe, i, p, load(d, i, p))
                store(d_probes, i, p, load(d_probes, i, p) + load(d, i, p))
                store(d, i, p, zeros())
    add(d[:size], 1.0, d_probes)
    return d


@helper
def flow(values: Matrix, code: Indices, shared: bool, x: Matrix, y: Matrix, backward: bool) -> None:
    """Fill y from x. Going `backward`, y holds derivatives, and x is replaced by those by it.

    If the `values` are `shared`, all points take their first column.
    """
    inputs, size, substeps = len(x), len(y), code[SUBSTEPS]
    results = code[HEADER : HEADER + size]
    operations = code[HEADER + size : HEADER + size + 4 * code[OPERATIONS]]
    for first in range(0, x.shape[1], BLOCK):
        points = min(BLOCK, x.shape[1] - first)
        registers = blank(inputs + len(values) + code[OPERATIONS], points)
        probes = blank((4 * substeps + 1) * size, points)
        for p in range(0, points, LANES):
            for k in range(inputs):
                store(registers, k, p, load(x, k, first + p))
            for k in range(len(values)):
                value = spread(values, k, 0) if shared else load(values, k, first + p)
                store(registers, inputs + k, p, value)
        add(probes[:size], 1.0, registers)
        change = _integrate(results, operations, substeps, registers, probes)

        for p in range(0, points, LANES):
            for i in range(size):
                if backward:
                    store(change, i, p, load(y, i, first + p))
                else:
                    store(y, i, first + p, load(change, i, p))
        if backward:
            d = _integrate_backward(results, operations, substeps, registers, probes, change)
            for p in range(0, points, LANES):
                for k in range(inputs):
                    store(x, k, first + p, load(d, k, p))


@helper
def flow_at_points(numbers: Matrix, code: Indices, x: Matrix, y: Matrix, backward: bool) -> None:
    flow(view(numbers, 0, code[VALUES], code[COLUMNS]), code, code[COLUMNS] == 1, x, y, backward)


@helper
def _place(numbers: Matrix, code: Indices, mean: Matrix, root: Matrix) -> tuple[Matrix, Matrix]:
    """Inputs and values: the sigma points, the mean, and the mean again for each deviation."""
    inputs, values = len(root), view(numbers, 0, code[VALUES], 1)
    deviations = view(numbers, values.size, code[DEVIATIONS], len(values))
    points = 2 * inputs + 1 + len(deviations)
    x, nudged = blank(inputs, points), blank(len(values), points)
    place(mean, root, x)
    for k in range(len(values)):
        for p in range(0, points, LANES):
            store(nudged, k, p, spread(values, k, 0))
        for j in range(len(deviations)):
            nudged[k, 2 * inputs + 1 + j] += NUDGE * deviations[j, k]
    return x, nudged


@part
def flow_forward(numbers: Matrix, code: Indices, notes: Matrix, signal: Signal) -> None:
    """The notes keep the matrix of gaps whose square is the covariance."""
    inputs, outputs = len(signal.in_cov), len(signal.cov)
    root, inverse = cholesky(signal.in_cov, signal.in_mean)
    x, values = _place(numbers, code, signal.in_mean, root)
    y, centre = blank(outputs, x.shape[1]), 2 * inputs
    flow(values, code, inputs < 0, x, y, inputs < 0)
    gaps = view(notes, 0, outputs, x.shape[1])
    for a in range(outputs):
        for p in range(centre + 1, centre + 1 + code[DEVIATIONS]):
            gaps[a, p] = (y[a, p] - y[a, centre]) / NUDGE
    pool(y, inverse, gaps, signal)


@part
def flow_backward(numbers: Matrix, code: Indices, notes: Matrix, signal: Signal, d: Signal) -> None:
    inputs, outputs, centre = len(signal.in_cov), len(signal.cov), 2 * len(signal.in_cov)
    root, inverse = cholesky(signal.in_cov, signal.in_mean)
    d_x, values = _place(numbers, code, signal.in_mean, root)
    d_y, d_rise = pool_backward(inverse, view(notes, 0, outputs, d_x.shape[1]), d)
    for a in range(outputs):
        for p in range(centre + 1, centre + 1 + code[DEVIATIONS]):
            d_y[a, p] *= 2 / NUDGE
            d_y[a, centre] -= d_y[a, p]
    flow(values, code, inputs < 0, d_x, d_y, inputs >= 0)
    place_backward(root, inverse, d_x, d_rise, signal, d)
