"""Particles run through a circuit along a horizon and back: the twin of `Circuit.simulate`.

Each particle is a column, so the lanes run across them. A step has one row for each wire, and
a tape, on which expansions and opaque stages leave the derivatives of each output by each input.
If no gradient is wanted, the tape has no rows.
"""

import math

from pilco.compiled.draws import draw_backward, draw_forward
from pilco.compiled.expansion import output_view
from pilco.compiled.flow import flow_at_points
from pilco.compiled.jit import kernel, part
from pilco.compiled.lanes import LANES, load, sin, spread, store
from pilco.compiled.matrices import add, rows_of, times, transposed
from pilco.compiled.memory import Indices, Matrix, blank, view
from pilco.compiled.perceptron import perceptron
from pilco.compiled.records import (
    AFFINE,
    FINISHED,
    FIRST_WIRE,
    FLOW,
    INPUTS,
    INTEGERS,
    KIND,
    LEARNS,
    NUMBERS,
    OPAQUE,
    OUTPUTS,
    PERCEPTRON,
    SINES,
    SLOPES,
)
from pilco.compiled.swarm import clip, resample, resample_backward


@part
def _stage_forward(
    row: Indices, integers: Indices, numbers: Matrix, wires: Matrix, noise: Matrix, tape: Matrix
) -> None:
    inputs, outputs, first, points = row[INPUTS], row[OUTPUTS], row[FIRST_WIRE], wires.shape[1]
    reads, own = integers[row[INTEGERS] :], numbers[row[NUMBERS] :]
    x = rows_of(wires, reads, inputs)
    if row[KIND] == AFFINE:
        matrix = view(own, 0, outputs, inputs)
        vectors, products = view(own, matrix.size, 2, outputs), times(matrix, x)
        for a in range(outputs):
            sd = math.sqrt(vectors[1, a])
            for p in range(0, points, LANES):
                mean = load(products, a, p) + spread(vectors, 0, a)
                store(wires, first + a, p, mean + sd * load(noise, first + a, p))
    elif row[KIND] == SINES:
        waves = view(own, 0, 2, outputs)
        for a in range(outputs):
            for p in range(0, points, LANES):
                store(wires, first + a, p, sin(waves[0, a] * load(x, a, p) + waves[1, a]))
    elif row[KIND] == FLOW:
        flow_at_points(own, reads[inputs:], x, wires[first : first + outputs], first < 0)
    elif row[KIND] == PERCEPTRON:
        perceptron(own, reads[inputs:], x, wires[first : first + outputs], first < 0)
    else:
        for a in range(outputs):
            output, size, wire = output_view(own, row, a), reads[inputs + a], first + a
            value, slopes = wires[wire : wire + 1], tape[row[SLOPES] + a * inputs :][:inputs]
            draw_forward(output, size, x, noise[wire : wire + 1], value, slopes)


@part
def _step_backward(
    table: Indices,
    integers: Indices,
    numbers: Matrix,
    wires: Matrix,
    noise: Matrix,
    tape: Matrix,
    d_wires: Matrix,
    d_numbers: Matrix,
) -> None:
    points = wires.shape[1]
    for stage in range(len(table) - 1, -1, -1):
        row = table[stage]
        inputs, outputs, first = row[INPUTS], row[OUTPUTS], row[FIRST_WIRE]
        reads = integers[row[INTEGERS] :]
        own, d_own = numbers[row[NUMBERS] :], d_numbers[row[NUMBERS] :]
        x, d_y = rows_of(wires, reads, inputs), d_wires[first : first + outputs]
        d_x = blank(inputs, points)
        if row[KIND] == AFFINE:
            d_x = times(transposed(view(own, 0, outputs, inputs), inputs), d_y)
            d_matrix = view(d_own, 0, outputs, inputs)
            for a in range(outputs * row[LEARNS]):
                for p in range(points):
                    d_own[d_matrix.size + a] += d_y[a, p]
                    for k in range(inputs):
                        d_matrix[a, k] += d_y[a, p] * x[k, p]
        elif row[KIND] == SINES:
            waves = view(own, 0, 2, outputs)
            for a in range(outputs):
                for p in range(0, points, LANES):
                    cos = sin(waves[0, a] * load(x, a, p) + (waves[1, a] + math.pi / 2))
                    store(d_x, a, p, load(d_y, a, p) * waves[0, a] * cos)
        elif row[KIND] == FLOW:
            d_x = x
            flow_at_points(own, reads[inputs:], d_x, d_y, first >= 0)
        elif row[KIND] == PERCEPTRON:
            d_x = x
            perceptron(own, reads[inputs:], d_x, d_y, first >= 0)
        else:
            for a in range(outputs):
                for k in range(inputs):
                    for p in range(0, points, LANES):
                        slope = load(tape, row[SLOPES] + a * inputs + k, p)
                        store(d_x, k, p, load(d_x, k, p) + slope * load(d_y, a, p))
                if row[LEARNS]:
                    output, d_output = output_view(own, row, a), output_view(d_own, row, a)
                    draws, size = noise[first + a : first + a + 1], reads[inputs + a]
                    draw_backward(output, d_output, size, x, draws, d_y[a : a + 1])
        for k in range(inputs):
            for p in range(0, points, LANES):
                store(d_wires, reads[k], p, load(d_wires, reads[k], p) + load(d_x, k, p))


@kernel
def points_forward(
    table: Indices,
    integers: Indices,
    numbers: Matrix,
    following: Indices,
    white: Matrix | None,
    each: int,
    count: int,
    wires: Matrix,
    noise: Matrix,
    tapes: Matrix,
    paused: int,
) -> int:
    """Fill the wires (steps, wires, points), of which the start and the drive are given."""
    for place in range(paused + 1, len(wires) * len(table)):
        step, stage = divmod(place, len(table))
        if step and not stage:
            states = rows_of(wires[step - 1], following, len(following))
            if white is not None:
                resample(white, each, count, states)
            add(wires[step, : len(following)], 1.0, states)
        if table[stage, KIND] == OPAQUE:
            return place
        _stage_forward(table[stage], integers, numbers, wires[step], noise[step], tapes[step])
    return FINISHED


@kernel
def points_backward(
    table: Indices,
    integers: Indices,
    numbers: Matrix,
    following: Indices,
    white: Matrix | None,
    each: int,
    count: int,
    wires: Matrix,
    noise: Matrix,
    tapes: Matrix,
    d_wires: Matrix,
    d_numbers: Matrix,
    limit: float,
) -> None:
    """Carry the derivatives by the wires back to the start, the drive and the numbers."""
    size = len(following)
    for step in range(len(wires) - 1, -1, -1):
        now, d_now = wires[step], d_wires[step]
        _step_backward(table, integers, numbers, now, noise[step], tapes[step], d_now, d_numbers)
        if step:
            if limit > 0:
                clip(limit, count, now[:size], d_now[:size])
            if white is not None:
                states = rows_of(wires[step - 1], following, size)
                resample_backward(white, each, count, states, d_now[:size])
            for i, wire in enumerate(following):
                add(d_wires[step - 1, wire : wire + 1], 1.0, d_now[i : i + 1])
