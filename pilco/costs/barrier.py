"""A price on coming near the limits of a plant, such as its end stops."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.special import ndtr

from pilco.costs.base import Cost
from pilco.costs.constraints import Constraint
from pilco.gaussian import Gaussian, Numbers, as_tensor

ONSET = 0.6  # of the way to a limit


class Barrier(Cost):
    """Σ max(0, depth)², with depths = normals @ augmented - offsets for some walls.

    Unlike the chance of a violation, it slopes back to safety from any distance.
    """

    bounds = 0.0, math.inf

    def __init__(self, normals: Numbers, offsets: Numbers) -> None:
        self.normals, self.offsets = as_tensor(normals), as_tensor(offsets)  # (walls, n), (walls,)

    @classmethod
    def inside(cls, constraints: Sequence[Constraint], places: Tensor) -> Barrier | None:
        """A wall for each side of the regions to stay inside of, if there are any.

        It begins part of the way out from the nearest of the augmented observations `places`
        (k, n), such as the start and the goal, and costs 1 at the limit.
        """
        normals, offsets = [], []
        for each in (each for each in constraints if each.inside):
            features = pad(each.features, (0, places.shape[1] - each.features.shape[1]))
            for sign, limits in ((-1, each.low), (1, each.high)):
                for normal, limit in zip(
                    sign * features, sign * limits.expand(len(features)), strict=True
                ):
                    rooms = limit - places @ normal
                    if limit.isfinite() and (rooms > 0).any():
                        width = (1 - ONSET) * rooms[rooms > 0].min()
                        normals.append(normal / width)
                        offsets.append(limit / width - 1)
        return cls(torch.stack(normals), torch.stack(offsets)) if normals else None

    def at(self, points: Tensor, actions: int, first: int = 0) -> Tensor:
        return self._depths(points).relu().square().sum(-1)

    def mean(self, x: Gaussian, actions: int, first: int = 0) -> Tensor:
        """The second moment of a rectified Gaussian: (μ² + σ²) Φ(μ / σ) + μ σ φ(μ / σ)."""
        depths, normals = self._depths(x.mean), self._normals(x.mean)
        variance = (normals @ x.cov * normals).sum(-1).clamp_min(1e-24)
        score = depths / variance.sqrt()
        density = torch.exp(-0.5 * score**2) / math.sqrt(2 * math.pi)
        return ((depths**2 + variance) * ndtr(score) + depths * variance.sqrt() * density).sum(-1)

    def quadratised(
        self, points: Tensor, actions: int, scale: Tensor, first: int = 0
    ) -> tuple[Tensor, Tensor]:
        depths, normals = self._depths(points), self._normals(points)
        return 2 * depths.relu() @ normals, 2 * normals.T * (depths > 0)[..., None, :] @ normals

    def settings(self) -> dict[str, Any]:
        return super().settings() | {
            "normals": self.normals.tolist(),
            "offsets": self.offsets.tolist(),
        }

    def _normals(self, points: Tensor) -> Tensor:
        return pad(self.normals, (0, points.shape[-1] - self.normals.shape[1])).to(points)

    def _depths(self, points: Tensor) -> Tensor:
        return points @ self._normals(points).T - self.offsets.to(points)
