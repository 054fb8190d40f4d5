"""The values of one policy: v = r + γ P v."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, sparse
from scipy.sparse.linalg import splu

from mbrl.arrays import Floats, check_count, check_fraction, check_positive
from mbrl.exact.graph import endless
from mbrl.exact.krylov import estimate, is_deterministic
from mbrl.mdp import MDP, check_mdp

NARROW = 8  # a band this close to the diagonal is solved in the time of a few sweeps


def evaluate(mdp: MDP, policy: ArrayLike | None = None, *, gamma: float) -> Floats:
    """The values of a policy, by solving their linear equations.

    A policy is one action for each state, probabilities (S, A), or None for the uniform one.
    """
    chain = check_mdp(mdp).under(policy)
    gamma = check_fraction("gamma", gamma)
    return solve_chain(chain.continuing, chain.rewards[:, 0], chain.ending[:, 0], gamma)


def evaluate_iteratively(
    mdp: MDP,
    policy: ArrayLike | None = None,
    *,
    gamma: float,
    tol: float = 1e-6,
    max_iterations: int = 1_000_000,
) -> Floats:
    """The values of a policy, to within `tol`, by repeated backups."""
    chain = check_mdp(mdp).under(policy)
    rewards, gamma = chain.rewards[:, 0], check_fraction("gamma", gamma)
    matrix = _discounted(chain.continuing, rewards, chain.ending[:, 0], gamma)
    tol = check_positive("tol", tol)
    values, remaining = np.zeros(mdp.states), np.ones(mdp.states)
    for _ in range(check_count("max_iterations", max_iterations)):
        values, remaining = rewards + matrix @ values, matrix @ remaining
        # After k backups the error is (γP)ᵏ v, so at most ρ (‖values‖ + error), with ρ = ‖(γP)ᵏ‖.
        rho = remaining.max()
        if rho < 1 and rho * abs(values).max() <= tol * (1 - rho):
            return values
    raise ValueError(f"the values are not within {tol} after max_iterations={max_iterations}")


def solve_chain(chain: sparse.csr_array, rewards: Floats, ending: Floats, gamma: float) -> Floats:
    """Solves by whichever method suits the chain, to the rounding error of each state's own terms.

    A factorisation fills in where the chain mixes fast, and that is where Krylov methods are quick.
    """
    matrix, states = _discounted(chain, rewards, ending, gamma), len(rewards)
    width = bandwidth(matrix)
    if width <= NARROW:
        rows = np.repeat(np.arange(states), np.diff(matrix.indptr))
        band = np.zeros((2 * width + 1, states))
        band[width + rows - matrix.indices, matrix.indices] = -matrix.data
        band[width] += 1
        # Pivoting can mix one huge reward into other states' equations.
        banded = partial(linalg.solve_banded, (width, width), band, check_finite=False)
        if (values := _refine(matrix, rewards, banded(rewards), banded)) is not None:
            return values
    # A grid, whose band is about √S wide, does not fill in much.
    suits_krylov = states > 500 and (width**2 > 4 * states or is_deterministic(matrix))
    if suits_krylov and (values := _krylov(matrix, rewards)) is not None:
        return values
    system = sparse.eye_array(states, format="csr") - matrix
    # The system is diagonally dominant, so it needs no pivoting.
    factors = splu(system.tocsc(), diag_pivot_thresh=0.0, relax=1, panel_size=1)
    return factors.solve(rewards)


def _krylov(matrix: sparse.csr_array, rewards: Floats) -> Floats | None:
    if is_deterministic(matrix):
        return estimate(matrix, rewards, 0.0)
    # A random start keeps the method from breaking down on sparse rewards.
    values = abs(rewards).max() * np.random.default_rng(0).random(len(rewards))
    return _refine(matrix, rewards, values, partial(estimate, matrix, share=1e-8))


def _refine(
    matrix: sparse.csr_array,
    rewards: Floats,
    values: Floats,
    solve: Callable[[Floats], Floats | None],
) -> Floats | None:
    """Corrects the values for as long as that gains; None if it stalls short of rounding error."""
    previous, floor = np.inf, least_reward(rewards) + abs(rewards)
    while True:
        residual = rewards + matrix @ values - values
        residual[abs(residual) <= 1e-14 * (floor + matrix @ abs(values))] = 0.0
        size = abs(residual).max()
        if size == 0:
            return values
        if not size < previous / 10 or (change := solve(residual)) is None:
            return None
        values, previous = values + change, size


def least_reward(rewards: Floats) -> float:
    """The size of the smallest that is not zero, which sets how finely values matter."""
    return float(abs(rewards[rewards != 0]).min()) if rewards.any() else 0.0


def bandwidth(transitions: sparse.csr_array, actions: int = 1) -> int:
    """The furthest that one step goes, in state numbers."""
    lengths = np.diff(transitions.indptr[::actions])
    source = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
    return int(abs(source - transitions.indices).max(initial=0))


def _discounted(
    chain: sparse.csr_array, rewards: Floats, ending: Floats, gamma: float
) -> sparse.csr_array:
    """γP. At γ = 1, states that go on for ever must earn nothing, and so count as ends."""
    if gamma < 1:
        return gamma * chain
    stuck = endless(chain, ending)
    if rewards[stuck].any():
        state = np.argmax(stuck & (rewards != 0))
        raise ValueError(
            f"the total reward is unbounded at gamma = 1: state {state} can be revisited for ever, "
            f"earning {rewards[state]:g} each time"
        )
    return sparse.diags_array(~stuck, dtype=float) @ chain
