"""Value iteration over beliefs. A value function is the upper envelope of linear pieces."""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import nnls
from scipy.spatial.distance import cdist

from mbrl.arrays import Floats, Ints, check_count, check_fraction, check_positive, distributions
from mbrl.randomness import Seed
from mbrl.uncertainty.pomdp import POMDP

_WIDEST = 1e7  # ratio of the largest reward to a small one that pruning can resolve


@dataclass(frozen=True)
class ValueFunction:
    vectors: Floats  # (pieces, S): what each of some plans is worth in each state
    actions: Ints  # (pieces,): how each plan begins

    def value(self, belief: ArrayLike) -> float:
        return float(self._scores(belief).max())

    def act(self, belief: ArrayLike) -> int:
        return int(self.actions[self._scores(belief).argmax()])

    def _scores(self, belief: ArrayLike) -> Floats:
        return self.vectors @ distributions("the belief", belief, self.vectors.shape[1:])


def exact_pomdp(
    pomdp: POMDP, horizon: int, gamma: float = 1.0, max_vectors: int = 1000
) -> ValueFunction:
    """The optimal values with `horizon` steps left, by incremental pruning (Cassandra et al. 1997).

    The pieces can multiply very fast; more than `max_vectors` of them is an error.
    """
    gamma, vectors = check_fraction("gamma", gamma), np.zeros((1, len(pomdp.start)))
    paid = abs(pomdp.rewards[pomdp.rewards != 0])
    if len(paid) and paid.max() > _WIDEST * np.quantile(paid, 0.25, method="lower"):
        raise ValueError(
            f"a reward of size {paid.max():g} would drown the others in rounding error when "
            "pieces are pruned; make it smaller, or try point_based_pomdp"
        )

    def cross_sum(first: Floats, second: Floats) -> Floats:
        sums = (first[:, None] + second[_useful(second, max_vectors)]).reshape(-1, first.shape[1])
        return sums[_useful(sums, max_vectors)]

    for _ in range(check_count("horizon", horizon)):
        plans = [
            functools.reduce(cross_sum, by_observation, rewards[None])
            for rewards, by_observation in zip(
                pomdp.rewards.T, gamma * pomdp.project(vectors), strict=True
            )
        ]
        vectors = np.concatenate(plans)
        kept = _useful(vectors, max_vectors)
        vectors = vectors[kept]
    return ValueFunction(vectors, np.repeat(np.arange(len(plans)), list(map(len, plans)))[kept])


def _useful(vectors: Floats, limit: int) -> list[int]:
    """Those that are best at some belief, by Lark's filter."""
    scaled = vectors / (abs(vectors).max() or 1.0)
    # In this order, the first of those that tie at a belief is also best close by.
    left, kept = np.lexsort(vectors.T)[::-1], []
    belief: Floats | None = np.full(vectors.shape[1], 1 / vectors.shape[1])
    while len(left):
        if belief is None:
            left = left[1:]
        else:
            kept.append(left[(scaled[left] @ belief).argmax()])
            left = left[(scaled[left] > scaled[kept[-1]] + 1e-12).any(axis=1)]
        if len(kept) > limit:
            raise ValueError(f"the solution needs over {limit} vectors; try point_based_pomdp")
        belief = _witness(scaled[left[0]], scaled[kept]) if len(left) else None
    return kept


def _witness(vector: Floats, rivals: Floats) -> Floats | None:
    """A belief at which the vector beats every rival.

    There is none if some mixture of the rivals is as good in every state. Otherwise the mixture
    that falls least short does so in proportion to such a belief (Lawson and Hanson 1974, ch. 23).
    The unknowns are the mixture's weights and its surplus in each state.
    """
    states, leads = len(vector), (vector - rivals).T
    system = np.zeros((states + 1, len(rivals) + states))
    system[:-1] = np.hstack([leads, np.eye(states)])
    system[-1, : len(rivals)] = 1.0  # the weights sum to one
    unknowns = nnls(system, np.eye(states + 1)[-1], maxiter=30 * system.shape[1])[0]
    shortfall = (leads @ unknowns[: len(rivals)]).clip(min=0)
    return shortfall / shortfall.sum() if shortfall.max() > 1e-10 else None


def point_based_pomdp(
    pomdp: POMDP, gamma: float, *, beliefs: int = 200, tol: float = 1e-6, seed: Seed = None
) -> ValueFunction:
    """Point-based value iteration (Pineau, Gordon and Thrun 2003), for an endless horizon.

    It backs up at most this many `beliefs`, reachable from the start. The result is a lower bound
    on the optimal values; `tol` limits how much further backups could still raise it there.
    """
    if check_fraction("gamma", gamma) == 1:
        raise ValueError("an endless horizon needs gamma below 1")
    points = _spread(pomdp, check_count("beliefs", beliefs), np.random.default_rng(seed))
    goal = check_positive("tol", tol) * (1 - gamma)
    # To begin with: repeating the action whose worst reward is best.
    worst, rows = pomdp.rewards.min(axis=0), np.arange(len(points))
    vectors = np.full(points.shape, worst.max() / (1 - gamma))
    actions = np.full(len(points), worst.argmax())
    while True:
        ahead = gamma * pomdp.project(np.unique(vectors, axis=0))
        choice = (points @ ahead.swapaxes(2, 3)).argmax(axis=3)  # [a, o, point]
        followed = np.take_along_axis(ahead, choice[..., None], axis=2)
        plans = pomdp.rewards.T[:, None] + followed.sum(axis=1)  # [a, point, s]
        best = (plans * points).sum(axis=2).argmax(axis=0)
        gain = ((plans[best, rows] - vectors) * points).sum(axis=1)
        # Keeping a point's old plan unless the new one is better makes the iteration converge.
        vectors[gain > 0], actions[gain > 0] = plans[best, rows][gain > 0], best[gain > 0]
        if (gain <= np.maximum(goal, 4 * np.spacing((abs(vectors) * points).sum(axis=1)))).all():
            vectors, first = np.unique(vectors, axis=0, return_index=True)
            return ValueFunction(vectors, actions[first])


def _spread(pomdp: POMDP, count: int, generator: np.random.Generator) -> Floats:
    """Each belief in turn adds its successor that is furthest from all so far."""
    points, before = [pomdp.start], 0
    while before < len(points) < count:
        before = len(points)
        for k in generator.permutation(before)[: count - before]:
            predicted = np.einsum("s,sat->at", points[k], pomdp.transitions)
            joint = (predicted[..., None] * pomdp.observations).swapaxes(1, 2)
            joint = joint[joint.sum(axis=2) > 0]
            successors = joint / joint.sum(axis=1, keepdims=True)
            distance = cdist(successors, points, "cityblock").min(axis=1)
            if distance.max() > 1e-9:
                points.append(successors[distance.argmax()])
    return np.array(points)
