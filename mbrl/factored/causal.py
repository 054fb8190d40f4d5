"""Learns which variables each action's effects depend on, and plans on that model.

What it sees of an effect in one state then holds wherever those variables are the same. Like
factored E³ (Kearns and Koller 1999), it heads for whatever it has seen too little of, or else
exploits.
"""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any, Unpack

import numpy as np
from scipy import sparse

from mbrl.arrays import Bools, Floats, Ints, check_fraction
from mbrl.exact.estimated import action_values, can_reach, fill_unknown
from mbrl.factored.dependence import Parents
from mbrl.factored.experience import LONGEST_PLAN, NOWHERE, Experience, Scout
from mbrl.factored.network import Network
from mbrl.factored.variables import Decoder, Variables
from mbrl.interaction import Budget, interact
from mbrl.numbering import Numbering
from mbrl.table import allowed_actions
from mbrl.tabular.agent import DEFAULT_EXPLORATION, GAMMA, Result
from mbrl.tabular.exploration import Policy

# action -> effect -> causes. An effect is a variable's name, "end" or "reward".
Graph = Mapping[int, Mapping[Hashable, Sequence[Hashable]]]
_OTHER_EFFECTS = ("end", "reward")
# A plan lasts this share of the steps so far, while there is something to explore and after.
_EXPLORING, _EXPLOITING, _SHORTEST_PLAN = 0.05, 0.25, 10
_FEWEST_TRIES = 10  # of an effect that shows chance; it grows as the root of the steps
_THOROUGH = 5  # steps for each state and action, after which all of them are tried


@dataclass(frozen=True)
class CausalResult(Result):
    graph: Graph


class _Model:
    """The networks of all actions together, with rows s·A + a."""

    def __init__(self, networks: list[Network], allowed: Bools) -> None:
        self.parents, matrices, *columns = zip(*networks, strict=True)
        self.rewards, tries, self.chancy_tries = map(np.column_stack, columns)
        self.allowed, self.known = allowed, allowed & (tries > 0)
        by_state = np.arange(allowed.size).reshape(len(networks), -1).T.ravel()
        stacked = sparse.vstack(matrices, format="csr")[by_state]
        self.continuing = sparse.diags_array(self.known.ravel(), dtype=float) @ stacked
        self.ending = 1 - self.continuing.sum(axis=1).reshape(allowed.shape)

    def q(self, gamma: float) -> Floats:
        q = action_values(self.continuing, self.rewards, self.known, gamma)
        return fill_unknown(q, self.allowed)

    def likeliest(self) -> Ints:
        """The successors (S, A)."""
        pair, arrival = (entries := self.continuing.tocoo()).coords
        successor, order = np.full(self.allowed.size, NOWHERE), np.argsort(entries.data)
        successor[pair[order]] = arrival[order]  # the last to be written stays
        return successor.reshape(self.allowed.shape)


class _Planner:
    def __init__(self, env: Any, decode: Decoder | None, graph: Graph, gamma: float) -> None:
        self.allowed, self.variables = allowed_actions(env), Variables.of(env, decode)
        self.gamma, self.seen = check_fraction("gamma", gamma), Experience.empty()
        first = Numbering.of(env).first_action
        self.actions = range(first, first + self.allowed.shape[1])
        self.effects = (*self.variables.names, *_OTHER_EFFECTS)
        if len(set(self.effects)) < len(self.effects):
            raise ValueError("a variable cannot be called 'end' or 'reward'")
        if unknown := [action for action in graph if action not in self.actions]:
            raise ValueError(f"the graph's keys must be actions in {self.actions}, not {unknown}")
        self.given = [self.read(graph.get(action, {})) for action in self.actions]

    def read(self, causes: Mapping[Hashable, Sequence[Hashable]]) -> dict[int, Parents]:
        names = self.variables.names
        for effect, own in causes.items():
            if effect not in self.effects or not set(own) <= set(names):
                raise ValueError(
                    f"the graph has {effect!r}: {own!r}, but the effects are {self.effects}, "
                    f"and the causes must be a list from {names}"
                )
        index = self.effects.index
        return {
            index(effect): tuple(sorted(set(map(index, own)))) for effect, own in causes.items()
        }

    def fit(self, seen: Experience) -> _Model:
        networks = [
            Network.fit(self.variables, seen.where(seen.action == action), parents)
            for action, parents in enumerate(self.given)
        ]
        return _Model(networks, self.allowed)

    def revise(self, scout: Scout, steps: int) -> int:
        if steps == 0:
            return _SHORTEST_PLAN
        self.seen, scout.size[0] = scout.added_to(self.seen), 0
        model = self.fit(self.seen)
        shortfall = max(_FEWEST_TRIES, math.sqrt(steps) / 2) - model.chancy_tries
        wanted = self.allowed & ((shortfall > 0) | self.unexplored(model, steps))
        scout.follow(model.q(self.gamma), wanted * np.ceil(shortfall).clip(min=1))
        scout.successor[:] = model.likeliest()
        exploring = can_reach(model.continuing, wanted)[self.seen.state].any()
        share = _EXPLORING if exploring else _EXPLOITING
        return int(np.clip(share * steps, _SHORTEST_PLAN, LONGEST_PLAN))

    def unexplored(self, model: _Model, steps: int) -> Bools:
        """(S, A): where the model has no prediction, or a cause may be hiding.

        A cause shows only when it is varied. So an action whose graph is being learned is tried
        with all values of each two variables, in every state from which no goal is known, and in
        the end everywhere.
        """

        def untried(chosen: Sequence[int]) -> Bools:
            return self.seen.untried(self.variables.codes(chosen), len(self.actions))

        everything = range(len(self.variables.names))
        lost = ~can_reach(
            model.continuing, model.known & self.seen.goals(model.rewards, model.ending)
        )
        hiding = (lost[:, None] | (steps > _THOROUGH * self.allowed.size)) & untried(everything)
        for chosen in combinations(everything, min(2, len(everything))):
            hiding |= untried(chosen)
        return ~model.known | (hiding & [len(given) < len(self.effects) for given in self.given])

    def report(self, scout: Scout, history: dict[str, Any]) -> CausalResult:
        model = self.fit(scout.added_to(self.seen))
        graph = {
            action: {
                effect: tuple(self.effects[parent] for parent in parents)
                for effect, parents in zip(self.effects, own, strict=True)
            }
            for action, own in zip(self.actions, model.parents, strict=True)
        }
        q, updates = model.q(self.gamma), history["steps"]
        return CausalResult(**history, q=q, policy=q.argmax(axis=1), updates=updates, graph=graph)


def causal_planning(
    env: Any,
    variables: Decoder | None = None,
    *,
    graph: Graph | None = None,
    gamma: float = GAMMA,
    exploration: Policy = DEFAULT_EXPLORATION,
    **budget: Unpack[Budget],
) -> CausalResult:
    """Learns a causal model of a factored state, and gives that model's optimal policy.

    `variables` splits a state that is one number. `graph[action][effect]` lists the causes that you
    know; the rest are learned.
    """
    planner = _Planner(env, variables, graph or {}, gamma)
    build = partial(Scout.create, planner.allowed, exploration)
    return interact(env, build, planner.report, revise=planner.revise, **budget)
