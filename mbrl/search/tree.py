"""The search tree and one simulation through it (Kocsis and Szepesvári 2006).

The same code runs compiled, on arrays, and in the interpreter, on dictionaries.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from mbrl.randomness import Random
from mbrl.search.ordering import acquire, release

NONE, ROOT = 0, 1

# Most nodes have few visits, and for those a look-up is several times faster than the arithmetic.
_COUNTS = np.arange(1024).clip(min=1)
_ROOT_LOGS, _INVERSE_ROOTS = np.sqrt(np.log(_COUNTS)), 1 / np.sqrt(_COUNTS)


@register_jitable(forceinline=True)
def _root_log(n: int) -> float:
    return _ROOT_LOGS[n] if n < len(_ROOT_LOGS) else math.sqrt(math.log(n))


@register_jitable(forceinline=True)
def _inverse_root(n: int) -> float:
    return _INVERSE_ROOTS[n] if n < len(_INVERSE_ROOTS) else 1 / math.sqrt(n)


class Tree(NamedTuple):
    """Columns indexed by node. A node stands for a move, and is scored for the player who made it.

    Where chance decides what a move leads to, its children are the outcomes seen so far. A new
    node is linked in by `release` and reached by `acquire`, so no thread sees it half written.
    """

    first_child: Any
    sibling: Any
    label: Any  # the move, or the outcome
    visits: Any
    total: Any
    # RAVE's statistics, from simulations that made the move here or at any later turn
    later_visits: Any
    later_total: Any
    free: Any  # the next unused node, and the end of those that this worker may use

    def add(self, label: Any, sibling: int) -> int:
        node = self.free[0]
        self.free[0] += 1
        self.label[node], self.sibling[node], self.first_child[node] = label, sibling, NONE
        self.visits[node] = self.later_visits[node] = 0
        self.total[node] = self.later_total[node] = 0.0
        return node

    def expand(self, node: int, moves: Any, count: int, random: Random) -> None:
        """Adds the moves in random order, if there is room. Other threads see all or none."""
        if self.free[0] + count <= self.free[1]:
            child = NONE
            for left in range(count, 0, -1):
                k = random.randrange(left)
                child = self.add(moves[k], child)
                moves[k] = moves[left - 1]
            release(self.first_child, node, child)

    def find(self, node: int, label: Any) -> int:
        child = acquire(self.first_child, node)
        while child != NONE and self.label[child] != label:
            child = self.sibling[child]
        return child

    def outcome(self, node: int, label: int) -> int:
        """The child for this outcome, which is added if it is new and there is room."""
        child = self.find(node, label)
        if child == NONE and self.free[0] < self.free[1]:
            child = self.add(label, acquire(self.first_child, node))
            release(self.first_child, node, child)
        return child

    def select(self, node: int, exploration: float, rave: float) -> int:
        """An unvisited child, or else the one with the highest mean + c √(ln N / n)."""
        child = chosen = acquire(self.first_child, node)
        reach = exploration * _root_log(self.visits[node])
        best = -math.inf
        while child != NONE:
            visits = self.visits[child]
            if visits == 0:
                return child
            doubt = _inverse_root(visits)
            mean = self.total[child] * doubt * doubt
            if rave > 0 and self.later_visits[child] > 0:
                trust = math.sqrt(rave / (3 * visits + rave))  # Gelly and Silver 2007
                mean += trust * (self.later_total[child] / self.later_visits[child] - mean)
            score = mean + reach * doubt
            chosen = child if score > best else chosen
            best = max(best, score)
            child = self.sibling[child]
        return chosen

    def credit_later_moves(
        self, node: int, player: int, played: Any, simulation: int, gain: float
    ) -> None:
        child = acquire(self.first_child, node)
        while child != NONE:
            if played[player, self.label[child]] == simulation:
                self.later_visits[child] += 1
                self.later_total[child] += gain
            child = self.sibling[child]


def copy_subtree(old: Tree, root: int, new: Tree) -> None:
    """Breadth first. Until a new node's turn comes, its `first_child` names its original."""
    node = new.add(old.label[root], NONE)
    new.first_child[node] = root
    while node < new.free[0]:
        original = new.first_child[node]
        new.visits[node], new.total[node] = old.visits[original], old.total[original]
        new.later_visits[node] = old.later_visits[original]
        new.later_total[node] = old.later_total[original]
        child, copy = old.first_child[original], NONE
        while child != NONE:
            copy = new.add(old.label[child], copy)
            new.first_child[copy] = child
            child = old.sibling[child]
        new.first_child[node] = copy
        node += 1


class Path(NamedTuple):
    """The steps of the current simulation inside the tree, indexed by depth."""

    parent: Any
    child: Any
    player: Any
    reward: Any


class Worker(NamedTuple):
    """All that one thread needs. Threads that share a tree take no locks (Enzenberger and Müller
    2010): a rare lost count does less harm than waiting."""

    tree: Tree
    playout: Any
    path: Path
    tally: Any  # the simulations so far, and the least and greatest return in them
    exploration: float
    rave: float
    horizon: int
    tree_depth: int

    def simulate(self, state: Any) -> None:
        self.tally[0] += 1
        simulation, low, high = int(self.tally[0]), self.tally[1], self.tally[2]
        depth, state = self.descend(state, low, high)
        gain = self.playout.run(state, self.horizon - depth, simulation)
        tree, path, played = self.tree, self.path, self.playout.played
        for k in range(depth - 1, -1, -1):
            gain = path.reward[k] + self.playout.gamma * gain
            self.tally[1], self.tally[2] = min(self.tally[1], gain), max(self.tally[2], gain)
            player, child = path.player[k], path.child[k]
            tree.total[child] += high - gain if player else gain - low
            if self.rave > 0:
                played[player, tree.label[child]] = simulation
                own = -gain if player else gain
                tree.credit_later_moves(path.parent[k], player, played, simulation, own)

    def descend(self, state: Any, low: float, high: float) -> tuple[int, Any]:
        """Selects down to a new node. Each move counts as a loss until its result is in, which
        sends other threads elsewhere."""
        tree, path, playout = self.tree, self.path, self.playout
        simulator = playout.simulator
        exploration = self.exploration * (high - low if high > low else 1.0)
        node, depth = ROOT, 0
        tree.visits[ROOT] += 1
        while depth < self.tree_depth:
            if acquire(tree.first_child, node) == NONE:
                count = simulator.fill_moves(state, playout.moves)
                tree.expand(node, playout.moves, count, playout.random)
                if acquire(tree.first_child, node) == NONE:
                    break
            child, player = tree.select(node, exploration, self.rave), simulator.player(state)
            tree.visits[child] += 1
            tree.total[child] += -high if player else low
            path.parent[depth], path.child[depth], path.player[depth] = node, child, player
            state, path.reward[depth] = simulator.step(state, tree.label[child], playout.random)
            node, depth = child, depth + 1
            if simulator.outcome(state):
                node = tree.outcome(child, simulator.outcome(state))
                tree.visits[node] += 1
            if node == NONE or tree.visits[node] <= 1:
                break
        return depth, state


def simulate(worker: Worker, state: Any, times: int) -> None:
    for _ in range(times):
        worker.simulate(state)
