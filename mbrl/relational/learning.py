"""Watkins' Q(λ) over relational states and actions, after Morales' rQ-learning (2003).

A state is described by the relations that hold in it, and an action by those and the conditions
that hold after it. There is one value for each description, however many positions and moves it
fits. Actions that share a description are chosen among at random. Since a description hides
much, a value is best learned from what really follows it, which is what the traces are for.
"""

import random
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Unpack

import gymnasium as gym
import numpy as np

from mbrl.arrays import Floats, Ints
from mbrl.interaction import Budget, History, interact
from mbrl.numbering import Numbering
from mbrl.randomness import Random
from mbrl.relational.descriptions import ILLEGAL, Conditions, Described, Describer, Domain
from mbrl.stepping import Step
from mbrl.tabular.agent import DEFAULT_EXPLORATION, Agent
from mbrl.tabular.eligibility import Eligibility
from mbrl.tabular.exploration import Decay, Policy

_ROWS = 131_071  # of the hash table, a prime; half of them may be used
_OFFERED, _CHOSEN, _USED = range(3)
_ALPHA = Decay(1.0, 0.005, half_life=5.0)


class RelationalQ(NamedTuple):
    """Its states are the keys of the actions. The agent's table has a row for each key."""

    agent: Agent
    eligibility: Eligibility
    keys: Ints  # of each row
    # For the distinct descriptions on offer in the state last looked at
    rows: Ints
    values: Floats
    chances: Floats
    counters: Ints  # how many those are, the row chosen, and the rows in use

    def look(self, state: Ints) -> float:
        """Gives the best value on offer."""
        offered, best = 0, -np.inf
        for key in state:
            if key != ILLEGAL:
                row = self.rows[offered] = self.row(key)
                self.values[offered] = self.agent.q[row, 0]
                first, best = 0, max(best, self.values[offered])
                while self.rows[first] != row:
                    first += 1
                offered += first == offered
        self.counters[_OFFERED] = offered
        return best

    def row(self, key: int) -> int:
        row = key % _ROWS
        while self.keys[row] != key and self.keys[row] != ILLEGAL:
            row = (row + 1) % _ROWS
        self.counters[_USED] += self.keys[row] == ILLEGAL
        self.keys[row] = key
        if 2 * self.counters[_USED] > _ROWS:
            raise ValueError("there are over 65,535 descriptions, the limit; use fewer relations")
        return row

    def act(self, state: Ints) -> int:
        agent, best = self.agent, self.look(state)
        values, chances = (
            self.values[: self.counters[_OFFERED]],
            self.chances[: self.counters[_OFFERED]],
        )
        agent.behaviour.fill(values, 0, agent.episode[0], chances)
        row = self.counters[_CHOSEN] = self.rows[agent.random.draw(chances)]
        if agent.q[row, 0] < best:  # exploring clears the traces
            self.eligibility.traces.apply(agent.q.reshape(_ROWS), 0.0, 0.0)
        chosen = fitting = 0
        for action, key in enumerate(state):
            if key == self.keys[row]:
                fitting += 1
                chosen = action if agent.random.randrange(fitting) == 0 else chosen
        return chosen

    def observe(self, step: Step) -> None:
        ahead = 0.0 if step.terminated else self.look(step.next_state)
        described = Step(self.counters[_CHOSEN], 0, step.reward, 0, step.terminated, step.last)
        self.eligibility.credit(self.agent, described, 0, ahead, 1.0)
        if step.last:
            self.agent.end_episode()


@dataclass(frozen=True)
class RelationalResult(History):
    values: dict[tuple[Conditions, Conditions], float]  # of each before and after that was tried
    by_key: dict[int, float] = field(repr=False)
    describer: Describer = field(repr=False)
    ties: random.Random = field(repr=False)

    def act(self, state: Any) -> int:
        """Any one of the legal actions whose description is best; one never tried comes last."""
        keys = enumerate(self.describer.keys(state).tolist(), self.numbering.first_action)
        values = {action: self.by_key.get(key, -np.inf) for action, key in keys if key != ILLEGAL}
        best = max(values.values())
        return self.ties.choice([action for action, value in values.items() if value == best])

    def transfer(self, env: gym.Env[Any, Any], domain: Domain) -> "RelationalResult":
        """The same values, to act in another world that has the same relations."""
        describer = Describer(env, domain)
        describer.form = self.describer.form
        return replace(self, describer=describer, numbering=Numbering(describer.first))


def relational_q_learning(
    env: gym.Env[Any, Any],
    domain: Domain,
    *,
    gamma: float = 0.9,
    lam: float = 0.8,
    alpha: float | Decay = _ALPHA,
    exploration: Policy = DEFAULT_EXPLORATION,
    **budget: Unpack[Budget],
) -> RelationalResult:
    """Learns one value for each description of an action. The states may be of any space."""
    describer = Describer(env, domain)

    def build(generator: Random) -> RelationalQ:
        return RelationalQ(
            Agent.create(np.ones((_ROWS, 1), bool), 0.0, gamma, alpha, exploration, generator),
            Eligibility.empty(_ROWS, lam, replacing=True),
            keys=np.full(_ROWS, ILLEGAL),
            rows=np.zeros(describer.actions, dtype=np.int64),
            values=np.zeros(describer.actions),
            chances=np.zeros(describer.actions),
            counters=np.zeros(3, dtype=np.int64),
        )

    def report(learner: RelationalQ, history: dict[str, Any]) -> RelationalResult:
        tried = np.flatnonzero(learner.agent.updates)
        by_key = {int(learner.keys[row]): float(learner.agent.q[row, 0]) for row in tried}
        values = {describer.description(key): value for key, value in by_key.items()}
        ties = random.Random(history["steps"])
        return RelationalResult(
            **history, values=values, by_key=by_key, describer=describer, ties=ties
        )

    return interact(Described(env, describer), build, report, read=np.asarray, **budget)
