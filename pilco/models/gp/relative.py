"""The angles between neighbouring links as further inputs of a model.

The inertia of a chain depends on these far more than on the angles themselves, and a kernel
needs much data to discover that from four sines and cosines.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

from pilco.circuit import Circuit, Wires
from pilco.gaussian import as_tensor
from pilco.stages import Affine, Sines


@dataclass(frozen=True)
class RelativeAngles:
    columns: tuple[tuple[int, int], ...] = ()  # of each angle's sine and cosine among the inputs

    def extend(self, inputs: Tensor) -> Tensor:
        """The inputs, then the sine and cosine of each angle less the next."""
        waves = [(inputs[..., sin, None], inputs[..., cos, None]) for sin, cos in self.columns]
        parts = [inputs]
        for (sin_a, cos_a), (sin_b, cos_b) in pairwise(waves):
            parts += [sin_a * cos_b - cos_a * sin_b, cos_a * cos_b + sin_a * sin_b]
        return torch.cat(parts, -1)

    def extend_mirror(self, mirror: Tensor) -> Tensor:
        return torch.cat([mirror, mirror.new_tensor([-1, 1] * (len(self.columns) - 1))])

    def wire(self, circuit: Circuit, inputs: Wires, angles: Wires) -> Wires:
        """The same in a circuit, from the angles themselves so that the moments are exact."""
        if len(self.columns) < 2:
            return inputs
        phase = as_tensor([0, math.pi / 2] * (len(angles) - 1))
        differences = -torch.eye(len(angles)).double().diff(dim=0).repeat_interleave(2, 0)
        between = circuit.add(Affine(differences, 0 * phase, 0 * phase), angles)
        return inputs + circuit.add(Sines(torch.ones_like(phase), phase), between)
