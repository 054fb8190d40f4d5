"""The circuit: the one loop of moment matching, and the one of particles."""

import os
from collections.abc import Sequence
from itertools import groupby

import torch
from torch import Tensor

from pilco.circuit.replay import replayed
from pilco.circuit.steps import MomentStep, ParticleStep, Step, repeated, stacked, unstacked
from pilco.compiled.autograd import roll, walk
from pilco.compiled.program import Node, Program, compilable
from pilco.gaussian import Gaussian
from pilco.stages import Opaque, Perceptron, Stage
from pilco.stages.devices import BUILT_IN, moved

Wires = list[int]


class Circuit:
    """Numbered wires carry scalars. Each stage reads some wires and adds its outputs as new ones.

    Moment matching treats all the wires as jointly Gaussian. The circuit runs on the device of
    its input. On the CPU, each run of stages that have kernels is fused unless `compiled` is off.
    On a GPU, a circuit of built-in stages can be `replayed`.
    """

    def __init__(self, inputs: int) -> None:
        self.inputs: Wires = list(range(inputs))
        self.nodes: list[Node] = []
        self.size = inputs
        self.epistemic: Wires = []  # whose variance is ignorance of a fixed function, not chance
        self._packed: dict[tuple[int, torch.device, bool], list[Program | Node]] = {}

    def add(self, stage: Stage, reads: Sequence[int]) -> Wires:
        """Feed the wires `reads` to a stage, and return the wires of its outputs."""
        self._check(reads)
        if not stage.outputs:
            return []
        self.nodes.append((stage, list(reads)))
        self.size += stage.outputs
        return list(range(self.size - stage.outputs, self.size))

    def means(self, points: Tensor) -> Tensor:
        """All wires (..., size) at `points` (..., inputs), with every stage's noise left out."""
        for stage, reads in self._on(points.device):
            points = torch.cat([points, stage.predict(points[..., reads])[0]], -1)
        return points

    def simulate(
        self,
        states: Tensor,
        noise: Tensor,
        watched: Sequence[int],
        drive: Tensor | None = None,
        compiled: bool = True,
        white: Tensor | None = None,
        clip: float | None = None,
    ) -> Tensor:
        """Like `rollout`, for particles (count, state): the watched wires (count, steps, watched).

        Args:
            noise: Standard normal draws (count, steps, size), one for each wire.
            white: Draws with which the particles are `resampled` after each step.
            clip: At each step, no particle's gradient may exceed this multiple of the median.
        """
        (count, size), steps = states.shape, noise.shape[1]
        drive = self._checked_drive(states, steps, watched, drive)
        if noise.shape != (count, steps, self.size):
            raise ValueError(f"{count} particles on {self.size} wires cannot take {noise.shape}")
        if white is not None and (white.shape[1] != size or count % len(white)):
            raise ValueError(f"particles {states.shape} cannot be resampled by {white.shape}")
        compiled = compiled and (steps > 1 or states.is_cpu)  # One step is not worth recording.
        blocks, following = self._blocks(states.device, compiled), list(watched[:size])
        if len(blocks) == 1 and isinstance(blocks[0], Program):
            return walk(blocks[0], states, drive, noise, following, white, clip)[..., list(watched)]

        step = ParticleStep(tuple(blocks), tuple(watched), self.size, white, clip)
        rows = torch.cat([noise.transpose(0, 1), drive[:, None].expand(-1, count, -1)], 2)
        return self._along(step, states, rows, compiled).transpose(0, 1)

    def rollout(
        self,
        start: Gaussian,
        steps: int,
        watched: Sequence[int],
        drive: Tensor | None = None,
        compiled: bool = True,
    ) -> Gaussian:
        """The moments of the watched wires at every step, with means (..., steps, watched).

        The circuit's inputs are a state, then that step's row of `drive` (steps, entries) if
        there is one. The first watched wires are the next state. If all the stages are fused,
        so is the whole horizon.
        """
        drive = self._checked_drive(start.mean, steps, watched, drive)
        compiled = compiled and not any(isinstance(stage, Perceptron) for stage, _ in self.nodes)
        blocks = self._blocks(start.mean.device, compiled)
        if len(blocks) == 1 and isinstance(blocks[0], Program):
            return roll(blocks[0], start, drive, watched)

        history = self._along(
            MomentStep(tuple(blocks), tuple(watched)), stacked(start), drive, compiled
        )
        return unstacked(history.movedim(0, -3))

    def _along(self, step: Step, state: Tensor, rows: Tensor, compiled: bool) -> Tensor:
        return (replayed if self._replays(state.device, compiled) else repeated)(step, state, rows)

    def _replays(self, device: torch.device, compiled: bool) -> bool:
        """The recording has yet to be tried on a real GPU, so a user has to ask for it."""
        asked = compiled and device.type == "cuda" and os.environ.get("PILCO_CUDA_GRAPHS") == "1"
        return asked and all(type(stage) in BUILT_IN for stage, _ in self.nodes)

    def _on(self, device: torch.device) -> list[Node]:
        return [(moved(stage, device), reads) for stage, reads in self.nodes]

    def _blocks(self, device: torch.device, compiled: bool) -> list[Program | Node]:
        """Stages are frozen, so a circuit that runs again is not packed again."""
        if (key := (len(self.nodes), device, compiled)) not in self._packed:
            self._packed[key] = self._pack(device, compiled)
        return self._packed[key]

    def _pack(self, device: torch.device, compiled: bool) -> list[Program | Node]:
        """Pausing for an opaque stage pays only if the whole horizon is then one program."""
        if self._replays(device, compiled):
            return [*self.nodes]
        blocks, wires = list[Program | Node](), len(self.inputs)
        compiled = compiled and device.type == "cpu"
        if compiled and all(type(stage) is Opaque or compilable(stage) for stage, _ in self.nodes):
            return [Program(self.nodes, wires)] if self.nodes else []
        for fused, group in groupby(self._on(device), lambda n: compiled and compilable(n[0])):
            nodes = list(group)
            blocks += [Program(nodes, wires)] if fused else nodes
            wires += sum(stage.outputs for stage, _ in nodes)
        return blocks

    def _checked_drive(
        self, states: Tensor, steps: int, watched: Sequence[int], drive: Tensor | None
    ) -> Tensor:
        drive, size = states.new_zeros(steps, 0) if drive is None else drive, states.shape[-1]
        self._check(watched)
        if (len(drive), size + drive.shape[1]) != (steps, len(self.inputs)):
            raise ValueError(
                f"{steps} steps of a circuit with {len(self.inputs)} inputs cannot take a state "
                f"of size {size} and a drive of shape {tuple(drive.shape)}"
            )
        return drive.to(states)

    def _check(self, wires: Sequence[int]) -> None:
        if not all(0 <= wire < self.size for wire in wires):
            raise ValueError(f"the circuit has wires 0 to {self.size - 1}, not all of {wires}")
