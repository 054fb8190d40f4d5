"""The Bellman operator of an MDP, as compiled sweeps over its sparse rows."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy import sparse

from mbrl.arrays import Floats, Ints
from mbrl.compiling import kernel
from mbrl.mdp import MDP, check_mdp


class Bellman(NamedTuple):
    """(T v)(s) = maxₐ r(s, a) + γ Σ P(s′ | s, a) v(s′)"""

    # Unsigned, which spares the compiled loops a test for negative indices.
    offsets: NDArray[np.uint32]
    next_state: NDArray[np.uint32]
    probability: Floats
    rewards: Floats  # (S, A); −∞ for actions that are not allowed
    gamma: float
    ends: bool  # whether any row sums to less than one

    @staticmethod
    def of(mdp: MDP, gamma: float) -> "Bellman":
        matrix = check_mdp(mdp).continuing
        return Bellman(
            np.asarray(matrix.indptr, np.int32).view(np.uint32),
            np.asarray(matrix.indices, np.int32).view(np.uint32),
            matrix.data,
            np.ascontiguousarray(np.where(mdp.allowed, mdp.rewards, -np.inf)),
            float(gamma),
            bool(mdp.ending.any()),
        )

    def apply(self, values: Floats, policy: Ints) -> tuple[Floats, float, float]:
        """T v, and the least and greatest of T v − v. Writes a greedy action to `policy`."""
        result = np.empty_like(values)
        low, high = _sweep_any(self[:5], values, result, policy)
        # The end of an episode is one more state, whose value never changes.
        return (result, min(low, 0.0), max(high, 0.0)) if self.ends else (result, low, high)

    def best_rewards(self) -> Floats:
        """T 0. NumPy's maximum along a short last axis is far slower than this."""
        return functools.reduce(np.maximum, self.rewards.T).copy()

    def apply_in_place(self, order: Ints, values: Floats, policy: Ints) -> float:
        """A Gauss-Seidel sweep for γ < 1, which gives the largest change."""
        return _sweep_in_place(*self[:5], order, values, policy)


class Follower:
    """The operator that always takes a policy's action, for a policy that changes little.

    Each state has room for its longest row, so only the states whose action changed are rewritten.
    """

    def __init__(self, bellman: Bellman) -> None:
        states = len(bellman.rewards)
        offsets = _room(bellman.offsets, states)
        rows = np.empty(offsets[-1], np.uint32), np.empty(offsets[-1]), np.empty((states, 1))
        self.bellman, self.chain = bellman, Bellman(offsets, *rows, bellman.gamma, bellman.ends)
        self.policy = np.full(states, -1)

    def follow(self, policy: Ints) -> Bellman:
        """Valid until the next call."""
        _rewrite(self.bellman[:4], self.chain[:4], self.policy, policy)
        return self.chain

    def equations(self, policy: Ints) -> tuple[sparse.csr_array, Floats]:
        """The policy's transitions (S, S) and rewards (S,)."""
        offsets, next_state, probability, rewards, *_ = self.follow(policy)
        layout = next_state.view(np.int32), offsets.view(np.int32)
        matrix = sparse.csr_array((probability, *layout), shape=2 * policy.shape, copy=True)
        matrix.eliminate_zeros()
        return matrix, rewards[:, 0]


@njit(inline="always")
def _sweep(
    rows: tuple[Any, ...], actions: int, values: Floats, result: Floats, policy: Ints
) -> tuple[float, float]:
    offsets, next_state, probability, rewards, gamma = rows
    low, high = np.inf, -np.inf
    pair = entry = np.uint64(0)
    for state in range(len(values)):
        best, choice = -np.inf, 0
        for action in range(actions):
            pair += np.uint64(1)
            ahead, end = 0.0, offsets[pair]
            while entry < end:
                ahead += probability[entry] * values[next_state[entry]]
                entry += np.uint64(1)
            value = rewards[state, action] + gamma * ahead
            choice = action if value > best else choice
            best = max(best, value)
        result[state] = best
        if actions > 1:
            policy[state] = choice
        low, high = min(low, best - values[state]), max(high, best - values[state])
    return low, high


@kernel(fastmath={"contract"})
def _sweep_any(
    rows: tuple[Any, ...], values: Floats, result: Floats, policy: Ints
) -> tuple[float, float]:
    actions = rows[3].shape[1]
    if actions == 1:  # compiled apart, a policy's sweep is nearly twice as fast
        return _sweep(rows, 1, values, result, policy)
    return _sweep(rows, actions, values, result, policy)


@kernel(fastmath={"contract"}, error_model="numpy")
def _sweep_in_place(
    offsets: Ints,
    next_state: Ints,
    probability: Floats,
    rewards: Floats,
    gamma: float,
    order: Ints,
    values: Floats,
    policy: Ints,
) -> float:
    actions, change = rewards.shape[1], 0.0
    for state in order:
        best, choice = -np.inf, 0
        for action in range(actions):
            pair, ahead, stay = state * actions + action, 0.0, 0.0
            for entry in range(offsets[pair], offsets[pair + 1]):
                if next_state[entry] == state:
                    stay += probability[entry]
                else:
                    ahead += probability[entry] * values[next_state[entry]]
            # The state's own value is on both sides of its equation; solve for it.
            value = (rewards[state, action] + gamma * ahead) * (1 / (1 - gamma * stay))
            choice = action if value > best else choice
            best = max(best, value)
        change = max(change, abs(best - values[state]))
        values[state], policy[state] = best, choice
    return change


@kernel()
def _room(offsets: Ints, states: int) -> NDArray[np.uint32]:
    actions, room = (len(offsets) - 1) // states, np.empty(states + 1, np.uint32)
    room[0] = 0
    for state in range(states):
        longest = 0
        for pair in range(state * actions, (state + 1) * actions):
            longest = max(longest, offsets[pair + 1] - offsets[pair])
        room[state + 1] = room[state] + longest
    return room


@kernel()
def _rewrite(source: tuple[Any, ...], chain: tuple[Any, ...], old: Ints, new: Ints) -> None:
    offsets, next_state, probability, rewards = source
    room, chain_next_state, chain_probability, chain_rewards = chain
    for state in range(len(new)):
        if old[state] == new[state]:
            continue
        old[state], chain_rewards[state, 0] = new[state], rewards[state, new[state]]
        pair = state * rewards.shape[1] + new[state]
        entry = np.uint64(offsets[pair])
        for slot in range(np.uint64(room[state]), np.uint64(room[state + 1])):
            if entry < offsets[pair + 1]:
                chain_next_state[slot] = next_state[entry]
                chain_probability[slot] = probability[entry]
            else:
                chain_next_state[slot], chain_probability[slot] = state, 0.0
            entry += np.uint64(1)
