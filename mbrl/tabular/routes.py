"""Greedy policies that get somewhere.

Without a discount, a step that earns nothing costs nothing, so walking into a wall is worth as much
as walking to the goal. The values alone cannot tell the two apart, but the steps seen can.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from mbrl.arrays import Floats, Ints
from mbrl.stepping import Step

_KEPT = 8  # distinct outcomes of each state and action
_OUTCOME, _HITS = range(2)
_END = -1
# Costs, as shares of a state's value. A step costs less than any real difference in value. A route
# that is not known to end costs more than any walk that does, and less than a plainly worse action.
_STEP, _UNFINISHED = 1e-10, 1e-3


class Routes(NamedTuple):
    """Where each action has led. Nothing is kept if γ < 1, which breaks the ties by itself."""

    seen: Ints  # (S, A, outcomes kept, 2): an outcome and its hits
    pays: Ints  # (S, A): whether the action has earned anything

    @staticmethod
    def empty(shape: tuple[int, ...], gamma: float) -> "Routes":
        shape = shape if gamma == 1 else (0, 0)
        return Routes(np.zeros((*shape, _KEPT, 2), np.int64), np.zeros(shape, np.int8))

    def note(self, step: Step) -> None:
        if len(self.seen) == 0:
            return
        self.pays[step.state, step.action] |= step.reward != 0
        outcome = _END if step.terminated else step.next_state
        for k in range(_KEPT):
            slot = self.seen[step.state, step.action, k]
            if slot[_HITS] == 0 or slot[_OUTCOME] == outcome:
                slot[_OUTCOME] = outcome
                slot[_HITS] += 1
                return

    def policy(self, q: Floats) -> Ints:
        """For values (S, A), the first actions of the routes to an end that give up least value."""
        if len(self.seen) == 0:
            return q.argmax(axis=1)
        states, actions = q.shape
        best, allowed = q.max(axis=1, keepdims=True), np.isfinite(q)
        known = np.where(allowed, q, best)
        loss = (best - known) / np.maximum(abs(best), abs(known)).clip(min=np.finfo(float).tiny)

        state, action, slot = np.nonzero(self.seen[..., _HITS] * allowed[..., None])
        outcome, hits = self.seen[state, action, slot].T
        tries = self.seen[..., _HITS].sum(axis=2)
        # Going on for ever is no failure where it pays, or where nothing is expected.
        open_ended = (tries == 0) | (self.seen[:, :, -1, _HITS] > 0) | (self.pays > 0) | (best <= 0)
        unfinished, taken = np.flatnonzero(open_ended & allowed), np.flatnonzero(allowed)
        # The nodes are the states, the pairs s·A + a, and the end. Edges run backwards.
        end = states + q.size
        edges = [
            (states + taken, taken // actions, loss.flat[taken] + _STEP),
            (
                np.where(outcome == _END, end, outcome),
                states + state * actions + action,
                _STEP * tries[state, action] / hits,
            ),
            (
                np.full(len(unfinished), end + 1),
                states + unfinished,
                np.full(len(unfinished), _STEP),
            ),
            ([end], [end + 1], [_UNFINISHED]),
        ]
        heads, tails, costs = map(np.concatenate, zip(*edges, strict=True))
        graph = sparse.csr_array((costs, (heads, tails)), shape=(end + 2, end + 2))
        pair = dijkstra(graph, indices=end, return_predecessors=True)[1][:states]
        return np.where(pair >= 0, (pair - states) % actions, q.argmax(axis=1))
