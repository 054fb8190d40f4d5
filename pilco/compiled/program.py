"""Stages packed into flat arrays for the kernels."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from pilco.compiled.memory import Indices, Matrix, aligned_zeros, filled, padded
from pilco.compiled.records import AFFINE, EXPANSION, FLOW, MATERN, OPAQUE, PERCEPTRON, SINES
from pilco.stages import Affine, Expansion, Flow, Matern, Opaque, Perceptron, Sines, Stage

Node = tuple[Stage, Sequence[int]]


class Pause(NamedTuple):
    """An opaque stage, and where it is in the kernels' arrays."""

    stage: Opaque
    reads: Indices
    writes: slice
    slopes: int  # its first row of a tape at points
    notes: int  # its place on a tape of moments


def _tensors(stage: Stage) -> tuple[list[Tensor], list[Tensor]]:
    """A stage's numbers in its kernel's order: those with an adjoint, then the constants."""
    if type(stage) is Affine:
        return [stage.matrix, stage.offset], [stage.variance]
    if type(stage) is Sines:
        return [], [stage.frequency, stage.phase]
    if type(stage) is Expansion or type(stage) is Matern:
        bumps = [stage.centres.mT, stage.precisions, stage.weights]
        rest = [stage.variance] if stage.shrink is None else [stage.variance, stage.shrink]
        return ([], bumps + rest) if type(stage) is Matern else (bumps, rest)
    if type(stage) is Perceptron:
        layers = zip(stage.weights, stage.biases, [*stage.masks, None], strict=True)
        parts = [(w, w.T, bias, None if mask is None else mask.T) for w, bias, mask in layers]
        return [], [each for part in parts for each in part if each is not None]
    if type(stage) is Flow:
        constants = stage.rates.constants.to(stage.parameters)
        values = torch.cat([stage.parameters, constants.expand(len(stage.parameters), -1)], 1)
        values = values if len(values) == 1 else values[filled(len(values))]
        return [], [values.T, pad(stage.deviations, (0, len(constants)))]
    return [], []


def compilable(stage: Stage) -> bool:
    """Whether a kernel gives this stage's moments and every derivative that is asked for."""
    _, constants = _tensors(stage)
    return bool(constants) and all(each.is_cpu and not each.requires_grad for each in constants)


class Program:
    """Consecutive compilable or opaque stages, the first of which reads among `wires` wires."""

    def __init__(self, nodes: Sequence[Node], wires: int) -> None:
        self.wires = wires + sum(stage.outputs for stage, _ in nodes)
        self.tape_size, used = (self.wires + 1) * padded(self.wires), 0
        table, integers, self.slopes = list[list[int]](), list[int](), 0
        self.particles: int | None = None  # if a stage has masks or parameters for just so many
        self.pauses: dict[int, Pause] = {}  # by the row of the table
        learned_size = 0  # of the numbers up to the last stage that learns
        placed: list[tuple[Tensor, int, tuple[int, ...]]] = []
        for stage, reads in nodes:
            inputs, outputs = len(reads), stage.outputs
            free, constants = _tensors(stage)
            kind, bumps, shrinks, order = AFFINE if free else SINES, 0, False, 0
            place = [inputs, outputs, wires, len(integers), used, self.tape_size, self.slopes]
            integers += reads
            self.tape_size += outputs * padded(inputs)
            if isinstance(stage, Expansion):
                kind, bumps, shrinks = EXPANSION, stage.weights.shape[1], stage.shrink is not None
                integers += stage.sizes or [bumps] * outputs
                if isinstance(stage, Matern):
                    kind, order = MATERN, round(2 * stage.smoothness)
            elif isinstance(stage, Opaque):
                kind, where = OPAQUE, (np.array(reads), slice(wires, wires + outputs))
                self.pauses[len(table)] = Pause(stage, *where, self.slopes, self.tape_size)
            elif isinstance(stage, Perceptron):
                kind, self.particles = PERCEPTRON, len(stage.masks[0]) if stage.masks else None
                integers += [len(stage.biases), *map(len, stage.biases)]
            elif isinstance(stage, Flow):
                kind, rates, (values, columns) = FLOW, stage.rates, constants[0].shape
                deviations, operations = len(stage.deviations), rates.operations.flatten().tolist()
                integers += [stage.substeps, values, columns, deviations, len(rates.operations)]
                integers += rates.results.tolist() + operations
                self.particles = self.particles if columns == 1 else len(stage.parameters)
                self.tape_size += outputs * padded(2 * inputs + 1 + deviations)
            if kind == EXPANSION:
                self.tape_size += math.comb(outputs + 1, 2) * (inputs + 1) * padded(inputs)
            elif kind in (MATERN, OPAQUE):
                self.tape_size += (inputs + (3 + 2 * inputs) * outputs) * padded(2 * inputs)
            self.slopes += outputs * inputs * (kind in (EXPANSION, MATERN, OPAQUE))
            if kind != OPAQUE:
                _check_shapes(stage, inputs, bumps, [*free, *constants])
            learns = any(tensor.requires_grad for tensor in free)
            table.append([kind, *place, bumps, shrinks, order, learns])
            for tensor in (*free, *constants):
                shape = (*tensor.shape[:-1], padded(tensor.shape[-1]))
                if tensor.ndim == 3 and tensor is constants[-1]:
                    shape = (outputs, shape[-1], shape[-1])
                elif tensor.ndim == 2 and kind == PERCEPTRON:
                    shape = (padded(shape[0]), shape[1])
                placed.append((tensor, used, shape))
                used += math.prod(shape)
            wires += outputs
            learned_size = used if learns else learned_size

        self.table, self.integers = np.array(table, np.int64), np.array(integers, np.int64)
        self.numbers = aligned_zeros(used)
        for each in placed:
            _slot(self.numbers, *each)[...] = each[0].detach().numpy()
        self._learned = [each for each in placed if each[0].requires_grad]
        self.learned_size = learned_size
        self.learned = [tensor for tensor, _, _ in self._learned]

    def gradients(self, d_numbers: Matrix) -> list[Tensor]:
        """The derivative by each learned tensor, out of a buffer laid out like `numbers`."""
        return [torch.from_numpy(_slot(d_numbers, *each)) for each in self._learned]


def _check_shapes(stage: Stage, inputs: int, bumps: int, tensors: list[Tensor]) -> None:
    """The kernels do not check bounds, so nothing of a wrong shape may reach them."""
    outputs = stage.outputs
    expected: list[tuple[int, ...]] = [(outputs, inputs), (outputs,), (outputs,)]
    if isinstance(stage, Sines):
        expected = [(inputs,), (inputs,)]
    elif isinstance(stage, Expansion):
        expected = [(outputs, inputs, bumps), (outputs, inputs), (outputs, bumps), (outputs,)]
        expected += [(outputs, bumps, bumps)] * (stage.shrink is not None)
        if stage.sizes and (len(stage.sizes) != outputs or max(stage.sizes) > bumps):
            raise ValueError(f"{outputs} outputs of {bumps} bumps cannot have sizes {stage.sizes}")
    elif isinstance(stage, Perceptron):
        points = len(stage.masks[0]) if stage.masks else 0
        expected = []
        for before, after in pairwise([inputs, *map(len, stage.biases)]):
            expected += [(before, after), (after, before), (after,), (after, points)]
        expected.pop()  # The last layer has no mask.
    elif isinstance(stage, Flow):
        if stage.substeps < 1 or inputs < outputs:
            raise ValueError(f"a Flow of {outputs} entries needs as many inputs, and a substep")
        values = stage.rates.arguments - inputs + len(stage.rates.constants)
        expected = [(values, tensors[0].shape[1]), (len(stage.deviations), values)]
    received = [tuple(tensor.shape) for tensor in tensors]
    if received != expected:
        name = type(stage).__name__
        raise ValueError(f"{name} on {inputs} inputs needs shapes {expected}, not {received}")


def _slot(buffer: Matrix, tensor: Tensor, start: int, shape: tuple[int, ...]) -> Matrix:
    """Where a tensor lies in a buffer, without its padding."""
    return buffer[start : start + math.prod(shape)].reshape(shape)[tuple(map(slice, tensor.shape))]
