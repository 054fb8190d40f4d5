"""Optimal values and policies (Puterman 1994, chapter 6).

The methods differ only in what they do between two Bellman backups. All stop by the same rule:
with d = T v − v, the optimal values lie between T v + γ/(1 − γ) min d and T v + γ/(1 − γ) max d.
"""

from collections.abc import Callable
from itertools import islice

import numpy as np

from mbrl.arrays import Floats, check_count, check_fraction, check_positive
from mbrl.exact.bellman import Bellman, Follower
from mbrl.exact.improvement import Adaptive, Backup, exactly, policy_sweeps
from mbrl.exact.solution import Solution
from mbrl.exact.undiscounted import total_reward
from mbrl.mdp import MDP

MAX_ITERATIONS = 100_000


def value_iteration(
    mdp: MDP, gamma: float, tol: float = 1e-6, max_iterations: int = MAX_ITERATIONS
) -> Solution:
    """Backups and nothing else."""
    return _iterate(mdp, gamma, tol, max_iterations, lambda _, backup: backup.values)


def policy_iteration(
    mdp: MDP, gamma: float, tol: float = 1e-6, max_iterations: int = MAX_ITERATIONS
) -> Solution:
    """Evaluates each greedy policy exactly."""
    return _iterate(mdp, gamma, tol, max_iterations, exactly)


def modified_policy_iteration(
    mdp: MDP,
    gamma: float,
    tol: float = 1e-6,
    max_iterations: int = MAX_ITERATIONS,
    sweeps: int = 20,
) -> Solution:
    """Evaluates each greedy policy by at most this many sweeps."""
    check_count("sweeps", sweeps, least=0)

    def improve(follower: Follower, backup: Backup) -> Floats:
        values = backup.values
        for values, span in islice(policy_sweeps(follower, backup), sweeps):
            if span <= backup.goal / 2:
                return values
        return values

    return _iterate(mdp, gamma, tol, max_iterations, improve)


def solve(
    mdp: MDP, gamma: float, tol: float = 1e-6, max_iterations: int = MAX_ITERATIONS
) -> Solution:
    """Values within `tol` of the optimal ones, and a greedy policy, by a method that suits."""
    return _iterate(mdp, gamma, tol, max_iterations, Adaptive(mdp).improve)


def _iterate(
    mdp: MDP,
    gamma: float,
    tol: float,
    max_iterations: int,
    improve: Callable[[Follower, Backup], Floats],
) -> Solution:
    tol, max_iterations = check_positive("tol", tol), check_count("max_iterations", max_iterations)
    if check_fraction("gamma", gamma) == 1:
        return total_reward(mdp, tol, max_iterations)
    bellman, reach = Bellman.of(mdp, gamma), gamma / (1 - gamma)
    follower = Follower(bellman)
    values, policy = bellman.best_rewards(), np.zeros(mdp.states, dtype=np.int64)
    goal = 2 * tol / reach if gamma else np.inf
    for iteration in range(1, max_iterations + 1):
        values, low, high = bellman.apply(values, policy)
        rounding = 4 * np.spacing(max(values.max(), -values.min()))
        if high - low <= max(goal - rounding, 4 * rounding) or iteration == max_iterations:
            break
        values = improve(follower, Backup(values, policy, low, high - low, max(goal, rounding)))
    values += reach * (low + high) / 2
    values[mdp.terminal] = 0.0
    converged = bool(high - low + rounding <= goal)
    return Solution(values, policy, converged, iteration, numbering=mdp.numbering)
