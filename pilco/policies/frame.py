"""What surrounds a policy's learned map: the scaling of its inputs and the squashing."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from pilco.circuit import Circuit, Wires
from pilco.policies.interface import Interface
from pilco.stages import Affine, Sines
from pilco.structure import Structure

SQUASHING_SLOPE = 1.5  # in the middle of the range

Moves = tuple[tuple[int, ...], ...]  # each an entry of the observation, or a (cosine, sine) pair


def memory_of(structure: Structure) -> tuple[int, Moves]:
    """The `delay` and `moves` of a frame for that plant."""
    circles = {pair[0]: pair for pair in structure.circles or ()}
    moves = tuple(circles.get(i, (i,)) for i in structure.hidden or ())
    return structure.coordinates.earlier_actions(structure.delay), moves


@dataclass(frozen=True, eq=False)
class Frame:
    """What a policy does not learn. It makes the parameters free of units.

    A `fallback` is a linear feedback on the scaled inputs, with its bias last. It is added to the
    learned map, so it is all that acts far from an RBF policy's centres.
    """

    angles: tuple[int, ...]  # entries of the observation
    low: Tensor  # (actions,)
    high: Tensor  # (actions,)
    origin: Tensor  # (encoded,)
    scale: Tensor  # (encoded,)
    fallback: Tensor | None = None  # (actions, encoded + 1)
    delay: int = 0  # the earlier actions with which the encoded state ends
    moves: Moves = ()  # whose last moves come before those
    interface: Interface = Interface()

    @cached_property
    def scaling(self) -> Affine:
        matrix = torch.diag(1 / self.scale)
        return Affine(matrix, -self.origin / self.scale, torch.zeros_like(self.scale))

    @cached_property
    def squashing(self) -> tuple[Sines, Affine]:
        """(9 sin a + sin 3a) / 8 (Deisenroth, Fox and Rasmussen 2015), stretched to the limits."""
        ones, half = torch.ones_like(self.low), torch.diag(self.high - self.low) / 2
        frequency = torch.cat([ones, 3 * ones])
        mix = Affine(torch.cat([9 / 8 * half, half / 8], 1), (self.low + self.high) / 2, 0 * ones)
        return Sines(frequency, 0 * frequency), mix

    def unfinished(self, scaled: Tensor, controls: Tensor) -> Tensor:
        """What the learned map must give at `scaled` (n, encoded) for the action to be `controls`
        (n, actions), which are in units of the limits and within ±1."""
        raw = torch.asin(2 * torch.sin(torch.asin(controls) / 3))
        if self.fallback is None:
            return raw
        return raw - scaled @ self.fallback[:, :-1].T - self.fallback[:, -1]

    def finish(self, circuit: Circuit, raw: Wires, scaled: Wires) -> Wires:
        """From the learned map's output to the action."""
        if self.fallback is not None:
            gains, bias = self.fallback[:, :-1], self.fallback[:, -1]
            matrix = torch.cat([torch.eye(len(gains)).to(gains), gains], 1)
            raw = circuit.add(Affine(matrix, bias, 0 * bias), raw + scaled)
        sines, mix = self.squashing
        return circuit.add(mix, circuit.add(sines, raw + raw))
