"""How the kernels of the stages receive their arguments and return their results."""

from typing import NamedTuple

from pilco.compiled.memory import Matrix

AFFINE, SINES, EXPANSION, PERCEPTRON, FLOW, MATERN, OPAQUE = range(7)

# The columns of a circuit's table, which has one row for each stage.
KIND, INPUTS, OUTPUTS, FIRST_WIRE, INTEGERS, NUMBERS, TAPE, SLOPES = range(8)
BUMPS, SHRINKS, ORDER, LEARNS = range(8, 12)  # The order is a Matérn kernel's 2ν, or else 0.

# A forward kernel pauses at an opaque stage, and returns its place: step × stages + stage. Called
# again with that place, it goes on from there. This value stands for the beginning and the end.
FINISHED = -1


class Signal(NamedTuple):
    """A stage's input and output moments, or the objective's derivatives by them."""

    in_mean: Matrix  # (1, inputs)
    in_cov: Matrix  # (inputs, inputs)
    mean: Matrix  # (1, outputs)
    cov: Matrix  # (outputs, outputs)
    slopes: Matrix  # (outputs, inputs): the transpose of the expected Jacobian
