"""Finite Markov decision and reward processes."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from mbrl.arrays import Bools, Floats, check_count, distributions, policy_matrix, state_mask
from mbrl.numbering import Numbering
from mbrl.table import Table, check_table_holds, read_table


class MDP:
    """A finite Markov decision process with S states and A actions.

    `transitions` is sparse or dense (S·A, S), with row s·A + a for action a in state s, or dense
    (S, A, S). `rewards` (S, A) holds expected rewards. `allowed` (S, A) masks actions, whose rows
    and rewards are then ignored. `terminal` lists or masks the states that are worth nothing and
    end the episode. `start` (S,) is uniform over the other states by default.
    """

    continuing: sparse.csr_array  # (S·A, S): the transitions after which the episode goes on
    ending: Floats  # (S, A): the probability that it does not
    rewards: Floats  # (S, A)
    allowed: Bools  # (S, A)
    terminal: Bools  # (S,)
    start: Floats  # (S,)
    numbering: Numbering  # of the environment that it was read from

    def __init__(
        self,
        transitions: Any,
        rewards: ArrayLike,
        *,
        allowed: ArrayLike | None = None,
        terminal: ArrayLike = (),
        start: ArrayLike | None = None,
    ) -> None:
        rewards = np.asarray(rewards, dtype=float)
        if rewards.ndim != 2 or rewards.size == 0:
            raise ValueError(f"rewards must have shape (states, actions), not {rewards.shape}")
        states, actions = rewards.shape
        if not sparse.issparse(transitions):
            transitions = np.asarray(transitions, dtype=float)
            if transitions.shape == (states, actions, states):
                transitions = transitions.reshape(-1, states)
        if transitions.shape != (rewards.size, states):
            raise ValueError(
                f"transitions must have shape {(rewards.size, states)} for rewards of shape "
                f"{rewards.shape}, not {transitions.shape}"
            )
        matrix = sparse.csr_array(transitions, dtype=float)
        mask = np.ones(rewards.shape, bool) if allowed is None else np.array(allowed, dtype=bool)
        if mask.shape != rewards.shape:
            raise ValueError(f"allowed must have shape {rewards.shape}, not {mask.shape}")
        ends = state_mask("terminal", terminal, states)
        if start is None:
            start = ~ends / max(1, (~ends).sum())
        mask[ends] = False
        matrix = _keep_rows(matrix, mask.ravel())
        reward = np.repeat(rewards.ravel(), np.diff(matrix.indptr))
        start = distributions("start", start, (states,))
        table = Table(
            matrix.indptr, matrix.data, matrix.indices, reward, ends[matrix.indices], mask, start
        )
        self._read(table.check(ends), ends)
        self.rewards = np.where(mask, rewards, 0.0)  # as given, not summed back from the outcomes

    @classmethod
    def from_gymnasium(cls, env: Any) -> "MDP":
        """The process in `env.unwrapped.P`, with no time limit; refused if steps may differ."""
        table = read_table(env)
        check_table_holds(env)
        mdp = cls.from_table(table, table.terminal())
        mdp.numbering = Numbering.of(env.unwrapped)
        return mdp

    @classmethod
    def from_table(cls, table: Table, terminal: Bools) -> "MDP":
        mdp = cls.__new__(cls)
        mdp._read(table, terminal)
        return mdp

    def _read(self, table: Table, terminal: Bools) -> None:
        """Terminal states get self-loops that earn nothing and end the episode."""
        self.terminal, self.start = terminal, table.start
        self.numbering = Numbering.of(table)
        self.allowed = table.allowed | ~table.allowed.any(axis=1, keepdims=True)
        live, shape = table.allowed & ~terminal[:, None], (table.allowed.size, len(terminal))
        # Rows that are a rounding error from one are made exact, or γ near 1 would magnify it.
        scale = np.divide(1, table.per_pair(table.probability), np.zeros(live.shape), where=live)
        self.rewards = table.per_pair(table.probability * table.reward) * scale
        probability = np.repeat(scale, np.diff(table.offsets))
        probability *= table.probability

        last = np.flatnonzero(table.terminated & (probability > 0))
        loops = np.flatnonzero(self.allowed & ~live)
        pairs = np.append(table.offsets.searchsorted(last, side="right") - 1, loops)
        arrivals = np.append(table.next_state[last], loops // live.shape[1])
        chances = np.append(probability[last], np.ones(len(loops)))
        self._ended = sparse.coo_array((chances, (pairs, arrivals)), shape=shape)
        self.ending = self._ended.sum(axis=1).reshape(live.shape)

        probability[last] = 0.0
        layout = table.next_state.astype(np.int32), table.offsets.astype(np.int32)
        self.continuing = sparse.csr_array((probability, *layout), shape=shape)
        self.continuing.sum_duplicates()
        self.continuing.eliminate_zeros()

    @property
    def transitions(self) -> sparse.csr_array:
        """(S·A, S), whether or not the episode goes on."""
        return self.continuing + self._ended

    @property
    def states(self) -> int:
        return self.rewards.shape[0]

    @property
    def actions(self) -> int:
        return self.rewards.shape[1]

    def action_values(self, values: Floats, gamma: float) -> Floats:
        """r + γ P v, of shape (S, A), and −∞ for actions that are not allowed."""
        ahead = (self.continuing @ values).reshape(self.rewards.shape)
        return np.where(self.allowed, self.rewards + gamma * ahead, -np.inf)

    def under(self, policy: ArrayLike | None = None) -> "MDP":
        """The reward process that a policy makes of this one: an MDP with a single action.

        A policy is one action for each state, probabilities (S, A), or None for the uniform one.
        """
        weights = policy_matrix("policy", policy, self.allowed)
        state, action = np.nonzero(weights)
        mix = sparse.csr_array(
            (weights[state, action], (state, state * self.actions + action)),
            shape=(self.states, weights.size),
        )
        chain = MDP.__new__(MDP)
        chain.terminal, chain.start = self.terminal, self.start
        chain.numbering = self.numbering._replace(first_action=0)
        chain.allowed = np.ones((self.states, 1), dtype=bool)
        chain.continuing, chain._ended = mix @ self.continuing, mix @ self._ended
        chain.rewards = (weights * self.rewards).sum(axis=1, keepdims=True)
        chain.ending = (weights * self.ending).sum(axis=1, keepdims=True)
        return chain

    def distribution(self, steps: int, policy: ArrayLike | None = None) -> Floats:
        """Where the process is this many steps after its start. An ended episode stays put."""
        chain = self.under(policy)
        going, ended = self.start, np.zeros(self.states)
        for _ in range(check_count("steps", steps, least=0)):
            going, ended = going @ chain.continuing, ended + going @ chain._ended
        return going + ended

    def table(self) -> Table:
        """The outcomes, for sampling. Each one pays its pair's expected reward."""
        both = sparse.hstack([self.continuing, self._ended], format="csr")
        return Table(
            both.indptr.astype(np.int64),
            both.data,
            (both.indices % self.states).astype(np.int32),
            np.repeat(self.rewards.ravel(), np.diff(both.indptr)),
            both.indices >= self.states,
            np.ascontiguousarray(self.allowed),
            self.start,
        )


def check_mdp(mdp: MDP) -> MDP:
    if not isinstance(mdp, MDP):
        raise ValueError(f"expected an MDP, such as mbrl.MDP.from_gymnasium(env), not {mdp}")
    return mdp


def reward_process(
    transitions: Any,
    rewards: ArrayLike,
    *,
    terminal: ArrayLike = (),
    start: ArrayLike | None = None,
) -> MDP:
    """A Markov reward process: transitions (S, S) with rows as "from" states, and rewards (S,)."""
    return MDP(transitions, np.reshape(rewards, (-1, 1)), terminal=terminal, start=start)


def _keep_rows(matrix: sparse.csr_array, rows: Bools) -> sparse.csr_array:
    """Empties the other rows, whatever they hold."""
    if rows.all():
        return matrix
    lengths = np.diff(matrix.indptr)
    kept, offsets = np.repeat(rows, lengths), np.append(0, np.cumsum(lengths * rows))
    return sparse.csr_array((matrix.data[kept], matrix.indices[kept], offsets), shape=matrix.shape)
