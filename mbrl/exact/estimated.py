"""Optimal action values of a model that was learned, and so may have gaps and endless loops."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from mbrl.arrays import Bools, Floats
from mbrl.exact.solvers import solve
from mbrl.mdp import MDP

# At γ = 1, a chance of ending at each step keeps totals finite and favours the quicker of two ways.
LEAK = 1e-9


def action_values(
    continuing: sparse.sparray, rewards: Floats, known: Bools, gamma: float
) -> Floats:
    """Q of shape (S, A), with −∞ where an action is not `known`.

    What a row of `continuing` (S·A, S) lacks of one is the chance that the episode ends. A state
    with no known action is worth nothing.
    """
    actions = rewards.shape[1]
    going = sparse.csr_array(continuing * (1 - LEAK if gamma == 1 else 1))
    ending = sparse.csr_array((1 - going.sum(axis=1)).clip(min=0)[:, None])
    transitions = sparse.hstack([going, ending], format="csr")
    transitions.resize(transitions.shape[0] + actions, transitions.shape[1])
    rewards, allowed = np.pad(rewards, [(0, 1), (0, 0)]), np.pad(known, [(0, 1), (0, 0)])
    terminal = ~allowed.any(axis=1)
    mdp = MDP(
        transitions, rewards, allowed=allowed, terminal=terminal, start=terminal / terminal.sum()
    )
    # The finest tolerance that rounding error is sure to leave room for.
    largest = abs(mdp.rewards).max() or 1.0
    tol = 1e-13 * largest / LEAK if gamma == 1 else largest * max(1e-9, 1e-13 / (1 - gamma) ** 2)
    q = mdp.action_values(solve(mdp, gamma, tol).values, gamma)
    return np.where(known, q[:-1], -np.inf)


def fill_unknown(q: Floats, allowed: Bools) -> Floats:
    """Puts allowed actions that have no value just below their state's worst, or else at 0."""
    worst = np.where(np.isfinite(q), q, np.inf).min(axis=1, keepdims=True)
    below = np.where(np.isfinite(worst), np.nextafter(worst, -np.inf), 0.0)
    return np.where(allowed & ~np.isfinite(q), below, q)


def can_reach(continuing: sparse.sparray, goals: Bools) -> Bools:
    """The states (S,) from which one of the `goals` (S, A) may come to be taken."""
    states, actions = goals.shape
    pair, arrival = continuing.nonzero()
    backwards = sparse.csr_array((np.ones(len(pair)), (arrival, pair // actions)), (states, states))
    sources = np.flatnonzero(goals.any(axis=1))
    return np.isfinite(dijkstra(backwards, indices=sources, min_only=True, unweighted=True))
