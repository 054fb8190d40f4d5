"""One step of a world for a batch of NumPy states, for loops that need no gradient."""

from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray

from pilco.compiled.memory import aligned_zeros, padded
from pilco.compiled.pauses import through_points
from pilco.compiled.points import points_forward
from pilco.compiled.program import Program, compilable
from pilco.prediction.world import OpenLoop, World
from pilco.stages import Expansion, Opaque, Stage

Array = NDArray[np.float64]
_NONE_CARRIED = np.zeros(0, np.int64)


class Stepper:
    """The circuit is packed once, so that a call costs little more than its arithmetic.

    With `rng`, every step draws the model's noise. Without it, a step is the model's mean.
    """

    def __init__(self, world: World, actions: int, rng: np.random.Generator | None = None) -> None:
        world = world.certain() if rng is None else world
        circuit, watched = world.step(OpenLoop(torch.zeros(1, actions)), None)
        nodes = [(_runnable(stage, rng is not None), reads) for stage, reads in circuit.nodes]
        self._rng, self._size, self._watched = rng, circuit.size, np.array(watched)
        self._reported = world.reported if world.structure.wraps else None
        self._program = Program(nodes, len(circuit.inputs))

    def __call__(self, states: Array, actions: Array) -> tuple[Array, Array]:
        """From states (n, state) and actions (n, actions): the next states, and their rows."""
        count, size = states.shape
        shape = self._size, padded(count)
        wires, noise = aligned_zeros(2 * shape[0] * shape[1]).reshape(2, *shape)
        wires[:size, :count] = states.T
        wires[size : size + actions.shape[1], :count] = actions.T
        if self._rng is not None:
            self._rng.standard_normal(out=noise)
        program, tape = self._program, np.empty((1, 0, shape[1]))
        wiring = program.table, program.integers, program.numbers, _NONE_CARRIED, None, 0
        through_points(program, points_forward, *wiring, count, wires[None], noise[None], tape)
        out = wires[self._watched, :count].T
        if self._reported is not None:
            return out[:, :size], self._reported(torch.from_numpy(out[:, size:])).numpy()
        return out[:, :size], out[:, size:]


def _runnable(stage: Stage, noisy: bool) -> Stage:
    """With no gradient to find, any stage can be opaque. A GP's variance is most of its work."""
    if not compilable(stage):
        return stage if type(stage) is Opaque else Opaque(stage.predict, stage.outputs)
    return replace(stage, shrink=None) if isinstance(stage, Expansion) and not noisy else stage
