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
    swing: float = 0.0  # in scales: if not 0, feedback is designed for departures of this size

    def step(self, states: Array, controls: Array) -> tuple[Array, Array]:
        """The next states (n, state) and their rows (n, entries)."""
        actions = self.low + (controls + 1) * ((self.high - self.low) / 2)
        following, rows = self.stepper(states, actions)
        reach = FENCE * self.scale
        return np.fmin(np.fmax(following, self.centre - reach), self.centre + reach), rows

    def for_feedback(self, states: Array, controls: Array) -> Linearised:
        """Central differences over the swing, if there is one.

        At rest, the tangent of dry friction is a huge viscous friction. Feedback that relies on it
        is unstable as soon as the joint slips.
        """
        if not self.swing:
            return self.linearised(states, controls)
        ahead, behind = (self.linearised(states, controls, s * self.swing) for s in (1, -1))
        return Linearised(*((a + b) / 2 for a, b in zip(ahead, behind, strict=True)))

    def linearised(self, states: Array, controls: Array, nudge: float = NUDGE) -> Linearised:
        """Forward differences at states (..., state), all in one call of the model."""
        size, points = states.shape[-1], np.concatenate([states, controls], -1)
        nudges = nudge * np.append(self.scale, np.ones_like(self.low))
        probes = points[..., None, :] + np.vstack([0 * nudges, np.diag(nudges)])
        flat = probes.reshape(-1, len(nudges))
        values = np.hstack(self.step(flat[:, :size], flat[:, size:]))
        values = values.reshape(*probes.shape[:-1], -1)
        slopes = (values[..., 1:, :] - values[..., :1, :]).mT / nudges
        slopes[~np.isfinite(slopes)] = 0
        return Linearised(slopes[..., :size, :], slopes[..., size:, :])
