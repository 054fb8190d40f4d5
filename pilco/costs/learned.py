"""The form of a cost that is learned from an environment's rewards."""

from typing import Any

import torch
from torch import Tensor

from pilco.costs.base import Cost
from pilco.gaussian import Numbers, as_tensor
from pilco.stages.expansion import bumps

REACH = 30.0  # spreads of the data


def levelled(z: Tensor, circles: list[list[int]]) -> tuple[Tensor, Tensor]:
    """z (..., entries) itself near the data, and the slope of that map. It levels off far away, so
    that running off is never worth much. Sines and cosines cannot run off, and stay as they are."""
    reach = torch.full(z.shape[-1:], REACH).to(z)
    reach[sum(circles, [])] = 1e12
    share = torch.tanh(z / reach)
    return reach * share, 1 - share**2


class LearnedCost(Cost):
    """A convex parabola in each entry, plus the mean of a squared-exponential GP.

    With z = (row - origin) / scale, it is
    level + slopes·levelled(z) + bends·z² + weights·k(z, centres).

    Args:
        circles: The (sine, cosine) pairs among a row's entries.
        least: The cost of a step at the best place that is known.
    """

    def __init__(
        self,
        origin: Numbers,
        scale: Numbers,
        level: float,
        slopes: Numbers,
        bends: Numbers,
        centres: Numbers,
        precisions: Numbers,
        weights: Numbers,
        circles: list[list[int]],
        least: float,
    ) -> None:
        self.origin, self.scale, self.level = as_tensor(origin), as_tensor(scale), level
        self.slopes, self.bends = as_tensor(slopes), as_tensor(bends)
        self.centres, self.precisions = as_tensor(centres), as_tensor(precisions)
        self.weights, self.circles, self.least = as_tensor(weights), circles, least

    @property
    def bounds(self) -> tuple[float, float]:  # type: ignore[override]
        return self.least, torch.inf

    def at(self, points: Tensor, actions: int, first: int = 0) -> Tensor:
        z, k = self._features(points)
        parabolas = levelled(z, self.circles)[0] @ self.slopes.to(z) + z.square() @ self.bends.to(z)
        return self.level + parabolas + k @ self.weights.to(z)

    def quadratised(
        self, points: Tensor, actions: int, scale: Tensor, first: int = 0
    ) -> tuple[Tensor, Tensor]:
        """The curvature is diagonal, with the size of each second derivative.

        A slope across a sine and cosine bends along their circle, so it counts as curvature too.
        """
        z, k = self._features(points)
        terms, precisions = k * self.weights, self.precisions
        total, mean = terms.sum(-1, keepdim=True), terms @ self.centres
        second = terms @ self.centres**2 - 2 * z * mean + z**2 * total
        slopes = self.slopes * levelled(z, self.circles)[1]
        gradient = (slopes + 2 * self.bends * z + precisions * (mean - z * total)) / self.scale
        bends = (2 * self.bends + precisions * (precisions * second - total)).abs() / self.scale**2
        for pair in self.circles:
            bends[..., pair] += gradient[..., pair].norm(dim=-1, keepdim=True)
        return gradient, torch.diag_embed(bends)

    def settings(self) -> dict[str, Any]:
        numbers = {k: v.tolist() if isinstance(v, Tensor) else v for k, v in vars(self).items()}
        return super().settings() | numbers

    def _features(self, points: Tensor) -> tuple[Tensor, Tensor]:
        z = (points - self.origin.to(points)) / self.scale.to(points)
        k = bumps(z.reshape(-1, z.shape[-1]), self.centres.to(z), self.precisions.to(z))
        return z, k.view(*z.shape[:-1], -1)


class UnknownCost(Cost):
    """Stands for the cost of a problem until it has been learned from episodes."""

    def at(self, points: Tensor, actions: int, first: int = 0) -> Tensor:
        return 0 * points.sum(-1)
