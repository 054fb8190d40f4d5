"""Equations of motion, corrected by a GP for what they miss."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from pilco.circuit import Circuit, Wires
from pilco.models.gp.posterior import Posterior
from pilco.models.mechanics import Motion
from pilco.stages import Affine
from pilco.utils.packing import Groups, Packed


@dataclass(frozen=True)
class Corrected:
    """The sum of two predictions, whose uncertainties count as independent."""

    motion: Motion
    correction: Posterior | None  # None if the motion misses nothing
    drawn: bool = False

    def predict(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        mean, variance = self.motion.predict(inputs)
        if self.correction is None:
            return mean, variance
        missed, further = self.correction.predict(inputs)
        return mean + missed, variance + further

    def wire(self, circuit: Circuit, inputs: Wires, angles: Wires) -> Wires:
        change = self.motion.wire(circuit, inputs, angles)
        if self.correction is None:
            return change
        missed = self.correction.wire(circuit, inputs, angles)
        eye = torch.eye(len(change), dtype=torch.float64)
        return circuit.add(Affine(eye.repeat(1, 2), 0 * eye[0], 0 * eye[0]), change + missed)

    def tempered(self, share: float) -> Corrected:
        """A model is tempered before it is drawn from, and its draw is not tempered again."""
        if self.drawn:
            return self
        correction = self.correction and self.correction.tempered(share)
        return Corrected(self.motion.tempered(share), correction)

    def draw(self, count: int, generator: torch.Generator) -> Corrected:
        """Each row keeps its own parameters. The correction's uncertainty is fresh at each step."""
        return replace(self, motion=self.motion.draw(count, generator), drawn=True)

    def pack(self) -> Packed:
        motion = self.motion.pack()
        plain, groups = self.correction.pack() if self.correction else (None, {})
        return Packed({"motion": motion.plain, "correction": plain}, motion.groups | groups)

    @classmethod
    def unpack(cls, plain: dict[str, Any], groups: Groups) -> Corrected:
        correction = plain["correction"] and Posterior.unpack(plain["correction"], groups)
        return cls(Motion.unpack(plain["motion"], groups), correction)
