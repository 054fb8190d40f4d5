"""The two policies of the PILCO papers: a linear map, and a network of radial basis functions."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from pilco.gaussian import as_tensor
from pilco.policies.base import Policy
from pilco.policies.frame import Frame
from pilco.stages import Affine, Expansion
from pilco.stages.expansion import bumps
from pilco.utils.lbfgs import lbfgs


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
    SMOOTHING: ClassVar = 1e-3  # the noise variance of a regression onto given outputs
    FIRST_WIDTH: ClassVar = 1.5  # its first lengthscales, in standard deviations of its inputs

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
        weights = torch.linalg.solve(self._gram(centres, precisions), self.targets.T)
        jitter = torch.full_like(self.frame.low, self.JITTER)
        return Expansion(centres, precisions, weights, jitter)

    def fitted(self, scaled: Tensor, raw: Tensor, evaluations: int) -> Self:
        """By variable projection (Golub and Pereyra 1973): L-BFGS moves the centres and the
        lengthscales, and GP regression gives the best targets for each choice of them."""

        def regression(policy: Self) -> tuple[Tensor, Tensor]:
            """The penalised squared error, and the targets."""
            precisions = torch.exp(-2 * policy.log_lengthscales)
            centres = policy.centres.expand(len(precisions), -1, -1)
            features, gram = bumps(scaled, centres, precisions), self._gram(centres, precisions)
            with torch.no_grad():  # The error is stationary in the weights.
                normal = features.mT @ features + self.SMOOTHING * gram
                weights = torch.linalg.solve(normal, features.mT @ raw.T[..., None])
            misfit, targets = features @ weights - raw.T[..., None], gram @ weights
            error = misfit.square().sum() + self.SMOOTHING * (weights * targets).sum()
            return error, targets[..., 0].T

        wide = (self.FIRST_WIDTH * scaled.std(0).clamp_min(0.1)).log()
        start = replace(self, log_lengthscales=wide.expand_as(self.log_lengthscales).clone())
        found = lbfgs(lambda x: regression(start.at(x))[0].log(), start.vector(), evaluations)
        best = start.at(found.point)
        return replace(best, targets=regression(best)[1])

    def _gram(self, centres: Tensor, precisions: Tensor) -> Tensor:
        eye = torch.eye(len(self.centres), dtype=centres.dtype, device=centres.device)
        return bumps(centres, centres, precisions) + self.RIDGE * eye

    def numbers(self) -> dict[str, Tensor]:
        stage = self.stage()
        return {"centres": self.centres, "precisions": stage.precisions, "weights": stage.weights}
