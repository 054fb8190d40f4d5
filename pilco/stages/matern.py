"""Sums of Matérn bumps, which are rougher than squared-exponential ones."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from pilco.gaussian import Gaussian
from pilco.stages.base import Moments
from pilco.stages.expansion import Expansion, log_bumps
from pilco.stages.pointwise import SigmaPoints


def matern(squared: Tensor, smoothness: float) -> Tensor:
    """The kernel at squared distances, for ν = ½, 3/2 or 5/2 (Rasmussen and Williams 2006)."""
    r = (2 * smoothness * squared.clamp_min(1e-30)).sqrt()
    return (1 + r * ((smoothness > 1) + (smoothness > 2) / 3 * r)) * torch.exp(-r)


@dataclass(frozen=True)
class Matern(Expansion):
    """Its moments have no closed form, so they are those of `SigmaPoints`."""

    smoothness: float = field(kw_only=True)

    def _bumps(self, points: Tensor) -> Tensor:
        return matern(-2 * log_bumps(points, self.centres, self.precisions), self.smoothness)

    def moments(self, x: Gaussian) -> Moments:
        return SigmaPoints(self.predict, self.outputs).moments(x)
