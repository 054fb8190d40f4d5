"""Regions that the plant must stay in or out of, and the chance that it does not."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.special import ndtr

from pilco.coordinates import Coordinates
from pilco.costs.base import Cost
from pilco.data import Episode
from pilco.gaussian import Gaussian, Numbers, as_tensor

BLUR = 0.5  # of the particles' spread


class Constraint:
    """The region low ≤ features @ augmented ≤ high, to stay inside or else outside of.

    `features` is (k, n) and reads the first n entries of the augmented observation. `low` and
    `high` are numbers or (k,), and may be infinite.
    """

    def __init__(self, features: Numbers, low: Numbers, high: Numbers, inside: bool = True) -> None:
        self.features, self.inside = torch.atleast_2d(as_tensor(features)), inside
        self.low, self.high = (as_tensor(x).flatten() for x in (low, high))
        if not {len(self.low), len(self.high)} <= {1, len(self.features)}:
            raise ValueError(f"{len(self.features)} limits are needed, not {low} and {high}")
        bounded = self.low.isfinite() | self.high.isfinite()
        if not ((self.low < self.high) & bounded).all():
            raise ValueError(f"a constraint needs a finite limit and low < high, not {low}, {high}")

    def _read(self, rows: Tensor, actions: int) -> Tensor:
        size = self.features.shape[1]
        if size > rows.shape[-1] - actions:
            raise ValueError(
                f"a constraint reads entry {size - 1}, but the augmented observation has "
                f"{rows.shape[-1] - actions} entries"
            )
        return torch.nn.functional.pad(self.features, (0, rows.shape[-1] - size)).to(rows).T

    def broken(self, rows: Tensor, actions: int) -> Tensor:
        """Whether each row (..., entries) of a trajectory breaks the constraint."""
        values = rows @ self._read(rows, actions)
        within = ((values >= self.low.to(rows)) & (values <= self.high.to(rows))).all(-1)
        return within != self.inside

    def chance(self, x: Gaussian, actions: int, softness: float = 0.0) -> Tensor:
        """The probability of breaking it. It is exact for one feature or independent ones.

        `softness` blurs two-sided limits by that share of the distance between them.
        """
        matrix = self._read(x.mean, actions)
        extra = softness * (self.high - self.low).nan_to_num(0, 0, 0).to(matrix)
        return self._chance(x.mean @ matrix, (x.cov @ matrix * matrix).sum(-2) + extra**2)

    def nearness(self, particles: Tensor, actions: int) -> Tensor:
        """`broken` made smooth, by blurring each of the particles (count, ...) by their spread."""
        values = particles @ self._read(particles, actions)
        return self._chance(values, BLUR**2 * values.detach().var(0, correction=0))

    def _chance(self, mean: Tensor, variance: Tensor) -> Tensor:
        sd = variance.clamp_min(1e-24).sqrt()

        def beyond(limit: Tensor, sign: int) -> Tensor:
            limit = limit.to(mean)
            return ndtr(sign * (mean - limit.nan_to_num(0, 0, 0)) / sd) * limit.isfinite()

        within = (1 - beyond(self.low, -1) - beyond(self.high, 1)).prod(-1)
        return 1 - within if self.inside else within

    def settings(self) -> dict[str, Any]:
        """Plain data for JSON, in which an infinite limit is text."""
        limits = {
            name: [x if math.isfinite(x) else str(x) for x in getattr(self, name).tolist()]
            for name in ("low", "high")
        }
        return {"features": self.features.tolist(), **limits, "inside": self.inside}


class Box(Constraint):
    """Each of the observation's `entries` lies between its limits, or not all of them do."""

    def __init__(
        self,
        entries: Sequence[int],
        low: Numbers = -math.inf,
        high: Numbers = math.inf,
        inside: bool = True,
    ) -> None:
        if not entries or min(entries) < 0:
            raise ValueError(f"a constraint needs entries counted from 0, not {entries}")
        super().__init__(torch.eye(max(entries) + 1)[list(entries)], low, high, inside)


class Bound(Box):
    """One entry of the observation stays between its limits, or outside them."""

    def __init__(
        self, entry: int, low: float = -math.inf, high: float = math.inf, inside: bool = True
    ) -> None:
        super().__init__([entry], low, high, inside)


class HalfSpace(Constraint):
    """normal · augmented ≤ offset, or the opposite."""

    def __init__(self, normal: Numbers, offset: float, inside: bool = True) -> None:
        super().__init__(normal, -math.inf, offset, inside)


class Violation(Cost):
    """The chance of breaking each constraint at a step, summed, as a cost that has a gradient."""

    def __init__(self, constraints: Sequence[Constraint], softness: float = 0.0) -> None:
        self.constraints, self.softness = list(constraints), softness

    def widened(self, factor: float) -> Violation:
        """Deep inside a forbidden box the true chance is flat, and shows no way out."""
        return Violation(self.constraints, self.softness + (factor - 1) / 8)

    def blurred(self, sd: Tensor) -> Cost:
        return _Blurred(self, sd)

    def at(self, points: Tensor, actions: int, first: int = 0) -> Tensor:
        return torch.stack([c.nearness(points, actions) for c in self.constraints]).sum(0)

    def broken(self, rows: Tensor, actions: int) -> Tensor:
        return torch.stack([c.broken(rows, actions) for c in self.constraints]).any(0)

    def mean(self, x: Gaussian, actions: int, first: int = 0) -> Tensor:
        return torch.stack([c.chance(x, actions, self.softness) for c in self.constraints]).sum(0)

    def count(self, episodes: Sequence[Episode], angles: Sequence[int]) -> int:
        """The number of episodes in which an observation broke a constraint."""
        coordinates = Coordinates(episodes[0].observations.shape[1], tuple(angles))
        seen = (torch.cat([episode.observations, episode.between]) for episode in episodes)
        return sum(bool(self.broken(coordinates.augment(each), 0).any()) for each in seen)

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"constraints": [c.settings() for c in self.constraints]}


class _Blurred(Cost):
    """The expectation of a cost under independent noise on each entry of a row."""

    def __init__(self, cost: Cost, sd: Tensor) -> None:
        self.cost, self.sd = cost, sd

    def at(self, points: Tensor, actions: int, first: int = 0) -> Tensor:
        cov = torch.diag(self.sd**2).expand(*points.shape, -1)
        return self.cost.mean(Gaussian(points, cov), actions, first)

    def widened(self, factor: float) -> Cost:
        return _Blurred(self.cost.widened(factor), factor * self.sd)
