"""A price on coming near the limits of a plant, such as its end stops."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.special import ndtr

from pilco.costs.base import Cost
from pilco.gaussian import Gaussian, as_tensor


class Barrier(Cost):
    """Σ max(0, (x - onset) / (limit - onset))² over some walls, so each costs 1 at its limit.

    Unlike the chance of a violation, it slopes back to safety from any distance.
    """

    bounds = 0.0, math.inf

    def __init__(self, entries: Sequence[int], onsets: Sequence[float], limits: Sequence[float]):
        self.entries, self.onsets, self.limits = list(entries), as_tensor(onsets), as_tensor(limits)

    def at(self, points: Tensor, actions: int, first: int = 0) -> Tensor:
        return self._depth(points).relu().square().sum(-1)

    def mean(self, x: Gaussian, actions: int, first: int = 0) -> Tensor:
        """The second moment of a rectified Gaussian: (μ² + σ²) Φ(μ / σ) + μ σ φ(μ / σ)."""
        depth, width = self._depth(x.mean), (self.limits - self.onsets).to(x.mean)
        variance = (x.variance[..., self.entries] / width**2).clamp_min(1e-24)
        score = depth / variance.sqrt()
        density = torch.exp(-0.5 * score**2) / math.sqrt(2 * math.pi)
        return ((depth**2 + variance) * ndtr(score) + depth * variance.sqrt() * density).sum(-1)

    def quadratised(
        self, points: Tensor, actions: int, scale: Tensor, first: int = 0
    ) -> tuple[Tensor, Tensor]:
        slopes = torch.eye(points.shape[-1]).to(points)[self.entries]
        slopes, depth = (
            slopes / (self.limits - self.onsets).to(points)[:, None],
            self._depth(points),
        )
        return 2 * depth.relu() @ slopes, torch.diag_embed(2 * (depth > 0).to(points) @ slopes**2)

    def settings(self) -> dict[str, Any]:
        numbers = {"onsets": self.onsets.tolist(), "limits": self.limits.tolist()}
        return super().settings() | {"entries": self.entries} | numbers

    def _depth(self, points: Tensor) -> Tensor:
        onsets, limits = self.onsets.to(points), self.limits.to(points)
        return (points[..., self.entries] - onsets) / (limits - onsets)
