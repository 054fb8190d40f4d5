"""Random actions for a first episode that has limits to keep.

This file needs only NumPy, because a rig runs it as the controller of its first trial.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]

GENTLEST, GROWTH = 0.1, 1.15  # the first share of the action's range, and its factor at each step
ROOM = 0.5  # of the way from the start to a limit
CANDIDATES, LOOKAHEAD = 32, 4
FEWEST_STEPS = 6  # from which a response is fitted


def controller(policy: dict[str, Any]) -> Callable[[ArrayLike], Array]:
    """The map from each observation in turn to an action, for one episode."""
    if policy.get("kind") != "excitation":
        raise ValueError(
            "this file runs only a first trial; copy the one that came with the policy"
        )
    rng, size = np.random.default_rng(policy["seed"]), len(policy["observation"])
    excite = GentleExcitation(policy["limits"], policy["low"], policy["high"], rng)

    def act(observation: ArrayLike) -> Array:
        x = np.asarray(observation, float)
        if x.shape != (size,) or not np.isfinite(x).all():
            raise ValueError(f"the policy needs {size} finite numbers, not {observation}")
        (low, high), place = excite.limits, x[excite.entries]
        if not (excite.seen or ((low < place) & (place < high)).all()):
            raise ValueError(f"a trial must begin within the limits, not at {observation}")
        return excite(x)

    return act


class GentleExcitation:
    """Uniform random actions, which begin small and grow while the plant stays far from its limits.

    The response of each limited entry is fitted as the episode goes, as
    Δx(t + 1) = a Δx(t) + b u(t) + c u(t - 1). An action is drawn from those after which a constant
    one could, by that fit, still keep the entry within half of its room.

    Args:
        limits: Each (entry, low, high) of the observation. None leaves a side open.
        low, high: Of the actions.
    """

    def __init__(
        self, limits: Sequence[Any], low: ArrayLike, high: ArrayLike, rng: np.random.Generator
    ) -> None:
        self.entries, self.rng, self.share = [entry for entry, *_ in limits], rng, GENTLEST
        sides = np.array(limits, float).reshape(-1, 3).T[1:]  # (low or high, entries)
        self.limits = np.where(np.isnan(sides), [[-np.inf], [np.inf]], sides)
        low, high = np.asarray(low, float), np.asarray(high, float)
        self.middle, self.reach = (high + low) / 2, (high - low) / 2
        self.seen, self.applied = list[Array](), [0 * self.reach]  # The actions are in [-1, 1].

    def __call__(self, observation: Array) -> Array:
        self.seen.append(observation[self.entries])
        first, then = self.rng.uniform(-1, 1, (2, CANDIDATES, len(self.reach)))
        first, chosen = self.share * first, 0
        if self.entries and len(self.seen) > FEWEST_STEPS:
            if self._used(self.seen[-1]) > ROOM:  # Any action may serve to come back.
                first = first / self.share
            chosen = int(self._furthest(first, then).clip(ROOM).argmin())
        if self._used(self.seen[-1]) < ROOM / 2:
            self.share = min(1.0, GROWTH * self.share)
        self.applied.append(first[chosen])
        return self.middle + self.reach * first[chosen]

    def _used(self, places: Array) -> Array:
        """The largest share of the room that places (..., entries) take up."""
        gaps = (places - self.seen[0])[..., None, :]
        return (gaps / (self.limits - self.seen[0])).max((-2, -1), initial=0)

    def _furthest(self, first: Array, then: Array) -> Array:
        """`_used` at its highest, for one of the actions `first` and then one of `then`."""
        moves, applied = np.diff(self.seen, axis=0), np.array(self.applied)
        fits = np.array([
            np.linalg.lstsq(np.column_stack([move[:-1], applied[2:], applied[1:-1]]), move[1:])[0]
            for move in moves.T
        ])  # fmt: skip
        inertia, (now, late) = fits[:, 0].clip(0, 1), np.split(fits[:, 1:].T, 2)
        place, move, before, action = self.seen[-1], moves[-1], applied[-1], first[:, None]
        furthest = np.zeros((len(first), len(then)))
        for _ in range(LOOKAHEAD):
            move = inertia * move + action @ now + before @ late
            place, before, action = place + move, action, self.share * then[None]
            furthest = np.maximum(furthest, self._used(place))
        return furthest.min(1)
