"""How an environment's states and actions are numbered in arrays, which count from zero."""

import math
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Discrete, MultiDiscrete, Tuple


class Numbering(NamedTuple):
    """A state is one variable or, if `factored`, several, of which the last varies fastest."""

    first_action: int = 0
    firsts: tuple[int, ...] = ()  # each variable's lowest value
    counts: tuple[int, ...] = ()  # how many values it has
    factored: bool = False

    @staticmethod
    def of(env: Any) -> "Numbering":
        """Of an environment or an MDP."""
        if not isinstance(env, gym.Env):
            if not hasattr(env, "allowed"):
                raise ValueError(f"expected a Gymnasium environment or an MDP, not {env!r}")
            return getattr(env, "numbering", Numbering(0, (0,), (len(env.allowed),)))
        space: Any = env.observation_space
        if isinstance(space, MultiDiscrete) and space.nvec.ndim == 1:
            firsts, counts = space.start.tolist(), space.nvec.tolist()
        else:
            parts: Any = space.spaces if isinstance(space, Tuple) else [space]
            counts = [count("observation", part) for part in parts]
            firsts = [int(part.start) for part in parts]
        factored = not isinstance(space, Discrete)
        return Numbering(first_action(env), tuple(firsts), tuple(counts), factored)

    @property
    def states(self) -> int:
        return math.prod(self.counts)

    @property
    def from_zero(self) -> bool:
        """Whether states and actions are their own indices."""
        return (self.first_action, self.firsts, self.factored) == (0, (0,), False)

    def row(self, state: Any) -> int:
        """The index of a state, as the environment gives it."""
        if not self.factored:
            row = int(state) - self.firsts[0]
            if not 0 <= row < self.counts[0] or row + self.firsts[0] != state:
                raise self._outside(state)
            return row
        row, values = 0, np.ravel(state).tolist()
        if len(values) != len(self.counts):
            raise self._outside(state)
        for value, first, values_taken in zip(values, self.firsts, self.counts, strict=True):
            if value not in range(first, first + values_taken):
                raise self._outside(state)
            row = row * values_taken + int(value) - first
        return row

    def every_state(self) -> list[Any]:
        """In the order of their rows: numbers, or tuples if the state is factored."""
        grid = np.indices(self.counts).reshape(len(self.counts), -1).T + self.firsts
        return list(map(tuple, grid.tolist())) if self.factored else grid[:, 0].tolist()

    def _outside(self, state: Any) -> ValueError:
        ranges = (f"{k} to {k + n - 1}" for k, n in zip(self.firsts, self.counts, strict=True))
        return ValueError(f"{state} is outside the states, which run from {', '.join(ranges)}")


def first_action(env: Any) -> int:
    count("action", env.action_space)
    return int(env.action_space.start)


def count(kind: str, space: gym.Space[Any]) -> int:
    if not isinstance(space, Discrete):
        raise ValueError(
            f"the {kind} space must be Discrete, not {space}; "
            "envs.discrete.Discretize makes one from a Box"
        )
    return int(space.n)
