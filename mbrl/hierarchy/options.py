"""Options, with SMDP and intra-option Q-learning (Sutton, Precup and Singh 1999)."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from mbrl.arrays import Floats, Ints, finite_array, state_mask
from mbrl.exact.solvers import solve
from mbrl.interaction import Budget, interact
from mbrl.mdp import MDP
from mbrl.randomness import Random
from mbrl.stepping import NO_ACTION, Step
from mbrl.table import allowed_actions
from mbrl.tabular.agent import DEFAULT_EXPLORATION, GAMMA, Agent, Result
from mbrl.tabular.exploration import Decay, Policy
from mbrl.tabular.routes import Routes


class Option(NamedTuple):
    """Arrays of shape (S,). An option also stops wherever it could not be started."""

    policy: ArrayLike  # the action to take
    available: ArrayLike  # whether it can be started
    termination: ArrayLike = 0.0  # the probability that it stops on arrival


def subgoal_option(mdp: MDP, region: ArrayLike, goal: ArrayLike) -> Option:
    """The option that goes quickly from a region to a goal; each lists or masks states."""
    goal = state_mask("goal", goal, mdp.states)
    region = state_mask("region", region, mdp.states) & ~goal
    transitions = mdp.transitions
    arrival = (transitions @ goal.astype(float)).reshape(mdp.rewards.shape)
    inside = MDP(transitions, arrival, allowed=mdp.allowed, terminal=~region | mdp.terminal)
    # The discount makes it hurry, and is mild enough for news of the goal to cross the region.
    gamma = max(0.95, 1 - 10 / max(1, region.sum()))
    return Option(solve(inside, gamma, tol=1e-9).policy, region)


class OptionLearner(NamedTuple):
    """The agent's columns are options; the first A are the actions, as options of one step."""

    agent: Agent
    policies: Ints  # (S, options); NO_ACTION where one is not available
    terminations: Floats  # (S, options)
    intra_option: bool
    running: Ints  # the option under way, and where it began
    earned: Floats  # its discounted reward so far, and the discount
    routes: Routes

    def act(self, state: int) -> int:
        if self.running[0] == NO_ACTION:
            self.running[0], self.running[1] = self.agent.act(state), state
            self.earned[0], self.earned[1] = 0.0, 1.0
        return self.policies[state, self.running[0]]

    def observe(self, step: Step) -> None:
        agent, option, origin = self.agent, self.running[0], self.running[1]
        self.routes.note(step)
        self.earned[0] += self.earned[1] * step.reward
        self.earned[1] *= agent.discount(step)
        stops = agent.random.random() < self.terminations[step.next_state, option]
        if self.intra_option:
            self.update_all_that_agree(step)
        elif stops or step.last:
            ahead = self.on_arrival(step.next_state, option, 1.0 if stops else 0.0)
            agent.move(origin, option, self.earned[0] + self.earned[1] * ahead)
        if stops or step.last:
            self.running[0] = NO_ACTION
        if step.last:
            agent.end_episode()

    def update_all_that_agree(self, step: Step) -> None:
        """Every option that would have taken this action learns from it."""
        agent, there = self.agent, step.next_state
        for option in range(self.policies.shape[1]):
            if self.policies[step.state, option] == step.action:
                ahead = self.on_arrival(there, option, self.terminations[there, option])
                agent.move(step.state, option, step.reward + agent.discount(step) * ahead)

    def on_arrival(self, state: int, option: int, beta: float) -> float:
        """(1 − β) Q(s, o) + β max Q(s, ·)"""
        best = self.agent.best(state)
        return best if beta == 1 else (1 - beta) * self.agent.q[state, option] + beta * best


def learn_with_options(
    env: Any,
    options: Sequence[Option],
    *,
    intra_option: bool = True,
    gamma: float = GAMMA,
    alpha: float | Decay = 0.1,
    exploration: Policy = DEFAULT_EXPLORATION,
    initial: ArrayLike = 0.0,
    **budget: Unpack[Budget],
) -> Result:
    """Intra-option Q-learning, or else SMDP Q-learning, over the actions and these options.

    The columns of `q` are the actions and then the options. `policy` holds the first action of
    the best column.
    """
    allowed = allowed_actions(env)
    states, actions = allowed.shape
    policies = np.full((states, actions + len(options)), NO_ACTION)
    policies[:, :actions] = np.where(allowed, np.arange(actions), NO_ACTION)
    terminations = np.ones(policies.shape)
    for number, option in enumerate(options):
        name, column = f"option {number}'s", actions + number
        where = state_mask(f"{name} available", option.available, states)
        policy = finite_array(f"{name} policy", option.policy, (states,))
        legal = (policy[:, None] == policies[:, :actions]).any(axis=1) & (policy >= 0)
        if not legal[where].all():
            raise ValueError(f"{name} action in state {np.argmax(where & ~legal)} is not allowed")
        beta = np.broadcast_to(option.termination, states)
        if not ((beta >= 0) & (beta <= 1)).all():
            raise ValueError(f"{name} termination must be probabilities")
        policies[where, column], terminations[where, column] = policy[where], beta[where]

    def build(random: Random) -> OptionLearner:
        agent = Agent.create(policies != NO_ACTION, initial, gamma, alpha, exploration, random)
        running, routes = np.full(2, NO_ACTION), Routes.empty((states, actions), gamma)
        return OptionLearner(
            agent, policies, terminations, bool(intra_option), running, np.zeros(2), routes
        )

    def report(learner: OptionLearner, history: dict[str, Any]) -> Result:
        q, updates = learner.agent.q.copy(), int(learner.agent.updates.sum())
        by_action = [np.where(policies == a, q, -np.inf).max(axis=1) for a in range(actions)]
        policy = learner.routes.policy(np.column_stack(by_action))
        return Result(**history, q=q, policy=policy, updates=updates)

    return interact(env, build, report, **budget)
