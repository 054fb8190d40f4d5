"""The twin of `stages.Formula`. Each register is a row, and each point a column."""

import math

import numpy as np

from pilco.compiled.jit import helper, part
from pilco.compiled.lanes import LANES, below, exp, load, sin, store, zeros
from pilco.compiled.memory import Indices, Matrix
from pilco.stages.formula import CLIP, DIVIDE, EXP, MULTIPLY_ADD, SINE


@helper
def evaluate(operations: Indices, registers: Matrix) -> None:
    """Fill the last registers, one for each four entries of `operations`."""
    out, points = len(registers) - len(operations) // 4, registers.shape[1]
    for at in range(0, len(operations), 4):
        kind, a, b, c = operations[at], operations[at + 1], operations[at + 2], operations[at + 3]
        for p in range(0, points, LANES):
            x, y, z = load(registers, a, p), load(registers, b, p), load(registers, c, p)
            if kind == MULTIPLY_ADD:
                store(registers, out, p, x * y + z)
            elif kind == DIVIDE:
                store(registers, out, p, x / y)
            elif kind == CLIP:
                store(registers, out, p, below(x, y, y, below(z, x, z, x)))
            elif kind == SINE:
                store(registers, out, p, sin(x + y))
            elif kind == EXP:
                store(registers, out, p, exp(x))
            else:
                for lane in range(p, p + LANES):
                    registers[out, lane] = np.log(registers[a, lane])
        out += 1


@part
def evaluate_backward(operations: Indices, registers: Matrix, d: Matrix) -> None:
    """Pass the derivatives by the operations' results on to the arguments, and clear them."""
    out, points = len(registers), registers.shape[1]
    for at in range(len(operations) - 4, -1, -4):
        kind, a, b, c = operations[at], operations[at + 1], operations[at + 2], operations[at + 3]
        out -= 1
        for p in range(0, points, LANES):
            x, y, given = load(registers, a, p), load(registers, b, p), load(d, out, p)
            d_x = d_y = d_z = none = zeros()
            if kind == MULTIPLY_ADD:
                d_x, d_y, d_z = given * y, given * x, given
            elif kind == DIVIDE:
                d_x = given / y
                d_y = none - d_x * load(registers, out, p)
            elif kind == CLIP:
                d_y = below(x, y, given, none)
                d_z = below(load(registers, c, p), x, given - d_y, none)
                d_x = given - d_y - d_z
            elif kind == SINE:
                d_x = d_y = given * sin(x + y + math.pi / 2)
            elif kind == EXP:
                d_x = given * load(registers, out, p)
            else:
                d_x = given / x
            store(d, out, p, none)
            store(d, a, p, load(d, a, p) + d_x)
            store(d, b, p, load(d, b, p) + d_y)
            store(d, c, p, load(d, c, p) + d_z)
