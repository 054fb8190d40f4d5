"""What a plan pays at each step: the task's cost, and a little for effort and for motion."""

from dataclasses import dataclass

import numpy as np
import torch

from pilco.costs import Cost
from pilco.prediction.stepper import Array
from pilco.search.trajectories.system import Linearised


@dataclass(frozen=True)
class Price:
    """The small terms make every step's problem convex in the control, and bring to rest the
    motions that the cost cannot see. All are in units of the cost's range."""

    cost: Cost
    unit: float  # the range of a step's cost
    row_scale: Array  # (entries,): how far each entry of a row usually ranges
    motion: Array  # (state,): the weight of half of each entry's squared change
    effort: float  # the weight of half the squared control
    stillness: float = 1.0  # how many times the last step's motion counts

    def __call__(self, changes: Array, controls: Array, rows: Array, first: int = 0) -> Array:
        """The price (..., steps) of steps (..., steps, entries). It is infinite where undefined."""
        with torch.no_grad():
            costs = self.cost.at(torch.from_numpy(rows), controls.shape[-1], first).numpy()
        small = (changes**2 * self._motions(changes)).sum(-1) + self.effort * (controls**2).sum(-1)
        prices = costs / self.unit + small / 2
        return np.where(np.isfinite(prices), prices, np.inf)

    def quadratised(
        self, changes: Array, controls: Array, rows: Array, slopes: Linearised, first: int = 0
    ) -> tuple[Array, Array]:
        """The gradient (..., steps, z, 1) and the Gauss-Newton curvature (..., steps, z, z)."""
        size, actions = changes.shape[-1], controls.shape[-1]
        points, scale = torch.from_numpy(rows), torch.from_numpy(self.row_scale)
        pair = self.cost.quadratised(points, actions, scale, first)
        by_row, bend = (each.nan_to_num(0, 0, 0).numpy() / self.unit for each in pair)
        moving = slopes.states - np.eye(size, size + actions)
        weighted = moving.mT * self._motions(changes)[:, None]
        gradient = slopes.rows.mT @ by_row[..., None] + weighted @ changes[..., None]
        curvature = slopes.rows.mT @ bend @ slopes.rows + weighted @ moving
        gradient[..., size:, 0] += self.effort * controls
        curvature[..., size:, size:] += self.effort * np.eye(actions)
        return gradient, curvature

    def _motions(self, changes: Array) -> Array:
        """(steps, state)"""
        return np.outer(np.append(np.ones(changes.shape[-2] - 1), self.stillness), self.motion)
