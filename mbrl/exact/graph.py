"""What follows from which transitions are possible, whatever their probabilities."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from mbrl.arrays import Bools, Floats, Ints
from mbrl.compiling import kernel
from mbrl.mdp import MDP


class Predecessors:
    """For each state, the pairs s·A + a that may lead to it."""

    def __init__(self, mdp: MDP) -> None:
        matrix = mdp.continuing
        pattern = np.ones(matrix.nnz, dtype=bool), matrix.indices, matrix.indptr
        reverse = sparse.csr_array(pattern, shape=matrix.shape).tocsc()
        self.graph = (reverse.indptr, reverse.indices, mdp.actions)

    def search_back(self, score: Floats) -> tuple[Ints, Ints]:
        """Breadth first from the states that score highest, then from the best of those left.

        Gives the states in the order found, and each one's distance from where its search began.
        """
        return _search_back(*self.graph, np.argsort(-score), score)

    def closed_within(self, pairs: Bools) -> Bools:
        """Those of the pairs (S, A) from which the process can keep to such pairs for ever."""
        kept = pairs.copy()
        _prune(*self.graph, kept.ravel(), kept.sum(axis=1))
        return kept


def endless(chain: sparse.csr_array, ending: Floats) -> Bools:
    """The states of a Markov chain that, once entered, are revisited for ever."""
    count, component = connected_components(chain, connection="strong")
    source = np.repeat(component, np.diff(chain.indptr))
    leaks = np.zeros(count, dtype=bool)
    leaks[source[source != component[chain.indices]]] = True
    leaks[component[ending > 0]] = True
    return ~leaks[component]


@kernel()
def _search_back(
    offsets: Ints, pairs: Ints, actions: int, ranked: Ints, score: Floats
) -> tuple[Ints, Ints]:
    order, depth = np.empty(len(score), np.uint32), np.full(len(score), -1)
    found = expanded = 0
    for place, root in enumerate(ranked):
        if depth[root] < 0:
            order[found], depth[root] = root, 0
            found += 1
        if place + 1 < len(ranked) and score[ranked[place + 1]] == score[root]:
            continue
        while expanded < found:
            state = order[expanded]
            expanded += 1
            for entry in range(offsets[state], offsets[state + 1]):
                source = pairs[entry] // actions
                if depth[source] < 0:
                    order[found], depth[source] = source, depth[state] + 1
                    found += 1
    return order, depth


@kernel()
def _prune(offsets: Ints, pairs: Ints, actions: int, kept: Bools, left: Ints) -> None:
    """Drops every pair that may lead to a state with no pair `left`."""
    lost, size = np.empty(len(left), np.int64), 0
    for state in range(len(left)):
        lost[size] = state
        size += left[state] == 0
    while size > 0:
        size -= 1
        state = lost[size]
        for entry in range(offsets[state], offsets[state + 1]):
            pair = pairs[entry]
            if kept[pair]:
                kept[pair] = False
                left[pair // actions] -= 1
                if left[pair // actions] == 0:
                    lost[size] = pair // actions
                    size += 1
