"""What real episodes cost, and how that compares with the best and the worst that a step can do."""

import math
from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor

from pilco.coordinates import Coordinates
from pilco.costs.base import Cost
from pilco.data import Episode, spread
from pilco.gaussian import sobol_normal
from pilco.utils.lbfgs import lbfgs

AT_GOAL = 0.25  # the share of the way from the start's cost to the least that may be left
UNBOUNDED = 1e6  # times the size of the costs seen


class Scores:
    """The costs of some episodes over a horizon.

    An episode that ends early at the goal stays there. Any other early ending is a failure, and
    each step that it misses costs the worst that a step can, so that it is never a bargain.
    """

    def __init__(
        self, cost: Cost, episodes: Sequence[Episode], angles: Sequence[int], horizon: int
    ) -> None:
        self.cost, self.horizon, self.actions = cost, horizon, episodes[0].actions.shape[1]
        self.coordinates = Coordinates(episodes[0].observations.shape[1], tuple(angles))
        outcomes = [torch.cat(episode.outcomes(), 1)[:horizon] for episode in episodes]
        self.lengths = [len(each) for each in outcomes]
        steps = torch.arange(horizon)
        self._points = torch.stack([each[steps.clamp(max=len(each) - 1)] for each in outcomes])
        self.steps = self._at(self._points)  # (episodes, horizon), staying where each ended

    @property
    def range(self) -> float:
        """From the lowest to the highest cost of a step so far. It is the cost's own unit."""
        return float(self.steps.max() - self.steps.min()) or float(self.steps.abs().max()) or 1.0

    @cached_property
    def totals(self) -> list[float]:
        """The cost of each episode."""
        return [
            float(self.steps[k, :length].sum()) + self._remainder(k)
            for k, length in enumerate(self.lengths)
        ]

    @cached_property
    def least(self) -> float:
        """The cost of a step at the goal, which no episode need have come near."""
        if math.isfinite(self.cost.bounds[0]):
            return self.cost.bounds[0]
        return float(self._held(self.goal).mean())

    @property
    def unit(self) -> float:
        """From the cost of a step at the goal to the highest so far: what there is to gain."""
        return max(self.range, float(self.steps.max()) - self.least)

    def shortfall(self, total: float) -> float:
        """How far a total is along the way from staying at the goal to the worst episode."""
        floor = self.horizon * self.least
        return (total - floor) / max(max(self.totals) - floor, 1e-9 * self.range)

    def arrived(self, episode: int) -> bool:
        """Whether that episode ended at the goal. Discounting does not pass for progress."""
        steps, last = self.steps[episode], self.lengths[episode] - 1
        end = steps[last] * self._fading[0] / self._fading[last]
        return bool(end - self.least < AT_GOAL * (steps[0] - self.least))

    def aside(self, entry: int, distances: Tensor) -> float:
        """How much more a step costs on average with that entry alone so far (n,) from the goal."""
        goal = self.goal[: -self.actions]
        return self.extra(goal + distances[:, None] * torch.eye(len(goal))[entry])

    def extra(self, observations: Tensor) -> float:
        """The mean cost of staying at observations (..., size), less that at the goal."""
        holding = self.goal[-self.actions :].expand(*observations.shape[:-1], -1)
        return float(self._held(torch.cat([observations, holding], -1)).mean()) - self.least

    def _remainder(self, episode: int) -> float:
        if (length := self.lengths[episode]) == self.horizon:
            return 0.0
        return float((self.steps[episode] if self.arrived(episode) else self._worst)[length:].sum())

    @cached_property
    def _fading(self) -> Tensor:
        """How the size of the cost of a fixed place changes along the horizon: (horizon,)."""
        return self._held(self._points[:, 0]).abs().mean(0).clamp_min(1e-300)

    @cached_property
    def _worst(self) -> Tensor:
        """For each step (horizon,), the cost's own bound. Without one, it is the highest cost of
        any place that was visited or lies on the straight way to the goal."""
        if math.isfinite(most := self.cost.bounds[1]):
            return torch.full_like(self.steps[0], most)
        shares = torch.linspace(0, 1, 50, dtype=torch.float64)[:, None]
        places = torch.cat([self._points[0, 0].lerp(self.goal, shares), *self._points]).unique(
            dim=0
        )
        return torch.stack([self._held(some).amax(0) for some in places.split(256)]).amax(0)

    @cached_property
    def goal(self) -> Tensor:
        """The observation and action of least cost, by descent from places around the data.

        If the cost falls without end, it is the best place that was visited.
        """
        points = self._points.flatten(0, 1)
        best, scale = points[self.steps.argmin()], spread(points)
        reaches = torch.logspace(-1, 3, 256, dtype=torch.float64)[:, None]  # in spreads
        offsets = reaches * sobol_normal(len(reaches), len(best))

        def costs(offsets: Tensor) -> Tensor:
            return self._held(best + scale * offsets.view(-1, len(best))).mean(1)

        start = offsets[costs(offsets).nan_to_num(math.inf).argmin()]
        found = lbfgs(lambda x: costs(x)[0] / self.range, start, 50)
        bounded = abs(found.value * self.range) < UNBOUNDED * self.steps.abs().max()
        return self._near_start(best + scale * found.point if bounded else best)

    def _near_start(self, place: Tensor) -> Tensor:
        """The place, with each entry that the cost is blind to put back where episodes start."""
        level = self._held(place).mean() + 1e-6 * self.range
        for entry in torch.eye(len(place), dtype=torch.bool):
            moved = torch.where(entry, self._points[0, 0], place)
            place = moved if self._held(moved).mean() <= level else place
        return place

    def _held(self, points: Tensor) -> Tensor:
        """The cost (..., horizon) of staying at each of the points (..., observation + action)."""
        return self._at(points[..., None, :].expand(*points.shape[:-1], self.horizon, -1))

    def _at(self, points: Tensor) -> Tensor:
        observations, actions = points.tensor_split([self.coordinates.size], -1)
        rows = torch.cat([self.coordinates.augment(observations), actions], -1)
        return self.cost.at(rows, self.actions)
