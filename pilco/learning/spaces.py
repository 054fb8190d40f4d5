"""A Gymnasium environment's observations and actions as flat vectors."""

from collections.abc import Iterator
from functools import reduce
from operator import getitem
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from numpy.typing import NDArray

from pilco.policies import Interface

Keys = tuple[str | int, ...]


class Spaces:
    """Discrete actions count as ordered levels, between which a policy rounds."""

    def __init__(self, env: gym.Env) -> None:
        actions, observations = env.action_space, env.observation_space
        if not isinstance(observations, Box | Dict | Tuple):
            raise ValueError(
                f"PILCO needs a continuous (Box) observation space, or a Dict or Tuple of them, "
                f"not {observations}"
            )
        self.shapes = dict(_parts(observations))
        self.size = sum(int(np.prod(shape)) for shape in self.shapes.values())
        self.low, self.high = (np.ravel(each).astype(float) for each in _limits(actions))
        keys = () if isinstance(observations, Box) else tuple(self.shapes)
        self.interface = Interface(1, actions.shape or (), np.dtype(actions.dtype).name, keys)

    def action(self, wanted: Any) -> NDArray[Any]:
        return self.interface.action(wanted, self.low, self.high)

    def observed(self, observation: Any, when: str) -> NDArray[np.float64]:
        """A flat copy of an observation that is whole and finite."""
        values = self.interface.observation(observation)
        for keys, expected in self.shapes.items():
            if (shape := np.shape(reduce(getitem, keys, observation))) != expected:
                part = "".join(f"[{key!r}]" for key in keys)
                raise ValueError(f"the observation{part} {when} has shape {shape}, not {expected}")
        if not np.isfinite(values).all():
            raise ValueError(f"the observation {when} is not finite: {observation}")
        return values


def _limits(space: gym.Space) -> tuple[Any, Any]:
    match space:
        case Box():
            return space.low, space.high
        case Discrete():
            return space.start, space.start + space.n - 1
        case MultiDiscrete():
            return space.start, space.start + space.nvec - 1
    raise ValueError(f"PILCO needs Box actions, or Discrete ones in order of size, not {space}")


def _parts(space: gym.Space, keys: Keys = ()) -> Iterator[tuple[Keys, tuple[int, ...]]]:
    """The shape of each array in an observation, with the way to it."""
    if isinstance(space, Dict | Tuple):
        for key, part in space.items() if isinstance(space, Dict) else enumerate(space):
            yield from _parts(part, (*keys, key))
    elif isinstance(space, Box | Discrete | MultiBinary | MultiDiscrete):
        yield keys, space.shape or ()
    else:
        raise ValueError(f"PILCO needs an observation that is made of numbers, not {space}")
