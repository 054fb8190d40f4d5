"""How the kernels of the stages receive their arguments and return their results."""

from typing import NamedTuple

from pilco.compiled.memory import Matrix

AFFINE, SINES, EXPANSION, PERCEPTRON, FLOW = range(5)

# The columns of a circuit's table, which has one row for each stage.
KIND, INPUTS, OUTPUTS, FIRST_WIRE, INTEGERS, NUMBERS, TAPE, BUMPS, SHRINKS, LEARNS = range(10)


class Signal(NamedTuple):
    """A stage's input and output moments, or the objective's derivatives by them."""

    in_mean: Matrix  # (1, inputs)
    in_cov: Matrix  # (inputs, inputs)
    mean: Matrix  # (1, outputs)
    cov: Matrix  # (outputs, outputs)
    slopes: Matrix  # (outputs, inputs): the transpose of the expected Jacobian
