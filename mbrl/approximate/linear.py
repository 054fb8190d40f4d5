"""Functions that are linear in a state's features."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mbrl.approximate.features import Features, active_features
from mbrl.arrays import Floats, Ints
from mbrl.interaction import Diverged, History


class Encoder(NamedTuple):
    """Holds the features of the state that it last looked at."""

    features: Features
    indices: Ints
    values: Floats
    active: Ints  # (1,)

    @staticmethod
    def create(env: Any, features: Features) -> "Encoder":
        shape, size = env.observation_space.shape, features.size()
        if shape is None or math.prod(shape) != features.inputs():
            raise ValueError(
                f"the features take {features.inputs()} inputs, not {env.observation_space}"
            )
        return Encoder(features, np.zeros(size, np.int64), np.zeros(size), np.zeros(1, np.int64))

    def look(self, state: Floats) -> None:
        self.active[0] = self.features.encode(state, self.indices, self.values)

    def dot(self, weights: Floats) -> float:
        total = 0.0
        for k in range(self.active[0]):
            total += weights[self.indices[k]] * self.values[k]
        return total

    def dot_each(self, weights: Floats, out: Floats) -> None:
        for row in range(len(weights)):
            out[row] = self.dot(weights[row])

    def add_to(self, weights: Floats, amount: float) -> None:
        for k in range(self.active[0]):
            weights[self.indices[k]] += amount * self.values[k]

    def step_size(self, alpha: float) -> float:
        """α / ‖x‖², with which α is the share of an error that one update removes.

        Far from every centre ‖x‖ is tiny, and there α is left as it is.
        """
        total = 0.0
        for k in range(self.active[0]):
            total += self.values[k] ** 2
        return alpha / max(total, 1.0)


@dataclass(frozen=True)
class Linear(History):
    """One row of weights for each action, or a single row of state values."""

    features: Features
    weights: Floats

    def __post_init__(self) -> None:
        if not np.isfinite(self.weights).all():
            raise Diverged("the weights diverged; try a smaller alpha")

    def values(self, observation: ArrayLike) -> Floats:
        indices, values = active_features(self.features, observation)
        return self.weights[:, indices] @ values

    def act(self, observation: ArrayLike) -> int:
        """The action whose value, or preference, is highest, as the environment takes it."""
        return self.numbering.first_action + int(self.values(observation).argmax())
