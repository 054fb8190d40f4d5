"""Fitted equations of motion, as a model of the state's change."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from pilco.circuit import Circuit, Wires
from pilco.models.mechanics.shooting import next_moves
from pilco.stages import Affine, Flow, Formula
from pilco.stages.flow import NUDGE
from pilco.utils.packing import Groups, Packed, tensors_of

Pairs = tuple[tuple[int, int], ...]


def changes_at(flow: Flow, points: Tensor, shoots: bool = False) -> Tensor:
    """The flow's output (n, outputs) at `points` (n, inputs), by its kernel where it can be."""
    circuit = Circuit(points.shape[1])
    wires = (next_moves if shoots else Circuit.add)(circuit, flow, circuit.inputs)
    return circuit.simulate(points, points.new_zeros(len(points), 1, circuit.size), wires)[:, 0]


def flow_inputs(inputs: Tensor, reads: tuple[int, ...], waves: Pairs) -> Tensor:
    """The columns `reads` of a model's inputs followed by the angles that they encode."""
    angles = [torch.atan2(inputs[:, sin, None], inputs[:, cos, None]) for sin, cos in waves]
    return torch.cat([inputs, *angles], 1)[:, list(reads)]


@dataclass(frozen=True)
class Motion:
    """A `Flow`, and where it sits among a model's inputs and outputs."""

    flow: Flow
    reads: tuple[int, ...]  # the flow's inputs, among the model's followed by the state's angles
    writes: tuple[int, ...]  # the entries of the state that it changes
    size: int  # of the state
    waves: Pairs  # each angle's sine and cosine among the model's inputs
    shoots: bool = False  # whether it reads moves in place of velocities, as in `next_moves`

    def mean(self, inputs: Tensor) -> Tensor:
        """The change (n, state) at a model's inputs (n, inputs)."""
        points = flow_inputs(inputs, self.reads, self.waves)
        return changes_at(self.flow, points, self.shoots) @ self._placing.to(inputs).T

    def responses(self, inputs: Tensor) -> Tensor:
        """How the change (deviations, n, state) varies with each deviation of the parameters."""
        flow = self.flow
        nudged = torch.cat([flow.parameters, flow.parameters + NUDGE * flow.deviations])
        flow = replace(flow, parameters=nudged.repeat_interleave(len(inputs), 0))
        points = flow_inputs(inputs, self.reads, self.waves).repeat(len(nudged), 1)
        changes = changes_at(flow, points, self.shoots)
        changes = changes.unflatten(0, (len(nudged), -1)) @ self._placing.to(inputs).T
        return (changes[1:] - changes[0]) / NUDGE

    def predict(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        mean = self.mean(inputs)
        if not len(self.flow.deviations):
            return mean, torch.zeros_like(mean)
        return mean, self.responses(inputs).square().sum(0)

    def wire(self, circuit: Circuit, inputs: Wires, angles: Wires) -> Wires:
        available = inputs + angles
        add = next_moves if self.shoots else Circuit.add
        changes = add(circuit, self.flow, [available[i] for i in self.reads])
        if len(self.writes) == self.size:
            return [changes[self.writes.index(i)] for i in range(self.size)]
        zeros = torch.zeros(self.size, dtype=torch.float64)
        return circuit.add(Affine(self._placing, zeros, zeros), changes)

    def tempered(self, share: float) -> Motion:
        deviations = math.sqrt(share) * self.flow.deviations
        return replace(self, flow=replace(self.flow, deviations=deviations[: None if share else 0]))

    def draw(self, count: int, generator: torch.Generator) -> Motion:
        """Each of `count` rows has parameters of its own, about which it is then certain."""
        flow = self.flow
        white = torch.randn(count, len(flow.deviations), generator=generator, dtype=torch.float64)
        drawn = flow.parameters + white @ flow.deviations
        return replace(self, flow=replace(flow, parameters=drawn, deviations=flow.deviations[:0]))

    def pack(self) -> Packed:
        flow, rates = self.flow, self.flow.rates
        plain = {
            name: getattr(self, name) for name in ("reads", "writes", "size", "waves", "shoots")
        }
        plain |= {"substeps": flow.substeps, "arguments": rates.arguments}
        return Packed(plain, {"flow": tensors_of(flow), "rates": tensors_of(rates)})

    @classmethod
    def unpack(cls, plain: dict[str, Any], groups: Groups) -> Motion:
        flow = Flow(
            Formula(plain["arguments"], **groups["rates"]), plain["substeps"], **groups["flow"]
        )
        waves = tuple((sin, cos) for sin, cos in plain["waves"])
        reads, writes = tuple(plain["reads"]), tuple(plain["writes"])
        return cls(flow, reads, writes, plain["size"], waves, plain["shoots"])

    @property
    def _placing(self) -> Tensor:
        """(state, the flow's outputs)"""
        return torch.eye(self.size, dtype=torch.float64)[:, list(self.writes)]
