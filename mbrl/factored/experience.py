"""A compiled learner that follows a plan and logs its steps, for Python to make the next plan."""

from typing import NamedTuple

import numpy as np

from mbrl.arrays import Bools, Floats, Ints
from mbrl.randomness import Random
from mbrl.stepping import NO_ACTION, Step
from mbrl.tabular.agent import Agent
from mbrl.tabular.exploration import Policy

LONGEST_PLAN = 1 << 18  # steps between two plans
NOWHERE = -1
_REWARD_CLASSES = 16


class Experience(NamedTuple):
    """The distinct transitions so far."""

    state: Ints
    action: Ints
    next_state: Ints
    terminated: Ints
    reward: Floats
    hits: Floats

    @staticmethod
    def empty() -> "Experience":
        return Experience(*np.zeros((4, 0), dtype=np.int64), *np.zeros((2, 0)))

    def plus(self, steps: Floats) -> "Experience":
        """With more steps (n, 5), whose columns are the first five fields."""
        rows = np.vstack([np.column_stack(self[:5]), steps])
        order = np.lexsort(rows.T)
        rows, hits = rows[order], np.append(self.hits, np.ones(len(steps)))[order]
        first = np.flatnonzero(np.diff(rows, axis=0, prepend=-1).any(axis=1))
        whole = rows[first, :4].T.astype(np.int64)
        return Experience._make([*whole, rows[first, 4], np.add.reduceat(hits, first)])

    def where(self, chosen: Bools) -> "Experience":
        return Experience._make(column[chosen] for column in self)

    def untried(self, context: Ints, actions: int) -> Bools:
        """(S, A): whether the action was never taken in a state of the same `context` (S,)."""
        tried = np.zeros((context.max() + 1, actions), dtype=bool)
        tried[context[self.state], self.action] = True
        return ~tried[context]

    def reward_classes(self) -> Ints:
        """Numbers the distinct rewards or, if they are many, narrow ranges of them."""
        distinct, index = np.unique(self.reward, return_inverse=True)
        if len(distinct) <= _REWARD_CLASSES:
            return index
        shares = np.linspace(0, 1, _REWARD_CLASSES // 2 + 1)[1:-1]
        cuts = np.append(np.quantile(distinct, shares), distinct[0] + shares * np.ptp(distinct))
        return np.sort(cuts).searchsorted(self.reward)

    def goals(self, rewards: Floats, ending: Floats) -> Bools:
        """Of actions with these rewards and chances of ending, those that are worth heading for."""
        steps_cost = self.reward @ self.hits < 0
        return (rewards > 0) | (steps_cost & (ending > 1e-9))


class Scout(NamedTuple):
    """Goes to the nearest try that is wanted. With none in reach, it acts on the planned values."""

    agent: Agent
    wanted: Ints  # (S, A): further tries
    successor: Ints  # (S, A): where each action is expected to lead, or else NOWHERE
    spent: Bools  # (S,): a search found no wanted try within reach
    first: Ints  # (S,): in a search, the first action on the way to each state found
    found: Ints  # (S,): those states, in order
    log: Floats  # (steps, 5)
    size: Ints  # (1,)

    @staticmethod
    def create(allowed: Bools, behaviour: Policy, random: Random) -> "Scout":
        return Scout(
            Agent.create(allowed, 0.0, 1.0, 1.0, behaviour, random),
            wanted=allowed.astype(np.int64),
            successor=np.full(allowed.shape, NOWHERE),
            spent=np.zeros(len(allowed), dtype=bool),
            first=np.full(len(allowed), NO_ACTION),
            found=np.zeros(len(allowed), dtype=np.int64),
            log=np.zeros((LONGEST_PLAN, 5)),
            size=np.zeros(1, dtype=np.int64),
        )

    def act(self, state: int) -> int:
        action = self.any_wanted(state)
        if action == NO_ACTION and not self.spent[state]:
            action = self.search(state)
        return self.agent.act(state) if action == NO_ACTION else action

    def any_wanted(self, state: int) -> int:
        chosen, candidates = NO_ACTION, 0
        for action in range(self.wanted.shape[1]):
            if self.wanted[state, action] > 0:
                candidates += 1
                chosen = action if self.agent.random.randrange(candidates) == 0 else chosen
        return chosen

    def search(self, origin: int) -> int:
        """Breadth first, for the first action on the way to a wanted try."""
        self.found[0], count, done, chosen = origin, 1, 0, NO_ACTION
        while done < count and chosen == NO_ACTION:
            state = self.found[done]
            done += 1
            for action in range(self.wanted.shape[1]):
                ahead = self.successor[state, action]
                if self.wanted[state, action] > 0:
                    chosen = self.first[state]
                elif ahead != NOWHERE and ahead != origin and self.first[ahead] == NO_ACTION:
                    self.first[ahead] = action if state == origin else self.first[state]
                    self.found[count] = ahead
                    count += 1
        for state in self.found[:count]:
            self.first[state], self.spent[state] = NO_ACTION, chosen == NO_ACTION
        return chosen

    def observe(self, step: Step) -> None:
        self.wanted[step.state, step.action] -= 1
        self.successor[step.state, step.action] = NOWHERE if step.terminated else step.next_state
        row = self.log[self.size[0]]
        row[0], row[1], row[2] = step.state, step.action, step.next_state
        row[3], row[4] = step.terminated, step.reward
        self.size[0] += 1
        if step.last:
            self.agent.end_episode()

    def added_to(self, experience: Experience) -> Experience:
        return experience.plus(self.log[: self.size[0]])

    def follow(self, q: Floats, wanted: Ints | Bools) -> None:
        self.agent.q[:], self.wanted[:], self.spent[:] = q, wanted, False
