"""Criteria other than the discounted sum: a fixed number of steps, and the reward per step."""

from dataclasses import dataclass

import numpy as np

from mbrl.arrays import check_count, check_fraction, check_positive
from mbrl.exact.bellman import Bellman, Follower
from mbrl.exact.solution import Solution
from mbrl.exact.solvers import MAX_ITERATIONS
from mbrl.mdp import MDP

_TIE = 1e-12  # as a share of a value


def finite_horizon(mdp: MDP, horizon: int, gamma: float = 1.0) -> Solution:
    """Backward induction. Row t of the values (horizon + 1, S) and policy is for time t."""
    bellman = Bellman.of(mdp, check_fraction("gamma", gamma))
    values = np.zeros((check_count("horizon", horizon) + 1, mdp.states))
    policy = np.zeros((horizon, mdp.states), dtype=np.int64)
    for time in reversed(range(horizon)):
        values[time] = bellman.apply(values[time + 1], policy[time])[0]
    return Solution(values, policy, True, horizon, numbering=mdp.numbering)


def receding_horizon(mdp: MDP, horizon: int, gamma: float = 1.0) -> Solution:
    """The stationary policy that always looks this far ahead, and the values that it sees.

    Of actions that tie it takes the one that was best with fewest steps left, since a policy that
    always has time to spare would never arrive.
    """
    bellman = Bellman.of(mdp, check_fraction("gamma", gamma))
    values, policy = np.zeros(mdp.states), np.zeros(mdp.states, dtype=np.int64)
    follower, greedy = Follower(bellman), policy.copy()
    for _ in range(check_count("horizon", horizon)):
        kept = follower.follow(policy).apply(values, greedy)[0]
        values = bellman.apply(values, greedy)[0]
        np.copyto(policy, greedy, where=kept < values - _TIE * abs(values))
    return Solution(values, policy, True, horizon, numbering=mdp.numbering)


@dataclass(frozen=True)
class AverageSolution(Solution):
    """The values are relative to that of state 0."""

    gain: float  # the reward per step


def average_reward(
    mdp: MDP, tol: float = 1e-6, max_iterations: int = MAX_ITERATIONS
) -> AverageSolution:
    """Relative value iteration, with the gain within `tol` (Puterman 1994, section 8.5).

    It converges if the best gain is the same from every state.
    """
    bellman, tol = Bellman.of(mdp, 1.0), check_positive("tol", tol)
    if bellman.ends:
        state = mdp.ending.any(axis=1).argmax()
        raise ValueError(f"average reward needs a process with no end; it can end in state {state}")
    values, policy = np.zeros(mdp.states), np.zeros(mdp.states, dtype=np.int64)
    for iteration in range(1, check_count("max_iterations", max_iterations) + 1):
        backed_up, low, high = bellman.apply(values, policy)
        if high - low <= 2 * tol:
            gain = (low + high) / 2
            return AverageSolution(values, policy, True, iteration, gain, numbering=mdp.numbering)
        change = backed_up - values
        values += (change - change[0]) / 2  # half steps, so that periodic chains settle too
    raise ValueError(
        f"after max_iterations={max_iterations} the gain is {low:g} in state {change.argmin()} and "
        f"{high:g} in state {change.argmax()}; average reward needs one gain for all states"
    )
