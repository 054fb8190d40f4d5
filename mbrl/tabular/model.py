"""The model of the world that Dyna and prioritized sweeping learn."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from mbrl.arrays import Bools, Floats, Ints, sums_by
from mbrl.stepping import Step

NONE = 0  # ends the lists; no outcome has this index
_PAIRS, _OUTCOMES, _CHANCY = range(3)
_IMPLAUSIBLE = 1e-7


class Model(NamedTuple):
    """Counts what followed each pair s·A + a, and notices when the world has changed.

    Keeping only the latest outcome is wrong under chance, and counting is slow to follow a change.
    So the model predicts the latest outcome for as long as no pair's outcome has switched twice,
    and the counted frequencies from then on. A pair's counts start afresh when its outcome repeats
    more often than they make plausible.
    """

    # For each outcome
    pair: Ints
    next_state: Ints
    terminated: Bools
    hits: Floats
    reward: Floats  # the mean
    next_of_pair: Ints
    next_into_state: Ints
    # For each pair
    first_of_pair: Ints
    tries: Floats
    latest: Ints
    latest_reward: Floats
    streak: Ints  # of the latest outcome
    switched: Bools
    # For each state
    first_into_state: Ints
    # For the whole
    known: Ints  # the pairs that have been tried
    totals: Ints

    @staticmethod
    def empty(states: int, actions: int) -> "Model":
        pairs = states * actions
        # Untouched pages of these arrays take no memory.
        outcomes = 1 + min(2 * pairs * states, max(1 << 24, 8 * pairs))
        i, f, b = np.int64, np.float64, np.bool_
        columns: list[Any] = [np.zeros(outcomes, dtype=kind) for kind in (i, i, b, f, f, i, i)]
        columns += [np.zeros(pairs, dtype=kind) for kind in (i, f, i, f, i, b)]
        columns += [np.zeros(size, dtype=i) for size in (states, pairs, 3)]
        return Model(*columns)

    def known_pairs(self) -> int:
        return self.totals[_PAIRS]

    def record(self, pair: int, step: Step) -> None:
        outcome = self.outcome(pair, step)
        repeated = outcome == self.latest[pair]
        if self.tries[pair] > 0 and not (repeated and step.reward == self.latest_reward[pair]):
            self.totals[_CHANCY] |= self.switched[pair]
            self.switched[pair] = True
        self.streak[pair] = self.streak[pair] + 1 if repeated else 1
        self.latest[pair], self.latest_reward[pair] = outcome, step.reward
        self.tries[pair] += 1
        self.hits[outcome] += 1
        self.reward[outcome] += (step.reward - self.reward[outcome]) / self.hits[outcome]
        if self.hits[outcome] < self.tries[pair] and self.streak_is_implausible(pair):
            self.keep_only_streak(pair)

    def outcome(self, pair: int, step: Step) -> int:
        """The index of the step's outcome, which is added if it is new."""
        outcome = self.first_of_pair[pair]
        if outcome == NONE:
            self.known[self.totals[_PAIRS]] = pair
            self.totals[_PAIRS] += 1
        while outcome != NONE:
            same_state = self.next_state[outcome] == step.next_state
            if same_state and self.terminated[outcome] == step.terminated:
                return outcome
            outcome = self.next_of_pair[outcome]
        outcome = self.totals[_OUTCOMES] + 1
        if outcome == len(self.pair):
            raise ValueError("the model has no room for more distinct transitions")
        self.totals[_OUTCOMES] = outcome
        self.pair[outcome], self.next_state[outcome] = pair, step.next_state
        self.terminated[outcome] = step.terminated
        self.next_of_pair[outcome] = self.first_of_pair[pair]
        self.next_into_state[outcome] = self.first_into_state[step.next_state]
        self.first_of_pair[pair] = self.first_into_state[step.next_state] = outcome
        return outcome

    def streak_is_implausible(self, pair: int) -> bool:
        """By Laplace's rule of succession, and allowing for every try at which it could begin."""
        streak, chance = self.streak[pair], self.tries[pair]
        hits, tries = self.hits[self.latest[pair]] - streak, self.tries[pair] - streak
        for k in range(min(streak, 100)):
            chance *= (hits + k + 1) / (tries + k + 2)
        return chance < _IMPLAUSIBLE

    def keep_only_streak(self, pair: int) -> None:
        outcome = self.first_of_pair[pair]
        while outcome != NONE:
            self.hits[outcome] = 0.0
            outcome = self.next_of_pair[outcome]
        self.hits[self.latest[pair]] = self.tries[pair] = self.streak[pair]

    def target(self, pair: int, values: Floats, gamma: float) -> float:
        """E[r + γ V(s′)] after a known pair."""
        if not self.totals[_CHANCY]:
            return self.latest_reward[pair] + gamma * self.ahead(self.latest[pair], values)
        total, outcome = 0.0, self.first_of_pair[pair]
        while outcome != NONE:
            gain = self.reward[outcome] + gamma * self.ahead(outcome, values)
            total += self.hits[outcome] * gain
            outcome = self.next_of_pair[outcome]
        return total / self.tries[pair]

    def estimate(self) -> tuple[sparse.csr_array, Floats]:
        """The transitions (S·A, S) that go on, and the rewards (S·A,), that `target` uses."""
        pairs, states = len(self.tries), len(self.first_into_state)
        if self.totals[_CHANCY]:
            outcome = np.arange(1, self.totals[_OUTCOMES] + 1)
            pair, reward = self.pair[outcome], self.reward[outcome]
            chance = self.hits[outcome] / self.tries[pair]
        else:
            pair = self.known[: self.known_pairs()]
            outcome, reward, chance = self.latest[pair], self.latest_reward[pair], np.ones(1)
        going = chance * ~self.terminated[outcome], (pair, self.next_state[outcome])
        return sparse.csr_array(going, (pairs, states)), sums_by(pair, chance * reward, pairs)

    def standard_error(self, pair: int, values: Floats, gamma: float) -> float:
        """Of `target`, from not knowing the outcomes' probabilities."""
        if not self.totals[_CHANCY] or self.tries[pair] == 0:
            return 0.0
        total, squares, outcome = 0.0, 0.0, self.first_of_pair[pair]
        while outcome != NONE:
            gain = self.reward[outcome] + gamma * self.ahead(outcome, values)
            total += self.hits[outcome] * gain
            squares += self.hits[outcome] * gain**2
            outcome = self.next_of_pair[outcome]
        return math.sqrt(max(0.0, squares - total**2 / self.tries[pair])) / self.tries[pair]

    def ahead(self, outcome: int, values: Floats) -> float:
        return 0.0 if self.terminated[outcome] else values[self.next_state[outcome]]
