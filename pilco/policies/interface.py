"""How an environment takes its actions, and what every kind of policy offers it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import count
from operator import getitem
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pilco.utils.packing import Packed

Controller = Callable[..., ArrayLike]  # from an observation to an action


class Actor(Protocol):
    """What a trial yields: a `Policy`, a `Planner`, or a kind of your own."""

    def episode(self) -> Controller:
        """A controller for one episode, with any clock or memory that it needs.

        Call it at every step of the environment, with the observation as that gives it. It holds
        each action for `repeat` steps by itself, and the action is inside the action space.
        """

    def pack(self) -> Packed:
        """What a run saves. The class method `unpack(plain, groups)` makes the actor again."""


@dataclass(frozen=True)
class Interface:
    repeat: int = 1  # steps of the environment for which an action is held
    shape: tuple[int, ...] = (-1,)  # of an action
    dtype: str = "float64"
    keys: tuple[tuple[str | int, ...], ...] = ()  # the way to each part of a nested observation

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", tuple(self.shape))
        object.__setattr__(self, "keys", tuple(map(tuple, self.keys)))

    @property
    def whole(self) -> bool:
        """Whether actions are whole numbers, such as the levels of a `Discrete` space."""
        return np.dtype(self.dtype).kind != "f"

    def nested(self, observation: Any) -> bool:
        return bool(self.keys) and isinstance(observation, Mapping | tuple)

    def observation(self, observation: Any) -> NDArray[np.float64]:
        """A flat copy. The parts of a nested observation come in the order of its space."""
        if not self.nested(observation):
            return flattened(observation)
        try:
            return np.concatenate([flattened(reduce(getitem, k, observation)) for k in self.keys])
        except LookupError as error:
            raise ValueError(f"the observation has no part {error}") from None

    def action(self, wanted: ArrayLike, low: NDArray[Any], high: NDArray[Any]) -> NDArray[Any]:
        """The nearest action within the limits (actions,), in the environment's own form."""
        numbers = flattened(wanted)
        if len(numbers) != len(low) or not np.isfinite(numbers).all():
            raise ValueError(f"an action must be {len(low)} finite numbers, not {wanted}")
        if self.whole:  # Indexing makes a lone level a scalar.
            return numbers.clip(low, high).round().astype(self.dtype).reshape(self.shape)[()]
        return numbers.clip(low, high).astype(self.dtype).reshape(self.shape)

    def hold(self, decide: Controller, low: ArrayLike, high: ArrayLike) -> Controller:
        """A controller for one episode, which asks `decide` at every `repeat`-th step.

        Its second argument is the target, for a policy that was learned with `targets`.
        """
        steps, action, limits = count(), np.empty(0), (np.asarray(low), np.asarray(high))

        def act(observation: Any, target: ArrayLike = ()) -> NDArray[Any]:
            nonlocal action
            if next(steps) % self.repeat == 0:
                seen = np.concatenate([self.observation(observation), flattened(target)])
                action = self.action(decide(seen), *limits)
            return action.copy()

        return act


def flattened(numbers: ArrayLike) -> NDArray[np.float64]:
    """A flat copy of an observation or an action, in which a masked entry is NaN."""
    if np.ma.isMaskedArray(numbers):
        numbers = np.ma.filled(np.ma.asarray(numbers, np.float64), np.nan)
    return np.array(numbers, np.float64).ravel()
