"""One step of a world for a batch of NumPy states, for loops that need no gradient."""

from dataclasses import replace
from itertools import groupby

import numpy as np
import torch
from numpy.typing import NDArray

from pilco.compiled.memory import aligned_zeros, padded
from pilco.compiled.points import points_forward
from pilco.compiled.program import Node, Program, compilable
from pilco.prediction.world import OpenLoop, World
from pilco.stages import Expansion

Array = NDArray[np.float64]
_NONE_CARRIED = np.zeros(0, np.int64)


class Stepper:
    """The circuit is packed once, so that a call costs little more than its arithmetic.

    With `rng`, every step draws the model's noise. Without it, a step is the model's mean.
    """

    def __init__(self, world: World, actions: int, rng: np.random.Generator | None = None) -> None:
        circuit, watched = world.step(OpenLoop(torch.zeros(1, actions)), None)
        nodes = circuit.nodes if rng else [*map(_without_variance, circuit.nodes)]
        self._rng, self._size, self._watched = rng, circuit.size, np.array(watched)
        self._reported = world.reported if world.structure.wraps else None
        self._blocks: list[tuple[int, Program | Node]] = []  # each with its first output's wire
        wire = len(circuit.inputs)
        for fused, group in groupby(nodes, lambda node: compilable(node[0])):
            run = list(group)
            if fused:
                self._blocks.append((wire, Program(run, wire)))
            for node in run:
                if not fused:
                    self._blocks.append((wire, node))
                wire += node[0].outputs

    def __call__(self, states: Array, actions: Array) -> tuple[Array, Array]:
        """From states (n, state) and actions (n, actions): the next states, and their rows."""
        count, size = states.shape
        shape = self._size, padded(count)
        wires, noise = aligned_zeros(2 * shape[0] * shape[1]).reshape(2, *shape)
        wires[:size, :count] = states.T
        wires[size : size + actions.shape[1], :count] = actions.T
        if self._rng is not None:
            self._rng.standard_normal(out=noise)
        for first, block in self._blocks:
            if isinstance(block, Program):
                _run(block, wires, noise, count)
            else:
                _predict(block, wires[:, :count], noise[:, :count], first)
        out = wires[self._watched, :count].T
        if self._reported is not None:
            return out[:, :size], self._reported(torch.from_numpy(out[:, size:])).numpy()
        return out[:, :size], out[:, size:]


def _without_variance(node: Node) -> Node:
    """A GP's variance is most of the work of its prediction."""
    stage, reads = node
    return (replace(stage, shrink=None), reads) if type(stage) is Expansion else node


def _run(program: Program, wires: Array, noise: Array, count: int) -> None:
    tape = np.empty((1, program.slopes, wires.shape[1]))
    wiring = program.table, program.integers, program.numbers, _NONE_CARRIED
    own = None, slice(program.wires)
    points_forward(*wiring, None, 0, count, wires[own], noise[own], tape)


@torch.no_grad()
def _predict(node: Node, wires: Array, noise: Array, first: int) -> None:
    stage, reads = node
    mean, variance = stage.predict(torch.from_numpy(wires[list(reads)].T.copy()))
    outputs = slice(first, first + stage.outputs)
    wires[outputs] = mean.numpy().T + variance.clamp_min(0).sqrt().numpy().T * noise[outputs]
