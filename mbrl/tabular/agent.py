"""What every tabular rule works on, and `learn`, which runs a rule."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Unpack

import numpy as np
from numpy.typing import ArrayLike

from mbrl.arrays import Bools, Floats, Ints, check_fraction, finite_array
from mbrl.compiling import is_part
from mbrl.interaction import Budget, Diverged, History, interact
from mbrl.randomness import Random
from mbrl.stepping import NO_ACTION, Step
from mbrl.table import allowed_actions
from mbrl.tabular.exploration import Decay, Policy, check_policy, epsilon_greedy, schedule
from mbrl.tabular.routes import Routes


class Agent(NamedTuple):
    """A table of values, and the policy that acts on it."""

    q: Floats  # (S, A); −∞ for actions that are not allowed
    gamma: float
    alpha: Decay
    behaviour: Policy
    random: Random
    updates: Ints  # (S, A): how often each value was updated
    episode: Ints  # (1,): how many episodes have ended
    promised: Ints  # (1,): the next action, once a rule has asked for it
    chances: Floats  # (A,): scratch

    @staticmethod
    def create(
        allowed: Bools,
        initial: ArrayLike,
        gamma: float,
        alpha: float | Decay,
        behaviour: Policy,
        random: Random,
    ) -> "Agent":
        if np.shape(initial) not in ((), allowed.shape):
            raise ValueError(f"initial must have shape {allowed.shape}, not {np.shape(initial)}")
        q = finite_array("initial", np.where(allowed, initial, 0.0), allowed.shape)
        q[~allowed] = -np.inf
        return Agent(
            q,
            check_fraction("gamma", gamma),
            schedule("alpha", alpha),
            check_policy(behaviour),
            random,
            updates=np.zeros(q.shape, dtype=np.int64),
            episode=np.zeros(1, dtype=np.int64),
            promised=np.full(1, NO_ACTION),
            chances=np.zeros(q.shape[1]),
        )

    def consult(self, policy: Policy, state: int) -> None:
        """Puts π(· | state) in `chances`."""
        policy.fill(self.q[state], state, self.episode[0], self.chances)

    def probability(self, policy: Policy, state: int, action: int) -> float:
        """π(action | state)"""
        self.consult(policy, state)
        return self.chances[action]

    def act(self, state: int) -> int:
        action, self.promised[0] = self.promised[0], NO_ACTION
        if action != NO_ACTION:
            return action
        self.consult(self.behaviour, state)
        return self.random.draw(self.chances)

    def next_action(self, step: Step) -> int:
        """The action that will be taken in the next state (or would be, if the episode ends)."""
        self.promised[0] = self.act(step.next_state)
        return self.promised[0]

    def end_episode(self) -> None:
        self.episode[0] += 1
        self.promised[0] = NO_ACTION

    def best(self, state: int) -> float:
        """maxₐ Q(state, a)"""
        best = -np.inf
        for action in range(self.q.shape[1]):
            best = max(best, self.q[state, action])
        return best

    def expected(self, policy: Policy, state: int) -> float:
        """Σₐ π(a | state) Q(state, a)"""
        self.consult(policy, state)
        total = 0.0
        for action in range(len(self.chances)):
            if self.chances[action] > 0:
                total += self.chances[action] * self.q[state, action]
        return total

    def discount(self, step: Step) -> float:
        """What the next state's value counts for: γ, even at a time limit, or 0 at the end."""
        return 0.0 if step.terminated else self.gamma

    def step_size(self, state: int, action: int) -> float:
        """Counts an update of this value, and gives its α."""
        self.updates[state, action] += 1
        return self.alpha.at(self.updates[state, action] - 1)

    def move(self, state: int, action: int, target: float) -> None:
        """Q(s, a) ← Q(s, a) + α (target − Q(s, a))"""
        self.move_weighted(state, action, target, 1.0)

    def move_weighted(self, state: int, action: int, target: float, weight: float) -> None:
        error = target - self.q[state, action]
        self.q[state, action] += self.step_size(state, action) * weight * error


class Rule(Protocol):
    """A part (see `mbrl.compiling`) that changes the agent's values after each step."""

    def update(self, agent: Agent, step: Step) -> None: ...


class RuleLearner(NamedTuple):
    agent: Agent
    rule: Rule
    potential: Floats
    routes: Routes

    def act(self, state: int) -> int:
        return self.agent.act(state)

    def observe(self, step: Step) -> None:
        state, action, reward, next_state, terminated, last = step
        self.routes.note(step)
        reward += self.agent.discount(step) * self.potential[next_state] - self.potential[state]
        self.rule.update(self.agent, Step(state, action, reward, next_state, terminated, last))
        if last:
            self.agent.end_episode()


@dataclass(frozen=True)
class Result(History):
    q: Floats  # (S, A)
    policy: Ints  # (S,): a best action
    updates: int  # of single values, from real and from simulated steps

    @property
    def values(self) -> Floats:
        return self.q.max(axis=1)

    def act(self, state: Any) -> int:
        """The policy's action. Both it and the state are as the environment has them."""
        return self.numbering.first_action + int(self.policy[self.numbering.row(state)])


class Settings(Budget, total=False):
    """The keywords of `learn`, which every tabular control method takes."""

    gamma: float
    alpha: float | Decay
    exploration: Policy
    initial: ArrayLike
    potential: ArrayLike | None


GAMMA = 0.99
DEFAULT_EXPLORATION = epsilon_greedy(0.1)


def learn(
    env: Any,
    rule: Rule,
    *,
    gamma: float = GAMMA,
    alpha: float | Decay = 0.1,
    exploration: Policy = DEFAULT_EXPLORATION,
    initial: ArrayLike = 0.0,
    potential: ArrayLike | None = None,
    **budget: Unpack[Budget],
) -> Result:
    """Learns action values with a rule, on an MDP or an environment with Discrete spaces.

    `initial` is a number or an array (S, A). With a `potential` Φ of shape (S,), the rule sees the
    reward r + γΦ(s′) − Φ(s); the returns and values in the result are still those of r.
    """
    if not (is_part(rule) and hasattr(rule, "update")):
        raise ValueError(f"a rule is an instance of a NamedTuple with `update`, not {rule!r}")
    allowed = allowed_actions(env)
    potential = np.zeros(len(allowed)) if potential is None else potential
    potential = finite_array("potential", potential, (len(allowed),))

    def build(random: Random) -> RuleLearner:
        agent = Agent.create(allowed, initial, gamma, alpha, exploration, random)
        return RuleLearner(agent, rule, potential, Routes.empty(allowed.shape, gamma))

    def report(learner: RuleLearner, history: dict[str, Any]) -> Result:
        q = check_finite(learner.agent.q, allowed) + potential[:, None]
        updates = int(learner.agent.updates.sum())
        return Result(**history, q=q, policy=learner.routes.policy(q), updates=updates)

    return interact(env, build, report, **budget)


def check_finite(q: Floats, allowed: Bools) -> Floats:
    diverged = allowed & ~np.isfinite(q)
    if diverged.any():
        state = diverged.any(axis=1).argmax()
        raise Diverged(f"the values diverged in state {state}; try a smaller alpha")
    return q
