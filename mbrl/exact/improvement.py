"""What a solver can do between two Bellman backups, and how `solve` chooses."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mbrl.arrays import Floats, Ints
from mbrl.exact.bellman import Bellman, Follower
from mbrl.exact.evaluation import NARROW, bandwidth, solve_chain
from mbrl.exact.graph import Predecessors
from mbrl.exact.krylov import estimate
from mbrl.mdp import MDP


class Backup(NamedTuple):
    values: Floats  # T v
    policy: Ints
    low: float  # min d
    span: float  # max d − min d
    goal: float  # the span at which the values are within the tolerance


def exactly(follower: Follower, backup: Backup) -> Floats:
    return solve_chain(*follower.equations(backup.policy), np.zeros(0), follower.chain.gamma)


def policy_sweeps(follower: Follower, backup: Backup) -> Iterator[tuple[Floats, float]]:
    """The values after each further backup under the policy, and the span of the change."""
    chain, values = follower.follow(backup.policy), backup.values
    unused = np.empty_like(backup.policy)
    while True:
        values, low, high = chain.apply(values, unused)
        yield values, high - low


class Adaptive:
    """Modified policy iteration while that shrinks the span fast; then what suits the rewards.

    When the process mixes fast, the error soon becomes the same in every state, and the stopping
    rule removes it. When it mixes slowly, as in a maze, news of a reward moves one state a sweep.
    Sweeping in place, outwards from the best rewards, carries it all the way at once. But where
    rewards lie everywhere, a policy circles in many small loops, whose values no order of sweeps
    settles quickly. A Krylov method does.
    """

    def __init__(self, mdp: MDP) -> None:
        self.mdp = mdp
        self.span, self.patience = np.inf, 3
        self.order: Ints | None = None
        self.sweeps_left = 0  # before solving the equations becomes the better bet
        self.estimates = 0

    def improve(self, follower: Follower, backup: Backup) -> Floats:
        shrunk, self.span = backup.span / self.span, backup.span
        self.patience -= shrunk > 0.85 * follower.chain.gamma
        if self.patience > 0:
            # Evaluating finely pays only once the policy has nearly settled.
            share = min(0.2, shrunk**2 or 1)
            return self.sweep_together(follower, backup, max(backup.goal, share * backup.span))
        if self.order is None:
            # After many estimates, news must be travelling far after all.
            if self.estimates < 60 and self.circles and not self.narrow:
                return self.solve_roughly(follower, backup)
            self.begin_ordered(follower, backup)
        return self.sweep_in_order(follower, backup)

    @cached_property
    def narrow(self) -> bool:
        return bandwidth(self.mdp.continuing, self.mdp.actions) <= NARROW

    @cached_property
    def circles(self) -> bool:
        """Whether rewards differ from state to state, and are not costs that an end would stop."""
        bellman = Bellman.of(self.mdp, gamma=0.0)
        best = bellman.best_rewards()[~self.mdp.terminal]
        typical = float(np.median(best))
        level = float(np.isclose(best, typical, atol=0).mean())
        return level < 0.5 and (typical > 0 or not bellman.ends)

    def solve_roughly(self, follower: Follower, backup: Backup) -> Floats:
        """Each estimate is finer than the last, which makes the iteration converge."""
        matrix, rewards = follower.equations(backup.policy)
        matrix.data *= follower.chain.gamma
        residual = rewards + matrix @ backup.values - backup.values
        change = estimate(matrix, residual, 0.1 * 0.97**self.estimates)
        self.estimates += 1
        return exactly(follower, backup) if change is None else backup.values + change

    def sweep_together(self, follower: Follower, backup: Backup, goal: float) -> Floats:
        """Sweeps until the span is down to the goal, or shrinks no faster than in-place ones."""
        sweeps, spans = policy_sweeps(follower, backup), []
        slow = min(0.98, follower.chain.gamma**2)
        while True:
            values, span = next(sweeps)
            spans.append(span)
            if span <= goal:
                return values
            if len(spans) > 8 and span > slow**8 * spans[-9]:
                self.patience -= 2
                return values

    def begin_ordered(self, follower: Follower, backup: Backup) -> None:
        """Also lowers the values to a bound, so that sweeps prefer neighbours already updated."""
        bellman = follower.bellman
        gamma, least = bellman.gamma, bellman.best_rewards().min()
        floor = np.full(self.mdp.states, (min(least, 0) if bellman.ends else least) / (1 - gamma))
        score = bellman.apply(floor, np.empty_like(backup.policy))[0]
        self.order, depth = Predecessors(self.mdp).search_back(score)
        self.sweeps_left = 0 if self.narrow or self.estimates else 20 + 3 * depth.max()
        np.maximum(floor, backup.values + gamma / (1 - gamma) * backup.low, out=backup.values)

    def sweep_in_order(self, follower: Follower, backup: Backup) -> Floats:
        assert self.order is not None
        follower.bellman.apply_in_place(self.order, backup.values, backup.policy)
        if self.sweeps_left <= 0:
            return (exactly if self.narrow else self.solve_roughly)(follower, backup)
        chain, unused = follower.follow(backup.policy), np.empty_like(backup.policy)
        for _ in range(20):
            self.sweeps_left -= 1
            if chain.apply_in_place(self.order, backup.values, unused) <= backup.goal / 4:
                break
        return backup.values
