"""A dynamic Bayesian network for each action, fitted to experience."""

import functools
from collections.abc import Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from mbrl.arrays import Bools, Floats, Ints, sums_by
from mbrl.factored.dependence import Parents, depends, determines, numbered, parents_of
from mbrl.factored.experience import Experience
from mbrl.factored.variables import Variables

MOST_TRANSITIONS = 20_000_000  # of one action


class Network(NamedTuple):
    """What one action does. Its *effects* are each variable's next value, the end and reward."""

    parents: list[Parents]  # of each effect
    continuing: sparse.csr_array  # (S, S)
    rewards: Floats  # (S,)
    tries: Floats  # (S,): the fewest behind any of the predictions there
    chancy_tries: Floats  # (S,): the same, among effects that have shown chance

    @staticmethod
    def fit(variables: Variables, seen: Experience, given: Mapping[int, Parents]) -> "Network":
        """From the action's transitions. The parents that are not `given` are learned."""
        states, count = variables.values.shape
        if len(seen.state) == 0:
            parents = [given.get(effect, ()) for effect in range(count + 2)]
            return Network(parents, sparse.csr_array((states, states)), *np.zeros((3, states)))
        outcomes = [*variables.values[seen.next_state].T, seen.terminated, seen.reward_classes()]
        before = variables._replace(values=variables.values[seen.state])
        context = functools.cache(lambda parents: numbered(before.codes(parents)))
        parents = [
            given[effect] if effect in given else parents_of(y, seen.hits, context, count, effect)
            for effect, y in enumerate(outcomes)
        ]

        def union(*effects: int) -> Parents:
            return tuple(sorted({parent for effect in effects for parent in parents[effect]}))

        # Effects of one and the same chance, such as a slip, are predicted together.
        linked = np.zeros((count + 1, count + 1), dtype=bool)
        chancy = [k for k in range(count + 1) if not determines(context(parents[k]), outcomes[k])]
        for i, j in combinations(chancy, 2):
            linked[i, j] = depends(outcomes[j], outcomes[i], context(union(i, j)), seen.hits)
        groups, group = connected_components(linked, directed=False)

        # A successor's code is a sum over effects. The end adds more than any state's code.
        sizes = [*variables.counts, 1]
        places = [int(np.prod(sizes[k + 1 :])) for k in range(count)] + [int(np.prod(sizes))]
        factors = []
        for effects in (np.flatnonzero(group == g) for g in range(groups)):
            code = np.sum([places[effect] * outcomes[effect] for effect in effects], axis=0)
            factors.append(_Counts.of(variables.codes(union(*effects)), seen, code))
        paid = _Counts.of(variables.codes(parents[-1]), seen, outcomes[-1])
        earned = np.bincount(paid.row[seen.state], seen.hits * seen.reward, len(paid.totals))

        continuing, possible = _product(factors, variables)
        tries = np.array([factor.totals[factor.row] for factor in [*factors, paid]]) * possible
        chance = [factor.chancy for factor in [*factors, paid]]
        rewards = (earned / paid.totals.clip(min=1))[paid.row]
        fewest = tries[chance].min(axis=0, initial=np.inf)
        return Network(parents, continuing, rewards, tries.min(axis=0), fewest)


class _Counts(NamedTuple):
    row: Ints  # (S,): each state's context
    table: sparse.csr_array  # (contexts, outcomes)
    totals: Floats  # (contexts,)

    @staticmethod
    def of(context: Ints, seen: Experience, outcome: Ints) -> "_Counts":
        shape = context.max() + 1, outcome.max() + 1
        table = sparse.csr_array((seen.hits, (context[seen.state], outcome)), shape)
        return _Counts(context, table, sums_by(context[seen.state], seen.hits, shape[0]))

    @property
    def chancy(self) -> bool:
        return np.diff(self.table.indptr).max() > 1


def _product(factors: list[_Counts], variables: Variables) -> tuple[sparse.csr_array, Bools]:
    """The transitions (S, S) of independent factors, and a mask of the states that they fit."""
    states = len(variables.values)
    source, code, chance = np.arange(states), np.zeros(states, dtype=np.int64), np.ones(states)
    for row, table, totals in factors:
        branches = np.diff(table.indptr)[row[source]]
        if branches.sum() > MOST_TRANSITIONS:
            raise ValueError(f"an action has over {MOST_TRANSITIONS:,} transitions, the limit")
        origin = np.repeat(np.arange(len(source)), branches)
        source, code, chance = source[origin], code[origin], chance[origin]
        within = np.arange(len(source)) - (branches.cumsum() - branches)[origin]
        entry = table.indptr[row[source]] + within
        code, chance = code + table.indices[entry], chance * table.data[entry] / totals[row[source]]
    state_of = np.full(np.prod(variables.counts), -1)
    state_of[variables.codes(range(len(variables.names)))] = np.arange(states)
    arrival = state_of[code % len(state_of)]
    # Some combinations of values may be no state.
    total = np.bincount(source, chance * (arrival >= 0), states)
    kept = (code < len(state_of)) & (arrival >= 0)
    entries = chance[kept] / total[source[kept]], (source[kept], arrival[kept])
    return sparse.csr_array(entries, (states, states)), total > 0
