"""HEXQ (Hengst 2002), which finds a hierarchy in a factored state.

The variable that changes most often makes the lowest level. Each level's regions and exits, and the
ways to those, are worked out from counted transitions, and again as more come in.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Unpack

import numpy as np
from scipy import sparse

from mbrl.arrays import Bools, Floats, Ints, check_count, check_fraction
from mbrl.exact.estimated import action_values, can_reach, fill_unknown
from mbrl.factored.experience import LONGEST_PLAN, Experience, Scout
from mbrl.factored.levels import NO_EXIT, Level, Ways
from mbrl.factored.variables import Decoder, Variables
from mbrl.interaction import Budget, interact
from mbrl.numbering import Numbering
from mbrl.table import allowed_actions
from mbrl.tabular.agent import DEFAULT_EXPLORATION, GAMMA, Result
from mbrl.tabular.exploration import Policy

_EXPLORING = 3  # steps for each state and action, by default
_PLAN_SHARE, _SHORTEST_PLAN = 0.2, 100  # a plan lasts this share of the steps so far


class Region(NamedTuple):
    """A cell is the values of a level's variable and of those below it, in the result's `order`."""

    cells: list[tuple[Any, ...]]
    exits: list[tuple[tuple[Any, ...], int]]  # a cell and an action


@dataclass(frozen=True)
class HexqResult(Result):
    """The columns of `q` are the exits of the state's region in the last of the `levels`."""

    order: tuple[Hashable, ...]  # the variables, from the one that changes most often
    levels: list[list[Region]]  # for each of them but the last


class _Plan(NamedTuple):
    order: list[int]
    ways: list[Ways]
    q: Floats
    policy: Ints
    lost: Bools  # (S,): no way to a goal is known


class _Planner:
    def __init__(self, env: Any, decode: Decoder | None, gamma: float, exploring: int | None):
        self.allowed, self.variables = allowed_actions(env), Variables.of(env, decode)
        self.first_action, self.gamma = (
            Numbering.of(env).first_action,
            check_fraction("gamma", gamma),
        )
        exploring = _EXPLORING * self.allowed.size if exploring is None else exploring
        self.exploring = check_count("exploring_steps", exploring)
        self.seen = Experience.empty()
        self.order: list[int] = []

    def revise(self, scout: Scout, steps: int) -> int:
        self.seen, scout.size[0] = scout.added_to(self.seen), 0
        if steps < self.exploring:
            return min(self.exploring - steps, LONGEST_PLAN)
        plan = self.plan(self.seen)
        self.order = plan.order  # a purposeful policy would change the frequencies
        planned = (np.arange(self.allowed.shape[1]) == plan.policy[:, None]) | plan.lost[:, None]
        untried = self.seen.untried(np.arange(len(planned)), planned.shape[1]) & self.allowed
        scout.follow(np.where(self.allowed, planned, -np.inf), untried & plan.lost[:, None])
        return int(np.clip(_PLAN_SHARE * steps, _SHORTEST_PLAN, LONGEST_PLAN))

    def plan(self, seen: Experience) -> _Plan:
        variables, actions = self.variables, self.allowed.shape[1]
        changes = seen.hits @ (variables.values[seen.state] != variables.values[seen.next_state])
        order = self.order or np.argsort(-changes, kind="stable").tolist()
        ways = [Ways.ground(actions)]
        for height, variable in enumerate(order, 1):
            below = ways[-1].widened(variables.counts[variable], actions)
            cell = variables.codes(order[:height])
            level = Level(below, cell, self.allowed, seen)
            if height < len(order):
                ways.append(level.ways(variables.codes(order[height:]), self.gamma))

        # Q(s, exit) = the reward on the way + the discount on arrival × the exit's own value
        known, rewards, continuing = level.moves()
        discounted = sparse.diags_array(below.discount.ravel()) @ continuing
        q = action_values(discounted, below.reward + below.discount * rewards, known, self.gamma)
        goals = known & seen.goals(rewards, 1 - continuing.sum(axis=1).reshape(known.shape))
        lost = ~can_reach(sparse.diags_array(known.ravel(), dtype=float) @ continuing, goals)
        first = below.first[cell, q[cell].argmax(axis=1)]
        policy = np.where(known[cell].any(axis=1), first, self.allowed.argmax(axis=1))
        offered = (below.exit != NO_EXIT) | (np.arange(q.shape[1]) == 0)
        return _Plan(order, ways[1:], fill_unknown(q, offered)[cell], policy, lost[cell])

    def report(self, scout: Scout, history: dict[str, Any]) -> HexqResult:
        seen = scout.added_to(self.seen)
        order, ways, q, policy, _ = self.plan(seen)
        levels = [self.describe(order[:k], own, seen) for k, own in enumerate(ways, 1)]
        names, updates = tuple(self.variables.names[k] for k in order), history["steps"]
        return HexqResult(
            **history, q=q, policy=policy, updates=updates, order=names, levels=levels
        )

    def describe(self, order: list[int], ways: Ways, seen: Experience) -> list[Region]:
        """The regions, with those of their cells in which it has acted."""
        labels = [self.variables.labels[variable] for variable in order]

        def values(cell: int) -> tuple[Any, ...]:
            indices = np.unravel_index(cell, list(map(len, labels)))
            return tuple(own[index] for own, index in zip(labels, indices, strict=True))

        regions: dict[int, Region] = {}
        for cell in np.unique(self.variables.codes(order)[seen.state]):
            if ways.region[cell] not in regions:
                pairs = ways.exit[cell][ways.exit[cell] != NO_EXIT].tolist()
                exits = (divmod(pair, self.allowed.shape[1]) for pair in pairs)
                named = [(values(at), self.first_action + action) for at, action in exits]
                regions[ways.region[cell]] = Region([], named)
            regions[ways.region[cell]].cells.append(values(cell))
        return list(regions.values())


def hexq(
    env: Any,
    variables: Decoder | None = None,
    *,
    exploring_steps: int | None = None,
    gamma: float = GAMMA,
    exploration: Policy = DEFAULT_EXPLORATION,
    **budget: Unpack[Budget],
) -> HexqResult:
    """Finds the order of the variables, the regions and their exits, and the best use of those.

    `variables` splits a state that is one number. The first `exploring_steps`, by default three for
    each state and action, go to actions not yet tried and are otherwise random.
    """
    planner = _Planner(env, variables, gamma, exploring_steps)
    build = partial(Scout.create, planner.allowed, exploration)
    return interact(env, build, planner.report, revise=planner.revise, **budget)
