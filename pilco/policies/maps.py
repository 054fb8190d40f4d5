"""The two policies of the PILCO papers: a linear map, and a network of radial basis functions."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from pilco.gaussian import as_tensor
from pilco.policies.base import Policy
from pilco.policies.frame import Frame
from pilco.stages import Affine, Expansion
from pilco.stages.expansion import bumps


@dataclass(frozen=True, eq=False)
class LinearPolicy(Policy):
    kind, amplitudes = "linear", ("weights", "bias")
    weights: Tensor  # (actions, encoded)
    bias: Tensor  # (actions,)

    @classmethod
    def fresh(cls, frame: Frame, places: Tensor, rng: np.random.Generator) -> Self:
        weights = as_tensor(rng.normal(0, 0.1, (len(frame.low), len(frame.scale))))
        return cls(frame, weights.to(places), torch.zeros_like(frame.low))

    def stage(self) -> Affine:
        return Affine(self.weights, self.bias, torch.zeros_like(self.bias))

    def numbers(self) -> dict[str, Tensor]:
        return self.parameters


@dataclass(frozen=True, eq=False)
class RBFPolicy(Policy):
    """The mean of a unit-variance GP through `targets` at `centres`, as in the PILCO papers."""

    kind, amplitudes = "rbf", ("targets",)
    centres: Tensor  # (basis functions, encoded)
    targets: Tensor  # (basis functions, actions)
    log_lengthscales: Tensor  # (actions, encoded)

    RIDGE: ClassVar = 1e-4  # keeps the weights finite when centres coincide
    JITTER: ClassVar = 1e-6  # keeps the predicted variance positive despite rounding

    @classmethod
    def fresh(cls, frame: Frame, places: Tensor, rng: np.random.Generator) -> Self:
        centres = (places - frame.origin) / frame.scale
        targets = as_tensor(rng.normal(0, 0.1, (len(places), len(frame.low)))).to(places)
        return cls(
            frame, centres, targets, places.new_full((len(frame.low), len(frame.scale)), 0.3)
        )

    def stage(self) -> Expansion:
        precisions = torch.exp(-2 * self.log_lengthscales)
        centres = self.centres.expand(len(precisions), -1, -1)
        ridge = self.RIDGE * torch.eye(
            len(self.centres), dtype=centres.dtype, device=centres.device
        )
        weights = torch.linalg.solve(bumps(centres, centres, precisions) + ridge, self.targets.T)
        jitter = torch.full_like(self.frame.low, self.JITTER)
        return Expansion(centres, precisions, weights, jitter)

    def numbers(self) -> dict[str, Tensor]:
        stage = self.stage()
        return {"centres": self.centres, "precisions": stage.precisions, "weights": stage.weights}


POLICIES: dict[str, type[Policy]] = {"rbf": RBFPolicy, "linear": LinearPolicy}
