"""A policy with a clock, which follows a planned trajectory."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from pilco.circuit import Circuit, Wires
from pilco.policies.base import Policy
from pilco.policies.frame import Frame
from pilco.stages import SigmaPoints


@dataclass(frozen=True, eq=False)
class TrackingPolicy(Policy):
    """Planned actions, and time-varying linear feedback on the departure from the planned states.

    A wide start has several plans, and each step follows the nearest. The last step's law holds
    the plant at an equilibrium, and stays in force. The action is clipped, not squashed.
    """

    kind, amplitudes, clocked = "tracking", ("controls", "gains"), True
    references: Tensor  # (steps, plans, encoded): scaled by the frame
    controls: Tensor  # (steps, plans, actions): in units of the limits
    gains: Tensor  # (steps, plans, actions, encoded)

    @classmethod
    def fresh(cls, frame: Frame, places: Tensor, rng: np.random.Generator) -> Self:
        """The plan to do nothing."""
        gains = places.new_zeros(1, 1, len(frame.low), len(frame.scale))
        return cls(frame, gains[:, :, 0].clone(), gains[..., 0].clone(), gains)

    @property
    def memory(self) -> str:
        return "follows a plan by its own clock"

    def stage(self) -> SigmaPoints:
        """From the scaled, encoded state and the step, to the action."""
        return SigmaPoints(self._law, len(self.frame.low))

    def drive(self, steps: int) -> Tensor:
        return torch.arange(steps, dtype=torch.float64)[:, None]

    def wire(self, circuit: Circuit, encoded: Wires, driven: Wires) -> Wires:
        return circuit.add(self.stage(), circuit.add(self.frame.scaling, encoded) + driven)

    def numbers(self) -> dict[str, Tensor]:
        return self.parameters

    def _law(self, points: Tensor) -> tuple[Tensor, Tensor]:
        step = min(round(points[0, -1].item()), len(self.references) - 1)
        references, controls, gains = (each[step].to(points) for each in self.parameters.values())
        plan = (points[:, None, :-1] - references).square().sum(-1).argmin(1)
        errors = points[:, :-1] - references[plan]
        shares = (controls[plan] + (gains[plan] * errors[:, None]).sum(-1)).clamp(-1, 1)
        actions = self.frame.low.to(points).lerp(self.frame.high.to(points), (shares + 1) / 2)
        return actions, torch.zeros_like(actions)
