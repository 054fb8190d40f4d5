"""A model's mean as trajectory optimisation sees it: a batched step, and its derivatives."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pilco.prediction.stepper import Array

NUDGE = 3e-4  # of each entry's scale: large enough for a network that computes in float32
FENCE = 1e3  # in scales from the centre


class Linearised(NamedTuple):
    """Derivatives by z, which is the state followed by the control."""

    states: Array  # (..., state, z): of the next state
    rows: Array  # (..., entries, z): of the row that costs read


@dataclass(frozen=True)
class System:
    """Controls are actions in units of their limits, so they lie within ±1.

    States are fenced in far from `centre`. A model that blows up there then spoils only the end
    of one plan, and never sees an input that is not finite.
    """

    stepper: Callable[[Array, Array], tuple[Array, Array]]
    low: Array  # (actions,)
    high: Array  # (actions,)
    centre: Array  # (state,)
    scale: Array  # (state,): how far each entry usually ranges

    def step(self, states: Array, controls: Array) -> tuple[Array, Array]:
        """The next states (n, state) and their rows (n, entries)."""
        actions = self.low + (controls + 1) * ((self.high - self.low) / 2)
        following, rows = self.stepper(states, actions)
        reach = FENCE * self.scale
        return np.fmin(np.fmax(following, self.centre - reach), self.centre + reach), rows

    def linearised(self, states: Array, controls: Array) -> Linearised:
        """Forward differences at states (..., state), all in one call of the model."""
        size, points = states.shape[-1], np.concatenate([states, controls], -1)
        nudges = NUDGE * np.append(self.scale, np.ones_like(self.low))
        probes = points[..., None, :] + np.vstack([0 * nudges, np.diag(nudges)])
        flat = probes.reshape(-1, len(nudges))
        values = np.hstack(self.step(flat[:, :size], flat[:, size:]))
        values = values.reshape(*probes.shape[:-1], -1)
        slopes = (values[..., 1:, :] - values[..., :1, :]).mT / nudges
        slopes[~np.isfinite(slopes)] = 0
        return Linearised(slopes[..., :size, :], slopes[..., size:, :])
