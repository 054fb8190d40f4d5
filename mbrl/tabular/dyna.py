"""Learning with a model: Dyna-Q, Dyna-Q+ and prioritized sweeping (Sutton and Barto 2018, ch. 8).

Every update moves a value towards the model's expected target. In a deterministic world that is the
textbook's update. Under chance it is free of sampling noise, so the default step size is 1.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple, Unpack

import numpy as np

from mbrl.arrays import Floats, Ints, check_count, check_not_negative
from mbrl.exact.estimated import action_values, fill_unknown
from mbrl.stepping import Step
from mbrl.table import sizes
from mbrl.tabular.agent import DEFAULT_EXPLORATION, GAMMA, Agent, Result, Settings, learn
from mbrl.tabular.exploration import Policy
from mbrl.tabular.model import NONE, Model
from mbrl.tabular.queue import Queue


class Planner(NamedTuple):
    """A model, and backups through it. A pair is the index s·A + a."""

    model: Model
    values: Floats  # maxₐ Q(s, a), for every state that has been seen
    state_of: Ints  # of each pair; a look-up is faster than a division
    steps: int

    @staticmethod
    def empty(env: Any, steps: int) -> "Planner":
        states, actions = sizes(env)
        steps = check_count("planning_steps", steps, least=0)
        state_of = np.repeat(np.arange(states), actions)
        return Planner(Model.empty(states, actions), np.zeros(states), state_of, steps)

    def record(self, agent: Agent, step: Step) -> int:
        pair = step.state * agent.q.shape[1] + step.action
        self.model.record(pair, step)
        self.values[step.state] = agent.best(step.state)
        self.values[step.next_state] = agent.best(step.next_state)
        return pair

    def target(self, agent: Agent, pair: int) -> float:
        return self.model.target(pair, self.values, agent.gamma)

    def move(self, agent: Agent, pair: int, target: float) -> None:
        state = self.state_of[pair]
        agent.move(state, pair - state * agent.q.shape[1], target)
        self.values[state] = agent.best(state)

    def any_known(self, agent: Agent) -> int:
        return self.model.known[agent.random.randrange(self.model.known_pairs())]


class BenefitOfDoubt(NamedTuple):
    """ε-greedy on values raised by 1.5 standard errors, which are zero without chance.

    Otherwise a good action that had early bad luck is tried too seldom to clear its name.
    """

    model: Model
    values: Floats
    gamma: float
    policy: Policy
    hopes: Floats  # (A,) scratch

    def fill(self, values: Floats, state: int, episode: int, out: Floats) -> None:
        for action in range(len(values)):
            error = self.model.standard_error(state * len(values) + action, self.values, self.gamma)
            self.hopes[action] = values[action] + 1.5 * error
        self.policy.fill(self.hopes, state, episode, out)


class DynaQ(NamedTuple):
    planner: Planner

    def update(self, agent: Agent, step: Step) -> None:
        planner = self.planner
        pair = planner.record(agent, step)
        planner.move(agent, pair, planner.target(agent, pair))
        for _ in range(planner.steps):
            pair = planner.any_known(agent)
            planner.move(agent, pair, planner.target(agent, pair))


class DynaQPlus(NamedTuple):
    planner: Planner
    kappa: float
    tried_at: Ints  # of each pair
    now: Ints  # (1,)

    def update(self, agent: Agent, step: Step) -> None:
        planner, actions = self.planner, agent.q.shape[1]
        pair = planner.record(agent, step)
        self.now[0] += 1
        self.tried_at[pair] = self.now[0]
        planner.move(agent, pair, planner.target(agent, pair))
        for _ in range(planner.steps):
            state = planner.state_of[planner.any_known(agent)]
            action = agent.random.randrange(actions)
            while agent.q[state, action] == -np.inf:
                action = agent.random.randrange(actions)
            pair = state * actions + action
            # An action that was never tried is taken to stay put and earn nothing.
            tried = self.tried_at[pair] > 0
            target = planner.target(agent, pair) if tried else agent.gamma * planner.values[state]
            bonus = self.kappa * math.sqrt(self.now[0] - self.tried_at[pair])
            planner.move(agent, pair, target + bonus)


class PrioritizedSweeping(NamedTuple):
    planner: Planner
    queue: Queue
    threshold: float

    def update(self, agent: Agent, step: Step) -> None:
        planner, model = self.planner, self.planner.model
        self.consider(agent, planner.record(agent, step))
        for _ in range(planner.steps):
            if self.queue.size[0] == 0:
                break
            pair = self.queue.pop()
            state = planner.state_of[pair]
            before = planner.values[state]
            planner.move(agent, pair, planner.target(agent, pair))
            # Predecessors see only the state's value, so they have news only if that changed.
            outcome = model.first_into_state[state] if planner.values[state] != before else NONE
            while outcome != NONE:
                self.consider(agent, model.pair[outcome])
                outcome = model.next_into_state[outcome]

    def consider(self, agent: Agent, pair: int) -> None:
        priority = abs(self.planner.target(agent, pair) - agent.q.flat[pair])
        if priority > self.threshold:
            self.queue.push(pair, priority)


def dyna_q(env: Any, *, planning_steps: int = 10, **settings: Unpack[Settings]) -> Result:
    """After each real step, also updates `planning_steps` pairs drawn from those tried so far."""
    return _learn(env, DynaQ(Planner.empty(env, planning_steps)), settings)


def dyna_q_plus(
    env: Any, *, planning_steps: int = 10, kappa: float = 1e-3, **settings: Unpack[Settings]
) -> Result:
    """Dyna-Q that plans with a bonus κ√τ for a pair last tried τ steps ago."""
    planner = Planner.empty(env, planning_steps)
    tried_at, now = np.zeros(len(planner.state_of), dtype=np.int64), np.zeros(1, dtype=np.int64)
    return _learn(
        env, DynaQPlus(planner, check_not_negative("kappa", kappa), tried_at, now), settings
    )


def prioritized_sweeping(
    env: Any, *, planning_steps: int = 10, threshold: float = 1e-9, **settings: Unpack[Settings]
) -> Result:
    """After each real step, updates up to `planning_steps` pairs, the largest errors first."""
    planner = Planner.empty(env, check_count("planning_steps", planning_steps))
    queue = Queue.empty(len(planner.state_of))
    rule = PrioritizedSweeping(planner, queue, check_not_negative("threshold", threshold))
    return _learn(env, rule, settings)


def _learn(env: Any, rule: Any, settings: Settings) -> Result:
    model, values, *_ = rule.planner
    gamma, hopes = float(settings.get("gamma", GAMMA)), np.zeros(sizes(env)[1])
    hopeful = BenefitOfDoubt(model, values, gamma, DEFAULT_EXPLORATION, hopes)
    settings.setdefault("exploration", hopeful)
    settings.setdefault("alpha", 1.0)
    # Bonuses distort the running values, and at γ = 1 a loop keeps an early overestimate for ever.
    if not (rule.planner.steps and (gamma == 1 or isinstance(rule, DynaQPlus))):
        return learn(env, rule, **settings)
    potential = settings.get("potential")
    if callback := settings.get("callback"):
        settings["callback"] = lambda so_far: callback(_solved(so_far, model, gamma, potential))
    return _solved(learn(env, rule, **settings), model, gamma, potential)


def _solved(result: Result, model: Model, gamma: float, potential: Any) -> Result:
    """The result with the model's optimal values and policy."""
    continuing, rewards = model.estimate()
    shape = result.q.shape
    if potential is not None:  # the model has seen shaped rewards
        rewards += np.repeat(potential, shape[1]) - gamma * (continuing @ np.asarray(potential))
    q = action_values(continuing, rewards.reshape(shape), model.tries.reshape(shape) > 0, gamma)
    q = fill_unknown(q, np.isfinite(result.q))
    return replace(result, q=q, policy=q.argmax(axis=1))
