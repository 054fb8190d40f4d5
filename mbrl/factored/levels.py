"""The levels of HEXQ's hierarchy (Hengst 2002), each built from the one below and a variable.

A level's *cell* is the values of its own variable and of those below. An *exit* is a cell and an
action whose result those values cannot predict. A *region* is a set of cells that can all reach one
another without an exit. Going to one of its exits and taking it is an action of the next level.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from mbrl.arrays import Bools, Floats, Ints
from mbrl.exact.estimated import action_values
from mbrl.exact.evaluation import least_reward, solve_chain
from mbrl.factored.dependence import depends, determines, numbered
from mbrl.factored.experience import Experience

NO_EXIT = -1
_HURRY = 1e-3  # the cost of a step on the way to an exit, as a share of the smallest reward


class Ways(NamedTuple):
    """For each cell, the way to each exit of its region: arrays (cells, most exits of a region)."""

    region: Ints  # (cells,)
    exit: Ints  # as cell · A + action, padded with NO_EXIT
    first: Ints  # the action to take now
    cost: Floats  # what the way was chosen to make least
    reward: Floats  # discounted, and without the exit's own
    discount: Floats  # on arrival

    @staticmethod
    def ground(actions: int) -> "Ways":
        """Below the first variable there is one cell, and every action is an exit."""
        every, zeros = np.arange(actions)[None], np.zeros((1, actions))
        return Ways(np.zeros(1, dtype=np.int64), every, every, zeros, zeros, zeros + 1)

    def widened(self, values: int, actions: int) -> "Ways":
        """The same ways, for each of a further variable's values."""
        region, exits, *rest = (np.repeat(column, values, axis=0) for column in self)
        value = np.arange(len(region)) % values
        cell, action = np.divmod(exits, actions)
        exits = np.where(
            exits == NO_EXIT, NO_EXIT, (cell * values + value[:, None]) * actions + action
        )
        return Ways._make([region * values + value, exits, *rest])


class Level:
    """What is known of the lower level's exits, as pairs cell · A + action of this level."""

    def __init__(self, below: Ways, cell: Ints, allowed: Bools, seen: Experience) -> None:
        """`below` is widened to this level's cells, and `cell` (S,) gives each state's."""
        self.below, self.cell, self.allowed = below, cell, allowed
        self.cells, self.actions = len(below.region), allowed.shape[1]
        pair, pairs = cell[seen.state] * self.actions + seen.action, self.cells * self.actions
        relevant = np.isin(pair, below.exit)
        self.seen, self.pair = seen.where(relevant), pair[relevant]
        self.arrival, hits = cell[self.seen.next_state], self.seen.hits
        tries = np.bincount(self.pair, hits, pairs)
        chance = hits / tries[self.pair]
        self.tried, self.rewards = (
            tries > 0,
            np.bincount(self.pair, chance * self.seen.reward, pairs),
        )
        going = chance * (1 - self.seen.terminated), (self.pair, self.arrival)
        self.continuing = sparse.csr_array(going, (pairs, self.cells))

    def moves(self) -> tuple[Bools, Floats, sparse.csr_array]:
        """For each cell and exit below: whether it is known, its reward, and where it leads."""
        below, pair = self.below, self.below.exit.clip(min=0)
        known = self.tried[pair] & (below.exit != NO_EXIT)
        return known, self.rewards[pair], self.continuing[pair.ravel()]

    def unpredictable(self, higher: Ints) -> Bools:
        """The pairs that end, pay, change the `higher` variables (S,), or depend on them."""
        seen, found = self.seen, self.rewards > 0
        found[
            self.pair[(higher[seen.state] != higher[seen.next_state]) | (seen.terminated > 0)]
        ] = True
        state, action = np.nonzero(~self.allowed)
        found[self.cell[state] * self.actions + action] = True
        if len(self.pair):
            outcome = numbered(self.arrival, seen.reward_classes())
            kinds = np.bincount(np.unique([self.pair, outcome], axis=1)[0], minlength=len(found))
            for pair in np.flatnonzero((kinds > 1) & ~found):
                own = self.pair == pair
                state, result = seen.state[own], outcome[own]
                found[pair] = determines(state, result) or depends(
                    result, state, np.zeros_like(state), seen.hits[own]
                )
        return found & self.tried

    def regions(self, exits: Bools) -> Ints:
        """Each cell's region. Pairs that can leave theirs are added to the `exits`."""
        place = self.below.region
        source, arrival = place[self.pair // self.actions], place[self.arrival]
        while True:
            inner = ~exits[self.pair]
            links = np.ones(inner.sum()), (source[inner], arrival[inner])
            graph = sparse.csr_array(links, 2 * (place.max() + 1,))
            component = connected_components(graph, connection="strong")[1].astype(np.int64)
            leaving = inner & (component[source] != component[arrival])
            if not leaving.any():
                return component[place]
            exits[self.pair[leaving]] = True

    def ways(self, higher: Ints, gamma: float) -> Ways:
        """Finds the exits and regions, and solves one small MDP for each exit."""
        below, exits = self.below, self.unpredictable(higher)
        region, listed = self.regions(exits), np.flatnonzero(exits)
        listed = listed[np.argsort(region[listed // self.actions], kind="stable")]
        owner = region[listed // self.actions]
        slot = np.arange(len(listed)) - owner.searchsorted(owner)
        by_region = np.full((region.max() + 1, slot.max(initial=0) + 1), NO_EXIT)
        by_region[owner, slot] = listed
        target = by_region[region]

        # The MDPs are solved as one, whose states are (exit, cell).
        known, rewards, continuing = self.moves()
        inner = known & ~exits[below.exit]
        wanted = target.T[..., None]
        options = ((inner | (below.exit == wanted)) & (wanted != NO_EXIT)).reshape(
            -1, inner.shape[1]
        )
        rewards, slots = rewards * inner, target.shape[1]
        continuing = sparse.diags_array(inner.ravel(), dtype=float) @ continuing
        continuing = sparse.csr_array(
            sparse.kron(sparse.eye_array(slots), continuing, format="csr")
        )
        costs = below.cost + inner * (_HURRY * (least_reward(self.seen.reward) or 1.0) - rewards)
        q = action_values(continuing, -np.tile(costs, (slots, 1)), options, gamma=1.0)

        choice, usable = q.argmax(axis=1), options.any(axis=1)
        at = np.arange(len(q)) % self.cells, choice
        reach = below.discount[at] * usable
        chain = sparse.diags_array(reach) @ continuing[np.arange(len(q)) * q.shape[1] + choice]
        arrives = ~(inner[at] & usable)
        reward, discount = (
            solve_chain(sparse.csr_array(chain), gains, 1.0 * arrives, gamma)
            for gains in (usable * below.reward[at] + reach * rewards[at], reach * arrives)
        )
        columns = below.first[at], np.where(usable, -q.max(axis=1), 0.0), reward, discount
        return Ways._make([region, target, *(column.reshape(slots, -1).T for column in columns)])
