"""Monte Carlo tree search and rollout planning, for MDPs and two-player games."""

import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from mbrl.arrays import check_count, check_fraction, check_not_negative
from mbrl.compiling import compile_for, is_part
from mbrl.mdp import MDP
from mbrl.randomness import Seed
from mbrl.search.forest import Forest
from mbrl.search.playouts import LeafParallel, Playout, play_out, policy_of
from mbrl.search.simulators import PlainGame, simulator_of
from mbrl.search.tree import NONE, ROOT, Path, Worker, simulate


@dataclass(frozen=True)
class Decision:
    move: Any  # the most visited
    visits: dict[Any, int]  # for each move, with those kept from earlier searches
    values: dict[Any, float]  # the mean return of each visited move, for the player to move
    simulations: int  # in this search


class UCT:
    """A search from `state` (by default a game's start) that keeps its tree between calls.

    `exploration` is UCB's constant, for returns scaled to the range seen so far. `playout` is
    "light", "heavy", a function (state, moves) -> move, or a policy for an MDP. `rave` is the
    number of visits at which a move's own results count as much as RAVE's; 0 turns RAVE off.

    With several `workers`, "root" gives each a tree, "tree" has them share one, and "leaf" has
    each run `leaf_playouts` playouts from every new node. A simulation stops after `horizon`
    steps. The tree stops growing at `tree_depth` or `max_nodes`.
    """

    def __init__(
        self,
        problem: Any,
        state: Any = None,
        *,
        gamma: float = 1.0,
        exploration: float = 0.7,
        playout: Any = "light",
        rave: float = 0.0,
        workers: int = 1,
        parallel: Literal["root", "tree", "leaf"] = "root",
        leaf_playouts: int = 100,
        horizon: int | None = None,
        tree_depth: int | None = None,
        max_nodes: int = 1 << 23,
        seed: Seed = None,
    ) -> None:
        if parallel not in ("root", "tree", "leaf"):
            raise ValueError(f"parallel must be 'root', 'tree' or 'leaf', not {parallel!r}")
        if state is None and isinstance(problem, MDP):
            raise ValueError("say which state of the MDP to search from")
        gamma, workers = check_fraction("gamma", gamma), check_count("workers", workers)
        if horizon is None:  # until the discount is down to a thousandth
            horizon = math.ceil(7 / (1 - gamma)) if gamma < 0.993 else 1000
        horizon = check_count("horizon", horizon)
        depth = horizon if tree_depth is None else check_count("tree_depth", tree_depth)
        self._problem, self._simulator = problem, simulator_of(problem)
        self._first = problem.numbering.first_action if isinstance(problem, MDP) else 0
        self._move_to(problem.start() if state is None else state)

        policy, generator = policy_of(playout, problem), np.random.default_rng(seed)
        compiled = is_part(self._simulator) and is_part(policy)
        make = partial(Playout.create, self._simulator, policy, gamma, generator)
        playouts: list[Any] = [make(compiled) for _ in range(workers)]
        if parallel == "leaf":  # the threads run the playouts, and the interpreter the tree
            times = check_count("leaf_playouts", leaf_playouts)
            run = compile_for(play_out, playouts[0], self._state, 0, 0) if compiled else play_out
            playouts, compiled = [LeafParallel(make(False), playouts, run, times)], False

        max_nodes = check_count("max_nodes", max_nodes)
        self._forest = forest = Forest(len(playouts), parallel == "tree", compiled, max_nodes)
        # A simulation adds at most one node's moves and one outcome.
        self._growth = self._simulator.width() + 1 if compiled else max_nodes
        self._workers = [
            Worker(
                forest.trees[0],
                part,
                Path._make(forest.column(horizon, kind) for kind in (int, int, int, float)),
                forest.column(3, float),
                check_not_negative("exploration", exploration),
                check_not_negative("rave", rave),
                horizon,
                min(depth, horizon),
            )
            for part in playouts
        ]
        example = self._workers[0], self._state, 0
        self._simulate = compile_for(simulate, *example) if compiled else simulate

    def search(self, simulations: int | None = None, *, seconds: float | None = None) -> Decision:
        """Simulates until the count, over all workers, or the time is used up."""
        if simulations is None and seconds is None:
            raise ValueError("say how long to search, with `simulations` or `seconds`")
        count = 2**62 if simulations is None else check_count("simulations", simulations)
        seconds = math.inf if seconds is None else check_not_negative("seconds", seconds)
        deadline = time.perf_counter() + seconds
        if not self.moves():
            raise ValueError("there is nothing to search: the game or episode is over")
        self._forest.make_room((count // len(self._workers) + 2) * self._growth)
        pairs = zip(self._workers, self._forest.trees, strict=True)
        first, *others = (worker._replace(tree=tree) for worker, tree in pairs)
        # The first simulation expands the root before threads can race to.
        self._simulate(first, self._state, 1)
        shares = [(count - 1 + k) // len(self._workers) for k in range(len(self._workers))]
        stop = threading.Event()
        work = partial(self._work, deadline=deadline, stop=stop)
        if not others:
            return self._decide(1 + work(first, shares[0]))
        with ThreadPoolExecutor(len(others)) as pool:
            try:
                rest = pool.map(work, others, shares[1:])
                return self._decide(1 + work(first, shares[0]) + sum(rest))
            finally:
                stop.set()

    def moves(self) -> list[Any]:
        """The legal moves in `state`."""
        out: dict[int, Any] = {}
        if isinstance(self._problem, MDP) and self._problem.terminal[self._state]:
            return []
        return [self._name(out[k]) for k in range(self._simulator.fill_moves(self._state, out))]

    def advance(self, move: Any, next_state: int | None = None) -> None:
        """Makes a move, by either player, and keeps the part of the tree below it.

        In an MDP, also give the state that the action led to.
        """
        if move not in self.moves():
            raise ValueError(f"move {move!r} is illegal: the legal moves are {self.moves()}")
        if isinstance(self._problem, MDP) == (next_state is None):
            raise ValueError("give `next_state` for an MDP, and only then")
        self._move_to(self._problem.play(self.state, move) if next_state is None else next_state)
        roots, label = [], move - self._first if self._first else move
        for tree in self._forest.distinct():
            node, outcome = tree.find(ROOT, label), self._simulator.outcome(self._state)
            roots.append(tree.find(node, outcome) if outcome else node)
        self._forest.keep_below(roots)

    def _move_to(self, state: Any) -> None:
        if isinstance(self._problem, MDP):
            self._state: Any = self._problem.numbering.row(state)
        else:
            plain = isinstance(self._simulator, PlainGame)
            self._state = self._simulator.enter(state) if plain else state
        self.state = state

    def _name(self, label: Any) -> Any:
        """The move with this label in the tree, where an MDP's actions count from zero."""
        return int(label) + self._first if self._first else label

    def _work(self, worker: Worker, share: int, deadline: float, stop: threading.Event) -> int:
        """Simulates in batches of about a millisecond, between which it looks at the clock."""
        done, batch, now = 0, 1, time.perf_counter()
        while done < share and now < deadline and not stop.is_set():
            batch = min(batch, share - done)
            self._simulate(worker, self._state, batch)
            done += batch
            before, now = now, time.perf_counter()
            batch *= 4 if now - before < 5e-4 else 1
        return done

    def _decide(self, simulations: int) -> Decision:
        visits, totals = dict.fromkeys(self.moves(), 0), dict.fromkeys(self.moves(), 0.0)
        for tree in self._forest.distinct():
            child = tree.first_child[ROOT]
            while child != NONE:
                move = self._name(tree.label[child])
                visits[move] += int(tree.visits[child])
                totals[move] += float(tree.total[child])
                child = tree.sibling[child]
        values = {move: totals[move] / count for move, count in visits.items() if count}
        if not values:
            raise ValueError("max_nodes leaves no room for the first moves")
        best = max(values, key=lambda move: (visits[move], values[move]))
        return Decision(best, visits, values, simulations)


def rollout_plan(
    problem: Any,
    state: Any = None,
    *,
    playouts: int = 100,
    gamma: float = 1.0,
    playout: Any = "light",
    horizon: int | None = None,
    seed: Seed = None,
) -> Decision:
    """The move with the best mean return over this many playouts each."""
    search = UCT(
        problem,
        state,
        gamma=gamma,
        exploration=1e100,  # so large that the moves take turns
        playout=playout,
        horizon=horizon,
        tree_depth=1,
        seed=seed,
    )
    return search.search(check_count("playouts", playouts) * max(1, len(search.moves())))
